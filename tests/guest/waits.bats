#!/usr/bin/env bats
# Waits and software events on other kernels, whose verifiers and schedulers differ. One recording serves most cases.
# kernels: 5.10
# more kernels in test-all: 6.1 6.12 arm64 arm64-5.10
# vm: --steady

load ../lib/helpers
load ../lib/recording
load ../lib/waits

POINTS=5

setup_file() {
	require_guest
	compile_workload waits
	compile_workload toucher
	cd "$BATS_FILE_TMPDIR" || return
	# A copy for each part, so that the process frame tells them apart.
	for name in duty rival limited stall pool convoy storm; do cp "$BIN/waits" $name; done
	echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
	make_quota_cgroup
	export QUOTA
	start_background ./pool pool 20
	wait_until test -e ready
	wait_until all_asleep "$PID"
	# shellcheck disable=SC2016
	record -a -F 499 --wall --wakers -- sh -ec '
		./duty duty 10 >duty.txt
		./stall stall 300 >stall.txt
		./rival spin 150 >>rival.txt & ./rival spin 150 >>rival.txt; wait
		sh -c "echo \$\$ >$QUOTA/cgroup.procs && exec ./limited spin 150" >limited.txt
		./storm storm 1 >storm.txt
		./convoy convoy 1 & sleep 1; kill $!'
}

teardown_file() {
	stop_background
}

setup() {
	cd "$BATS_FILE_TMPDIR" || return
}

@test "sleeping and running time add up to the wall time" {
	wall=$(measured wall duty.txt)
	assert_time "^duty;$ENTRY;duty;nap;$(in_state sleeping)" $((10 * 75000)) "$wall" $POINTS
	assert_stack out.folded "^duty;$ENTRY;duty;burn\$"
	assert_time "^duty;$ENTRY;duty;" "$wall" "$wall" $POINTS
	refute_stack out.folded '^duty;.*(bpf_prog|traceiter|trace_run).*\[sleeping\]'
}

@test "a wait is [io], [runnable] or [throttled] as the kernel had it" {
	assert_at_least "$(folded_total out.folded "^stall;.*vfork;$(in_state io)")" 290000
	assert_time "^rival;.*;spin;$(in_state runnable)" "$(measured queued rival.txt)" "$(measured wall rival.txt)" $POINTS
	assert_time "^limited;.*;spin;$(in_state '(throttled|runnable)')" "$(measured queued limited.txt)" "$(measured wall limited.txt)" $POINTS
	# The kernel also counts a period of 100 ms that begins while the process exits.
	assert_between "$(folded_total out.folded "^(limited|sh);$(in_state throttled)")" \
		$(($(throttled_us) * 95 / 100 - 100000)) $(($(throttled_us) * 105 / 100))
	refute_stack out.folded "^(rival|duty|storm);$(in_state throttled)"
}

@test "threads that slept throughout have whole stacks" {
	whole=$(account '.duration_seconds * 1e6 | round')
	assert_time "^pool;$ENTRY;pool;pause;$(in_state sleeping)" "$whole" "$whole" 1
	assert_time "^pool;[^;]+;[^;]+;idle_worker;pause;$(in_state sleeping)" $((20 * whole)) "$whole" 1
	refute_stack out.folded '^pool;\[incomplete\]'
	assert_stack out.folded '^kthreadd;.*kthreadd_\[k\];.*\[sleeping\]'
}

@test "a lock's waiter leads to its holder, and a sleeper to the timer" {
	assert_stack out.folded ';quick_visitor;.*\[woken by convoy\];.*;slow_holder;convoy;main;'
	assert_share out.folded '\[woken by interrupt\]' 80 100 "^duty;.*;nap;$(in_state sleeping)"
}

@test "a storm's waits add up" {
	off=$(($(measured wall storm.txt) - $(measured running storm.txt)))
	assert_between "$(folded_total out.folded "^storm;$ENTRY;storm;.*;\[(sleeping|runnable)\]")" $((off * 6 / 10)) $((off * 13 / 10))
	assert_equal "$(account .lost)" 0
}

@test "page faults are counted by their period" {
	enter_test_directory
	record -e page-faults -c 10 -- "$BIN/toucher" 20000
	assert_near "$(folded_total out.folded "^toucher;$ENTRY;touch_pages\$")" 20000 5
}
