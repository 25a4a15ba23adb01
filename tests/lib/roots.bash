# shellcheck shell=bash
# Runs a program as a container would: in another Debian release's files, and with its own pids. Load it after helpers.

# debian_root RELEASE/PACKAGE: prints the folder. A guest has those that its suite names with `# vm: --root`.
debian_root() {
	if [[ -n ${EBPROF_GUEST:-} ]]; then
		echo "/roots/$1"
	else
		"$ROOT/tools/guest-files" packages "$(dpkg --print-architecture)-${1%/*}" "${1#*/}"
	fi
}

# start_in_root FOLDER PROGRAM ARG...: sets PID to the program's pid out here. It starts in /work, which is this folder.
start_in_root() {
	local outer
	mkdir -p new-root
	# shellcheck disable=SC2016 # for the inner shell
	start_background unshare -mpf sh -ec '
		mount -t tmpfs none new-root
		cd new-root
		mkdir usr etc dev proc tmp work host
		ln -s usr/bin usr/lib usr/lib64 .
		mount --bind "$0/usr" usr
		mount --bind "$0/etc" etc
		mount --bind /dev dev
		mount --bind .. work
		mount -t proc proc proc
		pivot_root . host
		cd /work
		exec "$@"' "$@"
	outer=$PID
	wait_until grep -q . "/proc/$outer/task/$outer/children"
	PID=$(xargs <"/proc/$outer/task/$outer/children")
}
