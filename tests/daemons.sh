#!/bin/bash
# Runs tests/daemons/*.bats: real Docker and containerd, in a guest. It takes minutes, so `make test` leaves it out.
# The daemons are unpacked from Debian's packages, never installed.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
(cd "$work" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download docker.io containerd)
for package in "$work"/*.deb; do dpkg-deb -x "$package" "$work"; done

options=(--steady --memory 3072 --timeout 900 --module overlay --with runc --append apparmor=0)
for program in bin/{docker,containerd,containerd-shim-runc-v2,ctr} sbin/dockerd; do
	options+=(--add "$work/usr/$program:/usr/$program")
done
tools/vm "${options[@]}" "$@" tests/daemons/*.bats
