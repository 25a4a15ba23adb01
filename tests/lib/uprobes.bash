# shellcheck shell=bash

# Records the workload probed, and checks the stacks of each of its threads.
check_probed_stacks() {
	local start='[^;]*(libc|clone|thread_start)[^;]*;[^;]+' mode=(--wall)
	[[ $(uname -r) != 5.10* ]] || mode=()
	[[ -e /sys/bus/event_source/devices/uprobe ]] || skip "this kernel has no uprobes"
	start_background "$BIN/probed"
	wait_until test -e ready
	start_recording -p "$PID" -U -F 199 --group-by thread "${mode[@]}"
	await_cpu "$PID" 1500
	finish_recording TERM

	assert_share out.folded "^nested[^;]*;$start;nested;recurse;recurse;recurse;catcher;burn" 90 100 '^nested.*;burn'
	((${#mode[@]} == 0)) || assert_share out.folded "^asleep[^;]*;$start;asleep;doze;" 100 100 '^asleep'
	local right="^storm[^;]*;$start;storm(;call_both(;emulated|;stepped)?)?(;\[[a-z]*\])?\$"
	assert_share out.folded "$right" 90 100 '^storm'
	# The kernel changes pc and the stack pointer a few instructions apart, which may cut a stack. None is wrong.
	assert_share out.folded "$right|^storm[^;]*;\[incomplete\]" 100 100 '^storm'
}
