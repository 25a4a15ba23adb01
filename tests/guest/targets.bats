#!/usr/bin/env bats
# Each kind of target, on and off the CPU, on the oldest kernel. guest/containers has containers as targets.
# kernels: 5.10 arm64-5.10
# vm: --steady
# bats file_tags=test-all

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_guest
	compile_workload --as wanted contained
	compile_workload --as bystander contained
	mkdir /tmp/v1
	mount -t cgroup -o cpu,cpuacct none /tmp/v1
	mkdir /sys/fs/cgroup/wanted /tmp/v1/wanted
	# Each works for 10 ms, and then sleeps for 70.
	start_background "$BIN/bystander" 600000 70
	start_background "$BIN/wanted" 600000 70
	echo "$PID" | tee /sys/fs/cgroup/wanted/cgroup.procs >/tmp/v1/wanted/cgroup.procs
	export PID
}

teardown_file() {
	stop_background
}

# check_target OPTION...: running and waiting time add up. ebprof shares the one CPU, so their split varies.
check_target() {
	record -U -F 999 -d 2 --wall --wakers "$@"
	assert_near "$(folded_total out.folded '^wanted;')" 2000000 5
	assert_stack out.folded "^wanted;$ENTRY;hot\$"
	assert_share out.folded "^wanted;$ENTRY;usleep;.*\[sleeping\]" 80 100 '^wanted;.*\[sleeping\]'
	assert_stack out.folded '^wanted;.*\[sleeping\];\[woken by interrupt\]'
}

@test "-p" {
	check_target -p "$PID"
	refute_stack out.folded '^bystander;'
}

@test "-t" {
	check_target -t "$PID"
	refute_stack out.folded '^bystander;'
}

@test "--cgroup, in v2 and in v1" {
	for folder in /sys/fs/cgroup/wanted /tmp/v1/wanted; do
		check_target --cgroup "$folder"
		refute_stack out.folded '^bystander;'
	done
}

@test "-a with -C" {
	check_target -a -C 0
	assert_stack out.folded "^bystander;$ENTRY;hot"
}

@test "--off-cpu has no running time, -K no user frames, and --no-children no child" {
	# shellcheck disable=SC2016
	record --off-cpu -K --no-children -- sh -c '"$BIN/bystander" 100 70; exec "$BIN/wanted" 100 70'
	assert_share out.folded '\[(sleeping|runnable|io)\]$' 100 100
	assert_share out.folded '^wanted;([^;]*_\[k\];)*do_nanosleep_\[k\];' 95 100 '^wanted;.*\[sleeping\]'
	refute_stack out.folded '^bystander;|;main;'
}
