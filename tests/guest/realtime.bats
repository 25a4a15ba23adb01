#!/usr/bin/env bats
# PREEMPT_RT, where a ring buffer's lock may sleep.
# kernels: 6.1-rt
# bats file_tags=test-all

load ../lib/helpers
load ../lib/recording
load ../lib/rings

setup_file() {
	require_guest
	compile_workload split
}

@test "no two CPUs share a ring, stacks are whole, and the kernel has no complaint" {
	start_background taskset -c 0 "$BIN/split" 600000
	start_background taskset -c 1 "$BIN/split" 600000
	start_recording -a -U -F 199 --wall
	assert_equal "$(ring_count)" 2
	await_cpu "$PID" 1500
	finish_recording TERM
	assert_share out.folded "^split;$ENTRY;work;" 90 100 '^split;'
	refute_matches "$(dmesg)" 'BUG:|WARNING:'
}
