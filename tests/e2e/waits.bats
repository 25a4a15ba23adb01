#!/usr/bin/env bats
# Time off the CPU. On a busy machine the scheduler changes the right answers, so each is compared with what the
# workload or the kernel measured.

load ../lib/helpers
load ../lib/recording
load ../lib/waits

setup_file() {
	require_root
	compile_workload waits
}

setup() {
	enter_test_directory
	STOLEN=$(stolen_us)
	export STOLEN
}

teardown() {
	stop_background
	[[ ! -d ${QUOTA:-} ]] || wait_until rmdir "$QUOTA"
}

start_waits() {
	start_background "$BIN/waits" "$@"
	wait_until test -e ready
}

@test "75 ms asleep and 25 running come out as that, and add up to the wall time" {
	record --wall -- "$BIN/waits" duty 10 >measured
	wall=$(measured wall)
	assert_time "^waits;$ENTRY;duty;" "$wall" "$wall" 5
	assert_time "^waits;$ENTRY;duty;nap;$(in_state sleeping)" 750000 "$wall" 3
	assert_time ";duty;$(in_state runnable)" "$(measured queued)" "$wall" 3
	assert_count_near "$(($(folded_total out.folded ';duty;') - $(folded_total out.folded ';duty;.*;\[[a-z]+\]$')))" \
		"$(measured running)" 12 "the running time"
	assert_whole
	refute_stack out.folded 'bpf_(prog|trace|get)|traceiter'
}

@test "--off-cpu has no running time, and an uninterruptible wait is [io]" {
	record --off-cpu --group-by state -- "$BIN/waits" stall 300 >measured
	assert_share out.folded ';\[(sleeping|io|runnable)\]$' 100 100
	assert_between "$(folded_total out.folded "^\[?io\]?;$ENTRY;stall;_*vfork;.*;\[io\]\$")" 295000 "$(measured wall)"
}

@test "two spinners on one CPU are runnable for half the time" {
	read -r cpu _ < <(allowed_cpus)
	# shellcheck disable=SC2016
	record --wall -- taskset -c "$cpu" sh -c '"$0" spin 300 & "$0" spin 300; wait' "$BIN/waits" >measured
	assert_time ";spin;$(in_state runnable)" "$(measured queued)" "$(measured wall)" 3
	assert_count "$(folded_share out.folded '\[runnable\]$' ';spin;')" 45 100 "the runnable share"
	assert_time ';spin;' "$(measured wall)" "$(measured wall)" 5
}

@test "under a quota of 0.2 CPU, the time that the kernel throttled is [throttled]" {
	make_quota_cgroup || skip "this test's cgroup may not have children with a CPU quota"
	read -r cpu _ < <(allowed_cpus)
	# shellcheck disable=SC2016
	record --wall -- taskset -c "$cpu" sh -c 'echo $$ >"$1/cgroup.procs" && exec "$0" spin 300' "$BIN/waits" "$QUOTA" >measured
	assert_time "$(in_state throttled)" "$(throttled_us)" "$(measured wall)" 7
	assert_time ';spin;.*\[(throttled|runnable)\]$' $(($(measured wall) - $(measured running))) "$(measured wall)" 7
}

@test "a process that sleeps throughout has its whole stack for the whole time, and is not woken" {
	start_background sleep 30
	wait_until grep -qx sleep "/proc/$PID/comm"
	wait_until all_asleep "$PID"
	switches=$(grep ctxt_switches "/proc/$PID/status")
	record --off-cpu -p "$PID" -d 1
	assert_share out.folded '^sleep;[^;]+;__libc_start_main[^;]*;.*nanosleep;.*nanosleep_\[k\];.*\[sleeping\]$' 100 100
	assert_near "$(folded_total out.folded)" "$(account '.duration_seconds * 1e6')" 0.01
	assert_at_least "$(folded_total out.folded)" 1000000
	assert_equal "$(grep ctxt_switches "/proc/$PID/status")" "$switches"
}

@test "thousands of sleeping threads are all there, in each window, and are listed apart" {
	start_waits pool 9000
	wait_until all_asleep "$PID"
	"$EBPROF" --wall -p "$PID" -d 0.6 --every 300ms -o 'w%n.json' --stats stats.json
	"$EBPROF" report --no-inline --group-by tid -o out.folded w?.json
	assert_equal "$(grep -c ';idle_worker;.*pause;.*\[sleeping\]' out.folded)" 9000
	assert_near "$(folded_total out.folded)" "$(account '.duration_seconds * 9001e6')" 0.01
	assert_share out.folded '\[incomplete\]' 0 0
	assert_equal "$(account .lost)" 0
	run -0 "$EBPROF" report w1.json
	assert_matches "$output" 'Never woke.* 9,?000 sleeping +waits > idle_worker'
}

@test "waits that cross the edges of windows are shared among them, to the last microsecond" {
	start_waits convoy 2
	"$EBPROF" --off-cpu -p "$PID" -d 1 --every 70ms --group-by thread -o 'w%n.folded' --stats stats.json
	cat w*.folded >out.folded
	whole=$(account '.duration_seconds * 1e6 | round')
	assert_near "$(folded_total out.folded '^idler;')" $((6 * whole)) 0.01
	assert_count "$(folded_total out.folded '^visitor;')" $((2 * whole * 95 / 100)) $((2 * whole + 100))
}

@test "--wakers leads from a lock's waiters to its holder, which is on the first screen" {
	start_waits convoy 1
	record --wakers -p "$PID" -d 1 -o summary.txt
	assert_share out.folded '\[woken by waits\];.*futex_wake_\[k\];.*;slow_holder;convoy;main;.*_start$' 70 100 \
		";quick_visitor;$(in_state sleeping)"
	assert_stack out.folded ';slow_holder;.*\[sleeping\];\[woken by interrupt\];.*hrtimer_[a-z]*_\[k\]'
	refute_stack out.folded '\[woken by interrupt\].*[^]]$'
	screen=$(head -n 24 summary.txt)
	assert_matches "$screen" 'Count +Longest'
	assert_matches "$screen" 'woken by waits in slow_holder'
	assert_matches "$screen" 'sleeping +waits > .* > slow_holder > usleep \(clock_nanosleep\)'
}

@test "a storm of waits is sampled, and its time and its split between two sites stay right" {
	read -r cpu _ < <(allowed_cpus)
	# The split is an estimate. From a fifth of these rounds, its noise on a busy machine is as wide as the bounds.
	record --off-cpu --group-by thread -- taskset -c "$cpu" "$BIN/waits" storm 250 >measured
	off=$(($(measured wall) - $(measured running)))
	assert_between "$(account .samples)" 100 250000 "the captures of 2,000,000 waits"
	assert_time '^waits;' "$off" "$off" 5
	# Few waits of middling length are captured, so their time may go to either site. A busy machine adds many.
	slack=$((5 + 100 * $(measured middling) / off))
	assert_time ';often;' "$(measured often)" "$off" "$slack"
	assert_time ';seldom;' "$(measured seldom)" "$off" "$slack"
	assert_at_least "$(folded_total out.folded ";seldom;$(in_state sleeping)")" 600000 "the time in the long waits"
}

@test "a wait that follows a storm and never ends has its stack" {
	start_background "$EBPROF" --off-cpu --no-inline -o out.folded -- "$BIN/waits" hang 20000 2>record.log
	wait_until test -e ready
	sleep 0.5
	kill -TERM "$PID"
	assert_exit_status "$PID" 143
	assert_at_least "$(folded_total out.folded ";main;hang;_*[a-z_]*read;$(in_state sleeping)")" 200000
}

@test "a stack is not read from a thread that has gone on to its next wait" {
	start_waits swarm 600
	"$EBPROF" --off-cpu --no-inline -p "$PID" -d 1.5 --every 50ms -o 'w%n.folded' --stats stats.json
	cat w*.folded >out.folded
	refute_stack out.folded ';by_usleep;.*poll|;by_poll;.*nanosleep'
	assert_stack out.folded ';alternate;by_usleep;.*nanosleep'
	assert_stack out.folded ';alternate;by_poll;.*poll'
}

# has_switched PID COUNT: its threads have slept that often, in all.
has_switched() {
	(($(switches_of "$1") >= $2))
}

switches_of() {
	awk '$1 == "voluntary_ctxt_switches:" { sum += $2 } END { print sum }' "/proc/$1/task/"*/status
}

@test "with the ring full, no wait outlasts its end, none loses its time, and none counts as CPU time" {
	start_waits flood 4
	target=$PID
	start_background "$EBPROF" --wall --no-inline -p "$target" --every 200ms --group-by thread -o 'w%n.folded' \
		--stats stats.json 2>record.log
	RECORDER=$PID
	wait_until test -e w2.folded
	kill -STOP "$RECORDER"
	wait_until has_switched "$target" $(($(switches_of "$target") + 3000))
	kill -USR1 "$target"
	wait_until eval "grep -qx 'ShdPnd:.0*' /proc/$target/status"
	kill -USR1 "$target"
	wait_until eval "! grep -qsx leaver /proc/$target/task/*/comm"
	written=$(find . -name 'w*.folded' | wc -l)
	kill -CONT "$RECORDER"
	wait_until test -e "w$((written + 5)).folded"
	finish_recording INT

	assert_at_least "$(account .lost_by_cause.ring_full)" 1000
	last=$(find . -name 'w*.folded' -size +0 | sort -V | tail -n 1)
	refute_stack "$last" 'before_signal|^leaver'
	assert_stack "$last" '^mover;.*;idle_worker;'
	cat w*.folded >out.folded
	whole=$(account '.duration_seconds * 1e6 | round')
	assert_time '^mover;' "$whole" "$whole" 2
	assert_between "$(folded_total out.folded '^filler;')" $((4 * whole * 80 / 100)) $((4 * whole * 105 / 100))
	assert_equal "$(account '.sampled_cpu_seconds < 2 * .target_cpu_seconds + 1')" true
}

@test "thousands of threads that wake at once keep their time and their stacks, even while ebprof is stopped" {
	read -r cpu _ < <(allowed_cpus)
	start_background taskset -c "$cpu" "$BIN/waits" herd 3000
	wait_until test -e ready
	target=$PID
	start_background "$EBPROF" --wakers --no-inline -p "$target" --every 1 --group-by thread -o 'w%n.folded' \
		--stats stats.json 2>record.log
	RECORDER=$PID
	wait_until test -e w1.folded
	kill -STOP "$RECORDER"
	wait_until has_switched "$target" $(($(switches_of "$target") + 6000))
	written=$(find . -name 'w*.folded' | wc -l)
	kill -CONT "$RECORDER"
	wait_until test -e "w$((written + 2)).folded"
	finish_recording INT

	cat w*.folded >out.folded
	whole=$(account '.duration_seconds * 3000e6 | round')
	assert_at_least "$(account .lost)" 1000
	assert_between "$(folded_total out.folded '^member;')" $((whole * 95 / 100)) $((whole * 101 / 100))
	assert_share out.folded '^member;[^[].*;await_gate;' 40 100 '^member;'
}

@test "the Firefox timeline has both kinds of time, and a CPU graph of the running time alone" {
	record --wall -o out.json -- "$BIN/waits" duty 4 >measured
	assert_equal "$(jq -r '.threads[0].samples.weightType' out.json)" tracing-ms
	assert_near "$(jq '[.threads[].samples.weight[]] | add * 1000' out.json)" "$(folded_total out.folded)" 0.1
	assert_count_near "$(jq '[.threads[].samples.threadCPUDelta[]] | add' out.json)" "$(measured running)" 20
	assert_equal "$(jq '.threads[0].samples | [range(1; .length) as $i |
		select(.threadCPUDelta[$i] > .timeDeltas[$i] * 1000 + 1)] | length' out.json)" 0
	# Each nap is one gap with no CPU time in it.
	assert_at_least "$(jq '.threads[0].samples | [range(1; .length) as $i |
		select(.timeDeltas[$i] > 70 and .threadCPUDelta[$i] < 3000)] | length' out.json)" 4
}

@test "report, pprof and diff keep the unit, and do not mix it with samples" {
	record --off-cpu -o off.json.gz -o off.pb.gz -- sleep 0.2
	for saved in off.json.gz off.pb.gz; do
		"$EBPROF" report -o again.folded "$saved"
		assert_near "$(folded_total again.folded)" "$(folded_total out.folded)" 0.1
		run -0 "$EBPROF" report -f tree "$saved"
		assert_matches "$output" '^ *microseconds'
	done
	run -0 "$EBPROF" diff off.json.gz off.json.gz
	assert_matches "$output" '[0-9] ms'
	record -o on.json.gz -- "$BIN/waits" spin 20
	run -1 "$EBPROF" diff on.json.gz off.json.gz
	assert_matches "$output" 'cannot compare'
	run -1 "$EBPROF" report on.json.gz off.json.gz
	assert_matches "$output" 'cannot add'
}
