#!/usr/bin/env bats
# Events other than the clock. Counts are in events, whatever the period.

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_root
	compile_workload toucher
}

@test "20,000 touched pages with -c 10 are 2,000 samples there, which weigh 20,000" {
	record -e page-faults -c 10 -o out.json -- "$BIN/toucher" 20000
	assert_near "$(folded_total out.folded "^toucher;$ENTRY;touch_pages\$")" 20000 5
	assert_near "$(account .samples)" 2000 5
	run -0 "$EBPROF" report out.json
	assert_matches "$output" page-faults
}

@test "by rate, each sample weighs the period that the kernel chose" {
	record -e faults -F 5000 -- "$BIN/toucher" 100000
	assert_between "$(account .samples)" 20 50000
	assert_near "$(folded_total out.folded ';touch_pages$')" 100000 30
}

@test "fresh pages are no major faults, and :k leaves out the faults of user mode" {
	record -e major-faults -c 1 -- "$BIN/toucher" 2000
	assert_between "$(folded_total out.folded ';touch_pages$')" 0 2
	record -e page-faults:k -c 1 -- "$BIN/toucher" 2000
	refute_stack out.folded ';touch_pages$'
}

@test "context switches are charged to the thread that leaves" {
	record -e context-switches -c 1 -- "$BIN/toucher" 1 100
	assert_between "$(folded_total out.folded "^toucher;$ENTRY;take_naps;.*nanosleep_\[k\]")" 95 120
	assert_whole
}

@test "migrations are charged to the thread that moves" {
	read -r first last < <(allowed_cpus)
	((first != last)) || skip "there is only one CPU to run on"
	record -e cpu-migrations -c 1 -- taskset -c "$first" taskset -c "$last" taskset -c "$first" true
	assert_between "$(folded_total out.folded '^taskset;.*sched_setaffinity')" 2 3
}

@test "with no PMU, hardware, cache and raw events fail with the reason, before the command runs" {
	! compgen -G '/sys/bus/event_source/devices/*/cpus' && [[ ! -e /sys/bus/event_source/devices/cpu ]] ||
		skip "this machine has a PMU"
	for event in cycles LLC-load-misses r01c2; do
		run -1 "$EBPROF" -e "$event" -o out.folded -- touch ran
		assert_matches "$output" "cannot sample $event: this machine has no hardware counters.*cpu-clock"
	done
	[ ! -e ran ]
}

@test "a misspelt event, and an event with --wall, are wrong calls" {
	run -2 "$EBPROF" -e page-fault -- true
	assert_matches "$output" 'did you mean page-faults'
	run -2 "$EBPROF" -e page-faults --wall -- true
	assert_matches "$output" 'one unit'
}
