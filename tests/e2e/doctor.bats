#!/usr/bin/env bats
# ebprof doctor: a healthy host passes, and each fault gets its fix.

load ../lib/helpers

EXACT='(ok|warn) +self-test +[0-9]+ samples .* (9[0-9]|100)% with the exact stack'

setup() {
	require_root
	enter_test_directory
}

@test "on a working host every subject has a line, and the self-test finds the known answer" {
	run -0 "$EBPROF" doctor
	for subject in kernel perf BTF privileges lockdown sysctls CPUs PMU processes cgroups runtimes BPF; do
		assert_matches "$output" "(ok|note|warn) +$subject "
	done
	assert_matches "$output" "$EXACT"
	assert_matches "$output" 'ok +backend +bpf'
	assert_matches "$output" 'Recording works here'
}

@test "without privileges it names the capabilities, and what is left" {
	run setpriv --reuid 65534 --regid 65534 --clear-groups "$EBPROF" doctor
	assert_matches "$output" 'warn +privileges .*CAP_BPF, CAP_PERFMON.* run it with sudo'$'\n'
	# Only some kernels know a level above 2.
	if ((status && $(</proc/sys/kernel/perf_event_paranoid) > 2)); then
		assert_equal "$status" 1
		assert_matches "$output" 'FAIL +perf .*perf_event_paranoid=2.*self-test +not run'
	else
		assert_equal "$status" 0
		assert_matches "$output" "$EXACT"
		assert_matches "$output" 'warn +backend +perf .no privileges for BPF.: .*no waits'
	fi
}

@test "a /proc of another pid namespace is a failure, and a namespace of its own is not" {
	require_mount_namespace
	run -1 unshare -pf "$EBPROF" doctor
	assert_matches "$output" 'FAIL +processes .*mount -t proc'
	run -0 unshare -pf --mount-proc "$EBPROF" doctor
	assert_matches "$output" 'note +processes .*--pid=host'
}

@test "without BTF, the perf backend takes over" {
	require_mount_namespace
	# shellcheck disable=SC2016
	run -0 unshare -m sh -c 'mount -t tmpfs none /sys/kernel/btf && exec "$EBPROF" doctor'
	assert_matches "$output" 'warn +BTF .*CONFIG_DEBUG_INFO_BTF'
	assert_matches "$output" "$EXACT"
	assert_matches "$output" 'warn +backend +perf .the kernel has no BTF'
}

@test "so it does with the system calls of Linux 4.18 and no bpf()" {
	run -0 "$ROOT/tools/old-syscalls" --no-bpf "$EBPROF" doctor
	assert_matches "$output" 'warn +BPF +sampling: the kernel refuses'
	assert_matches "$output" "$EXACT"
	assert_matches "$output" 'warn +backend +perf .the kernel refused BPF'
}
