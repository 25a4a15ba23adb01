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
	start_background "$BIN/split" 600000
	start_recording -p "$PID" -U -F 99 --wall --every 1s
	assert_equal "$(ring_count)" 2
	wait_until some_window_has "^split;$ENTRY;work;sixty;burn"
	finish_recording TERM
	refute_matches "$(dmesg)" 'BUG:|WARNING:'
}
