#!/usr/bin/env bats
# A recording cut into windows: by time, by signal and by run.

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_root
	compile_workload split
	compile_workload novelties -Wl,--build-id
}

files() {
	compgen -G "$1" | sort -V | xargs
}

@test "4 CPU-seconds over 1 s windows add up, with no gap, and report merges any span" {
	"$EBPROF" --every 1 -o 'w%n.json' -o 'w%n.folded' --stats stats.json -- "$BIN/split" 2000 2
	cat w*.folded >out.folded
	assert_count_near "$(folded_total out.folded)" 3996 3
	assert_equal "$(folded_total out.folded)" "$(account .samples)"

	"$EBPROF" report -o all.folded -o all.json w*.json
	assert_equal "$(folded_total all.folded)" "$(account .samples)"
	"$EBPROF" report -o span.folded w2.json w1.json
	assert_equal "$(folded_total span.folded)" $(($(folded_total w1.folded) + $(folded_total w2.folded)))
	assert_between "$(jq -s '.[1].meta.startTime - .[0].meta.startTime - .[0].meta.profilingEndTime' w1.json w2.json)" -2 2
}

@test "--keep removes this run's oldest windows, and no other file" {
	echo stranger | tee w0.folded w99.folded >w.folded
	"$EBPROF" --every 50ms --keep 2 -o 'w%n.folded' -o other.txt -- \
		sh -c 'until ls | grep -qE "^other[.]([5-9]|[0-9]{2,})[.]"; do sleep 0.01; done'
	read -ra kept < <(files 'other.*.txt')
	assert_equal ${#kept[@]} 2
	last=${kept[1]//[^0-9]/}
	assert_equal "$(files 'w?*.folded')" "w0.folded w$((last - 1)).folded w$last.folded w99.folded"
	assert_equal "$(sort -u w0.folded w99.folded w.folded)" stranger
}

@test "--keep leaves a file that someone has put in a window's place" {
	start_background sleep 60
	start_recording -p "$PID" --keep 1 -o 'w%n.folded'
	kill -USR1 "$RECORDER"
	wait_until test -e w1.folded
	echo mine >new && mv new w1.folded
	finish_recording TERM
	assert_equal "$(files 'w*') $(<w1.folded)" "w1.folded w2.folded mine"
}

@test "%t names sort by time, also within one second; with no -o a series saves profiles" {
	start_background sleep 60
	"$EBPROF" -p "$PID" -d 1 --every 200ms -o '%t-%n.folded'
	mapfile -t names < <(compgen -G '*.folded' | LC_ALL=C sort)
	assert_count ${#names[@]} 2 5
	for i in "${!names[@]}"; do
		assert_matches "${names[i]}" "^20[0-9]{6}T[0-9]{6}Z(_[0-9]{6})?-$((i + 1))\.folded\$"
	done
	"$EBPROF" -p "$PID" -d 0.1 --every 1
	"$EBPROF" report ebprof-20*Z.json.gz
}

@test "SIGUSR1 writes what has been gathered and starts afresh, and overwrites nothing" {
	start_background "$BIN/split" 600000
	busy=$PID
	start_recording -p "$busy" -F 999
	await_cpu "$busy" 400
	kill -STOP "$busy"
	wait_until grep -q '^State:.T' "/proc/$busy/status"
	kill -USR1 "$RECORDER"
	wait_until test -e out.folded
	finish_recording INT
	assert_count_at_least "$(folded_total out.1.folded ';burn')" 200
	assert_between "$(folded_total out.folded)" 0 1
	assert_equal $(($(folded_total out.1.folded) + $(folded_total out.folded))) "$(account .samples)"
}

@test "--repeat runs the command again for each profile, and stops at a failure" {
	"$EBPROF" --repeat 3 -o run.folded --stats stats.json -- "$BIN/split" 100
	assert_between "$(account .target_cpu_seconds)" 0.25 0.6 "the CPU time of all runs"
	assert_equal "$(files 'run*')" "run.1.folded run.2.folded run.3.folded"
	for file in run*; do assert_count_near "$(folded_total "$file" ';work;')" 100 25; done
	run -7 "$EBPROF" --repeat 3 -o failed.folded -- sh -c 'exit 7'
	assert_equal "$(files 'failed*')" failed.1.folded
	run -2 "$EBPROF" --repeat 2 -p $$
}

@test "a window that cannot be written is reported, and later ones are still written" {
	mkdir w2.folded
	run -1 "$EBPROF" --every 50ms -o 'w%n.folded' -- sh -c 'until [ -e w3.folded ]; do sleep 0.01; done'
	assert_matches "$output" w2.folded
	[ -f w1.folded ]
}

descriptors_at_most() {
	local open=("/proc/$RECORDER/fd/"*)
	((${#open[@]} <= $1))
}

@test "the files of programs that have come and gone are let go" {
	mkfifo go
	# shellcheck disable=SC2016
	start_background sh -c 'read -r _ <go; "$0" . 100 0; : >finished; read -r _ <go' "$BIN/novelties"
	start_recording -p "$PID" -F 999 --every 100ms -o 'w%n.json'
	wait_until test -e w1.json
	before=("/proc/$RECORDER/fd/"*)
	echo >go
	wait_until test -e finished
	wait_until descriptors_at_most $((${#before[@]} + 8))
	finish_recording TERM
	cat out.*.folded >all.folded
	assert_count_at_least "$(grep ';main;burn' all.folded | cut -d ';' -f 1 | sort -u | wc -l)" 10 "the programs with names"
}

@test "the end of a command is noticed, though windows come faster than they are written" {
	require_command strace
	timeout -s KILL 60 strace -qq -o trace -e trace=fsync -e inject=fsync:delay_exit=8000 \
		"$EBPROF" --every 10ms -o '%n.folded' -- sh -c 'until [ -e 5.folded ]; do sleep 0.01; done'
	assert_at_least "$(grep -c DELAYED trace)" 10 "the delayed calls"
}
