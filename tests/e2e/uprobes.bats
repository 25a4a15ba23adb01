#!/usr/bin/env bats
# A target on which another tool has uprobes.
# kernels: 6.1 arm64
# vm: --steady

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_root
	compile_workload probed
}

@test "stacks are whole and right below return probes, in the trampoline, and in a stepped instruction" {
	local start='[^;]*(libc|clone|thread_start)[^;]*;[^;]+' mode=(--wall)
	[[ $(uname -r) != 5.10* ]] || mode=()
	[[ -e /sys/bus/event_source/devices/uprobe ]] || skip "this kernel has no uprobes"
	start_background "$BIN/probed"
	wait_until test -e ready
	start_recording -p "$PID" -U -F 499 --group-by thread "${mode[@]}"
	await_cpu "$PID" 1500
	finish_recording TERM

	assert_share out.folded "^nested[^;]*;$start;nested;recurse;recurse;recurse;catcher;burn" 90 100 '^nested.*;burn'
	((${#mode[@]} == 0)) || assert_share out.folded "^asleep[^;]*;$start;asleep;doze;" 100 100 '^asleep'
	local right="^storm[^;]*;$start;storm(;call_both(;emulated|;stepped)?)?(;\[[a-z]*\])?\$"
	assert_share out.folded "$right" 90 100 '^storm'
	# The kernel changes pc and the stack pointer a few instructions apart, which may cut a stack. None is wrong.
	assert_share out.folded "$right|^storm[^;]*;\[incomplete\]" 100 100 '^storm'
}
