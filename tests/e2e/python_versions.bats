#!/usr/bin/env bats
# Each version of Python, stripped as users have it. Debian's run in a container.
# bats file_tags=test-all

load ../lib/helpers
load ../lib/recording
load ../lib/roots
load ../lib/python

setup_file() {
	require_root
	compile_workload --as python-states.so python-states -shared -fPIC -nostdlib -fno-builtin -fno-stack-protector
}

# use_conda PACKAGE=VERSION [NAME]: a stripped copy of conda-forge's build.
use_conda() {
	local home
	home=$(conda_package "$1")
	[[ $1 == *=3.7 || $1 == *=3.15 ]] || check_layout "$home/bin/python3"
	strip -o "${2:-python3}" "$(realpath "$home/bin/python3")"
	export PYTHONHOME=$home
	use_python "./${2:-python3}"
}

# use_debian RELEASE
use_debian() {
	require_mount_namespace
	TREE=$("$ROOT/tools/guest-files" packages "amd64-$1" python3 python3-greenlet libpython3-dev) ||
		skip "the package sources do not offer Debian $1"
	mkdir -p "$TREE/mnt" include
	ln -s "$TREE/usr/include/x86_64-linux-gnu" include
	check_layout "$TREE"/usr/include/python3.* include
	# shellcheck disable=SC2016 # the inner shell expands these
	use_python unshare -m sh -c 'mount --bind . "$0/mnt" && exec unshare -R "$0" -w /mnt /usr/bin/python3 "$@"' "$TREE"
}

check_free_threaded() {
	check_attached
	check_backtrace
	check_stacks
	check_short_calls
	check_thread_states
	record_convoy
	refute_stack out.folded GIL
	PYTHON_GIL=1 check_gil
}

check_version() {
	check_attached
	check_backtrace
	check_stacks
	check_short_calls
	check_thread_states
	check_gil
	check_no_gil_verdict
}

@test "3.8, under another name" {
	use_conda python=3.8 snake
	check_version
}

@test "3.9 of Debian 11" {
	use_debian bullseye
	check_version
	check_greenlets
}

@test "3.10" {
	use_conda python=3.10
	check_version
}

@test "the system's version, attached" {
	use_system_python
	check_attached
	check_short_calls
}

@test "3.12" {
	use_conda python=3.12
	check_version
	check_trampolines
}

@test "3.13 of Debian 13" {
	use_debian trixie
	check_version
	check_greenlets
	check_trampolines
}

@test "3.13, free-threaded" {
	use_conda python-freethreading=3.13
	check_free_threaded
}

@test "3.14" {
	use_conda python=3.14
	check_version
	check_trampolines
}

@test "3.14, free-threaded" {
	use_conda python-freethreading=3.14
	check_free_threaded
}

@test "a build with symbols shows no dispatch between its frames" {
	use_python "$(conda_package python=3.10)/bin/python3"
	check_calls
	use_python "$(conda_package python=3.14)/bin/python3"
	check_calls
}

@test "3.7 and 3.15 are named as unknown" {
	use_conda python=3.7
	check_unknown 3.7
	use_conda python=3.15
	check_unknown 3.15
}
