#!/usr/bin/env bats
# The flight recorder on real events. tests/unit/flight_recorder_test.c has the timing of episodes.

load ../lib/helpers
load ../lib/recording
load ../lib/memory
load ../lib/waits

setup_file() {
	require_root
	compile_workload split
}

teardown() {
	stop_background
	remove_memory_cgroup
	[[ ! -d ${QUOTA:-} ]] || wait_until rmdir "$QUOTA"
}

# A glob must be expanded anew for each try.
is_tracking() {
	grep -qsx ebprof-track "/proc/$1/task"/*/comm
}

@test "a spike is saved with the time before it" {
	mkfifo orders
	# shellcheck disable=SC2016
	start_background bash -c 'eval "$(<orders)"; exec sleep 600'
	start_background "$EBPROF" -p "$PID" --trigger cpu=0.05 --trigger rss=100G --before 30 -F 999 -o %n.json 2>record.log
	RECORDER=$PID
	wait_until is_tracking "$RECORDER"
	sleep 0.7
	assert_equal "$(compgen -G '*.json')" ''
	echo "'$BIN/split' 300" >orders
	wait_until grep -q 'wrote 1.json' record.log
	finish_recording INT
	assert_matches "$(<record.log)" 'triggered at [-0-9]+ [:0-9]+ .* by [0-9.]+ cores in use'
	"$EBPROF" report -o all.folded ./*.json
	assert_count_near "$(folded_total all.folded ';main;')" 300 10

	# The first sample of the spike comes some time after the profile's start.
	assert_between "$(jq '[.threads[] | select(.name == "split") | .samples.time[0] // .samples.timeDeltas[0]] | min' 1.json)" 500 1e9
}

@test "a recording without an episode writes nothing, and SIGUSR1 makes one" {
	start_background sleep 600
	local target=$PID
	run -0 "$EBPROF" -p "$target" --trigger cpu=1 -d 300ms
	assert_matches "$output" 'no trigger fired'
	assert_equal "$(ls)" ''
	start_background "$EBPROF" -p "$target" --trigger cpu=1 2>record.log
	RECORDER=$PID
	wait_until is_tracking "$RECORDER"
	kill -USR1 "$RECORDER"
	wait_until grep -q 'by SIGUSR1' record.log
	finish_recording INT
	"$EBPROF" report ebprof-*Z.json.gz
}

@test "memory that grows fires rss, and the kill that ends the target fires oom" {
	make_memory_cgroup 40
	mkfifo orders
	# shellcheck disable=SC2016
	start_background bash -c 'echo $$ >"$0/cgroup.procs" && : >ready && : "$(<orders)" && exec tail /dev/zero' "$LIMITED"
	local target=$PID
	wait_until test -e ready
	run -0 "$EBPROF" -p "$target" --trigger rss=100K -d 300ms -o rss.json
	assert_matches "$output" 'by [0-9]+ MB resident.*wrote rss.1.json'
	start_background "$EBPROF" -p "$target" --trigger oom -F 999 -o oom.folded 2>record.log
	RECORDER=$PID
	wait_until is_tracking "$RECORDER"
	echo >orders
	wait "$target" || true
	finish_recording
	assert_matches "$(<record.log)" 'by an OOM kill'
	grep -q '^tail;' oom.1.folded
}

@test "a quota fires throttled" {
	make_quota_cgroup || skip "this test's cgroup may not have children with a CPU quota"
	# shellcheck disable=SC2016
	start_background sh -c 'echo $$ >"$0/cgroup.procs" && : >ready && while :; do :; done' "$QUOTA"
	wait_until test -e ready
	start_background "$EBPROF" -p "$PID" --trigger throttled -o out.json 2>record.log
	RECORDER=$PID
	wait_until grep -q 'by throttling' record.log
	finish_recording INT
	test -s out.1.json
}

@test "a trigger that is wrong, or that could never fire, is refused" {
	local flags
	for flags in cpu cpu=0 cpu=x pressure=100 rss=lots oom=1 'cpu=1 --every 1' 'cpu=1 --repeat 2' 'cpu=1 --off-cpu'; do
		# shellcheck disable=SC2086
		run -2 "$EBPROF" --trigger $flags -- true
		assert_matches "$output" '--trigger'
	done
	run -2 "$EBPROF" --before 5 -- true
	assert_matches "$output" 'needs a trigger'
}
