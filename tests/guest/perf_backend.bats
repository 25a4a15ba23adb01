#!/usr/bin/env bats
# What the perf backend does only under settings that a test may not change on its host, or with events on whole CPUs.
# kernels: 5.10
# vm: --with setpriv
# bats file_tags=test-all
# shellcheck disable=SC2016 # inner shells expand their own words

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_guest
	compile_workload split
	compile_workload mixed
	compile_workload crowd
}

setup() {
	enter_test_directory
	export EBPROF_BACKEND=perf
}

set_paranoia() {
	echo "$1" >/proc/sys/kernel/perf_event_paranoid
}

some_window_has() {
	grep -Eqs "$1" out.*.folded
}

start_bystander() {
	cp "$BIN/split" bystander
	start_background ./bystander 600000
}

@test "each level of perf_event_paranoid gives a user what it allows, and is left alone" {
	mkdir -p /var/tmp
	enter_public_directory
	unset EBPROF_BACKEND
	set_paranoia 3
	run -1 as_nobody ./ebprof -o out.folded -- touch ran
	assert_matches "$output" 'perf_event_paranoid is 3: run it with sudo.*kernel.perf_event_paranoid=2'
	assert_equal "$(</proc/sys/kernel/perf_event_paranoid)" 3
	[ ! -e ran ]

	set_paranoia 2
	as_nobody ./ebprof -F 199 --no-inline -o out.folded -- "$BIN/mixed" 500 500
	assert_stack out.folded "^mixed;$ENTRY;sort_numbers;"
	assert_stack out.folded '^mixed;\[kernel, not sampled\]$'

	set_paranoia 1
	as_nobody ./ebprof -F 199 --no-inline -o out.folded -- "$BIN/mixed" 0 500
	assert_stack out.folded "^mixed;$ENTRY;read_zeros;$READ;([^;]*_\[k\];)*vfs_read_\[k\]"
	refute_stack out.folded 'kernel, not sampled'

	set_paranoia 0
	as_nobody ./ebprof -a -F 199 --no-inline -o out.folded -- "$BIN/split" 500
	assert_stack out.folded "^split;$ENTRY;work;"
}

@test "with too few descriptors for each thread, root's events watch whole CPUs, and keep to the target" {
	start_bystander
	mkfifo go 'done'
	start_background sh -c 'read _ <go | "$BIN/crowd" pool 200 2000; "$BIN/split" 500 >done; true'
	wait_until sh -c '[ "$(ls /proc/$(pidof crowd)/task | wc -l)" = 201 ]'
	setpriv --bounding-set -sys_resource bash -c 'ulimit -n 200; exec "$@"' - \
		"$EBPROF" -p "$PID" -F 199 --no-inline -o out.folded -- sh -c 'echo >go; cat done'
	assert_stack out.folded '^crowd;[^;]+;[^;]+;one_of_many;short_life;burn'
	assert_stack out.folded "^split;$ENTRY;work;"
	refute_stack out.folded '^bystander;'
}

@test "a cgroup of a hierarchy without the perf_event controller is sampled, with those below it" {
	start_bystander
	mkdir v1
	mount -t cgroup -o freezer none v1
	mkdir -p v1/outer/inner
	record --cgroup "$PWD/v1/outer" -F 199 -- sh -c 'echo $$ >v1/outer/inner/cgroup.procs; exec "$BIN/split" 500'
	umount v1
	assert_stack out.folded "^split;$ENTRY;work;"
	refute_stack out.folded '^bystander;'
}

@test "a CPU that comes online, and one that comes back, are followed for a process and for the system" {
	online=/sys/devices/system/cpu/cpu1/online
	start_bystander
	for target in "-p$PID" -a; do
		rm -f out.*.folded
		echo 0 >$online
		start_recording "$target" --every 500ms --group-by process,cpu
		for _ in new again; do
			echo 1 >$online
			taskset -p 2 "$PID"
			wait_until some_window_has "^bystander;[^;0-9]*0*1[^;0-9]*;$ENTRY;work;"
			echo 0 >$online
			# A window without that CPU shows that ebprof has seen it go.
			wait_until sh -c 'rm -f out.*.folded; sleep 1.5; [ "$(ls out.*.folded | wc -l)" -gt 1 ] && ! grep -Eq "^bystander;[^;0-9]*0*1[^;0-9]*;" out.*.folded'
		done
		finish_recording TERM
	done
	echo 1 >$online
}

@test "where Yama hides a runtime's memory, the user is told" {
	mkdir -p /var/tmp
	enter_public_directory
	cp "$BIN/split" node
	set_paranoia 2
	run -0 as_nobody ./ebprof -o out.folded -- ./node 100
	refute_matches "$output" ptrace_scope
	echo 2 >/proc/sys/kernel/yama/ptrace_scope
	run -0 as_nobody ./ebprof --no-inline -o out.folded -- ./node 300
	assert_matches "$output" 'no permission to read the memory of command ./node.*sudo.*ptrace_scope'
	assert_stack out.folded "^node;$ENTRY;work;"
}
