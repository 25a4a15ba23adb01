#!/usr/bin/env bats
# ebprof doctor: a healthy host passes, and each fault gets its fix.

load ../lib/helpers

setup() {
	require_root
	enter_test_directory
}

@test "on a working host every subject has a line, and the self-test finds the known answer" {
	run -0 "$EBPROF" doctor
	for subject in kernel BTF privileges lockdown sysctls CPUs PMU processes cgroups runtimes BPF; do
		assert_matches "$output" "(ok|note|warn) +$subject "
	done
	assert_matches "$output" '(ok|warn) +self-test +[0-9]+ samples .* (9[0-9]|100)% with the exact stack'
	assert_matches "$output" 'Recording works here'
}

@test "without privileges it names the capabilities, and says sudo" {
	run -1 setpriv --reuid 65534 --regid 65534 --clear-groups "$EBPROF" doctor
	assert_matches "$output" 'FAIL +privileges .*CAP_BPF, CAP_PERFMON.* run it with sudo'$'\n'
	assert_matches "$output" 'self-test +not run'
}

@test "a /proc of another pid namespace is a failure, and a namespace of its own is not" {
	require_mount_namespace
	run -1 unshare -pf "$EBPROF" doctor
	assert_matches "$output" 'FAIL +processes .*mount -t proc'
	run -0 unshare -pf --mount-proc "$EBPROF" doctor
	assert_matches "$output" 'note +processes .*--pid=host'
}

@test "missing BTF is a failure" {
	require_mount_namespace
	# shellcheck disable=SC2016
	run -1 unshare -m sh -c 'mount -t tmpfs none /sys/kernel/btf && exec "$EBPROF" doctor'
	assert_matches "$output" 'FAIL +BTF .*CONFIG_DEBUG_INFO_BTF'
}
