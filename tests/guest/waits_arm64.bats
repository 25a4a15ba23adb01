#!/usr/bin/env bats
# One short recording of waits on the oldest kernel for arm64, whose BPF compiler knows the fewest instructions.
# kernels: arm64-5.10
# vm: --steady

load ../lib/helpers
load ../lib/recording
load ../lib/waits

@test "the hooks and the scan both give whole stacks" {
	require_guest
	compile_workload waits
	start_background "$BIN/waits" convoy 1
	wait_until test -e ready
	record -U --wakers -p "$PID" -d 1
	whole=$(account '.duration_seconds * 1e6 | round')
	assert_time "^waits;[^;]+;[^;]+;idle_worker;pause$(in_state sleeping)" $((3 * whole)) "$whole" 1
	assert_time "^waits;$ENTRY;convoy;" "$whole" "$whole" 10
	assert_stack out.folded ';quick_visitor;.*\[woken by waits\];.*;slow_holder;convoy;main;'
}
