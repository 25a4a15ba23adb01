#!/bin/bash
# Runs tests/daemons/*.bats, each in a guest: real Docker, containerd, systemd and kubelet. `make test-all` calls it.
# The daemons are unpacked from Debian's packages, never installed. Debian has no kubelet: that and kubectl come from
# the PATH, or else from conda-forge.
#   tests/daemons.sh [docker|systemd|kubelet]...
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# from_packages 'PACKAGE...' PATH...: puts those files or folders of theirs into the guest.
from_packages() {
	local packages package path
	read -ra packages <<<"$1"
	(cd "$work" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "${packages[@]}")
	for package in "${packages[@]}"; do dpkg-deb -x "$work/$package"_*.deb "$work"; done
	for path in "${@:2}"; do options+=(--add "$work$path:$path"); done
}

(($#)) || set -- docker systemd kubelet
for suite; do
	options=(--steady --memory 3072 --timeout 900 --append apparmor=0)
	case $suite in
	docker)
		options+=(--module overlay --with runc)
		from_packages 'docker.io containerd' /usr/bin/{docker,containerd,containerd-shim-runc-v2,ctr} /usr/sbin/dockerd
		;;
	systemd)
		from_packages 'systemd libsystemd-shared' /lib/systemd/systemd /bin/systemctl /usr/lib/x86_64-linux-gnu/systemd
		;;
	kubelet)
		command -v kubelet >/dev/null || PATH+=:$(tools/fetch-conda kubernetes-node=1.34)/bin
		command -v kubectl >/dev/null || PATH+=:$(tools/fetch-conda kubernetes-client=1.34)/bin
		kubectl patch --local -f tools/deploy/daemonset.yaml --type merge -p '{}' -o json >"$work/daemonset.json"
		options+=(--module overlay --with runc --add "$work/daemonset.json:/daemonset.json")
		options+=(--add "$(command -v kubelet):/usr/bin/kubelet")
		from_packages containerd /usr/bin/{containerd,containerd-shim-runc-v2,ctr}
		;;
	esac
	tools/vm "${options[@]}" "tests/daemons/$suite.bats"
done
