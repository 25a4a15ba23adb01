#!/usr/bin/env bats
# Debian's Pythons, each in a container, on the oldest kernel and on arm64.
# bats file_tags=test-all
# kernels: 5.10 arm64
# vm: --steady --memory 2048 --timeout 1500
# vm: --root bullseye/python3-greenlet --root bookworm/python3-greenlet --root trixie/python3-greenlet

load ../lib/helpers
load ../lib/recording
load ../lib/roots
load ../lib/python

setup_file() {
	require_root
	compile_workload --as python-states.so python-states -shared -fPIC -nostdlib -fno-builtin -fno-stack-protector
}

# check_release RELEASE MINOR
check_release() {
	use_container "$(debian_root "$1/python3-greenlet")" "$2"
	check_attached
	check_backtrace
	check_thread_states
	check_greenlets
	check_gil
}

@test "3.9 of Debian 11" {
	check_release bullseye 9
}

@test "3.11 of Debian 12" {
	check_release bookworm 11
}

@test "3.13 of Debian 13, also with -X perf" {
	check_release trixie 13
	check_trampolines
}
