#!/usr/bin/env bats
# The summary of real recordings. The unit tests hold its layout and its verdicts.

load ../lib/helpers

setup_file() {
	compile_workload split
}

setup() {
	enter_test_directory
	require_root
}

@test "a slow Redis command is on the first screen" {
	require_command redis-server redis-cli redis-benchmark
	start_background redis-server --port 0 --unixsocket socket --save '' --enable-debug-command yes >/dev/null
	local server=$PID
	wait_until redis-cli -s socket debug populate 50000
	start_background redis-benchmark -s socket -c 1 -l -n 1000000 keys 'nothing*' >/dev/null
	wait_until sh -c 'redis-cli -s socket info commandstats | grep -q cmdstat_keys'
	"$EBPROF" -p "$server" -F 499 -d 1.5 -o summary.txt
	assert_matches "$(sed -n '/Hottest paths/,/^$/p' summary.txt)" keysCommand
	assert_between "$(wc -l <summary.txt)" 12 40 "the number of rows"
	assert_between "$(wc -L <summary.txt)" 40 100 "the width"
}

@test "a process that sleeps is called blocked" {
	start_background sleep 60
	"$EBPROF" -p "$PID" -d 0.3 -o summary.txt
	assert_matches "$(<summary.txt)" '=> mostly blocked: try --wall'
}

@test "a child that has to share its CPU is called short of CPU, also in a saved profile" {
	local cpu
	cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
	for _ in 1 2 3; do start_background taskset -c "$cpu" sh -c 'while :; do :; done'; done
	"$EBPROF" -o summary.txt -o saved.json -- taskset -c "$cpu" sh -c "'$BIN/split' 200; sleep 0.7"
	assert_matches "$(<summary.txt)" '=> short of CPU: it ran for [0-9.]+ m?s, and waited [0-9.]+ m?s for a CPU'
	refute_matches "$(<summary.txt)" blocked
	assert_matches "$("$EBPROF" report saved.json)" 'short of CPU'

	local end
	end=$(jq '[.threads[] | select(.name == "split") | .samples.timeDeltas | add] | max | ceil' saved.json)
	assert_matches "$("$EBPROF" report saved.json --time ",${end}ms")" 'short of CPU'
}

@test "-p takes a name and several pids, and a terminal gets the summary and its figures once" {
	local name=nap$BASHPID pids=()
	cp "$(command -v sleep)" "$name"
	for _ in 1 2; do start_background "./$name" 600 && pids+=("$PID") && wait_until grep -qx "$name" "/proc/$PID/comm"; done
	"$EBPROF" -p "${pids[@]}" --wall -d 0.1 --group-by pid -o listed.folded
	assert_equal "$(cut -d';' -f1 listed.folded | sort -nu | xargs)" "$(printf '%s\n' "${pids[@]}" | sort -n | xargs)"

	script -qec "'$EBPROF' -p $name --wall -d 0.1 --group-by pid >named.folded" screen </dev/null
	assert_equal "$(cut -d';' -f1 named.folded | sort -u)" "$(cut -d';' -f1 listed.folded | sort -u)"
	assert_matches "$(<screen)" 'Never woke.*ebprof: used [0-9]+ MB; backend bpf'
	assert_equal "$(grep -c 'of stacks complete' screen)" 1

	run -2 "$EBPROF" -p "no-$name"
	assert_matches "$output" 'no process is called'
	run -2 "$EBPROF" -p -d 1
	assert_matches "$output" 'pgrep, it found nothing'
}

@test "a folder of windows is merged, listed, and cut by the clock" {
	mkdir day
	"$EBPROF" --every 100ms -d 0.6 -o day/%n.json.gz -o day/%n.folded --stats day/stats.json -- sh -c 'while :; do :; done'
	"$EBPROF" report day -o all.folded -o all.txt
	assert_equal "$(folded_total all.folded)" "$(jq .samples day/stats.json)"
	assert_matches "$(<all.txt)" 'From [-0-9]{10} [:0-9]{8} '

	run -0 "$EBPROF" report day -f timeline
	assert_equal "$(grep -o 'day/.*' <<<"$output" | xargs)" "$(printf '%s\n' day/*.json.gz | sort -V | xargs)"

	local start ends=()
	start=$(zcat day/1.json.gz | jq '.meta.startTime / 1000 | floor')
	for second in -2 -1 60; do ends+=("$(date -u -d "@$((start + second))" +%TZ)"); done
	"$EBPROF" report day --time "${ends[0]},${ends[2]}" -o cut.folded
	cmp all.folded cut.folded
	run -1 "$EBPROF" report day --time "${ends[0]},${ends[1]}"
	assert_matches "$output" 'no profile was recorded in that time'
	run -1 "$EBPROF" report day/1.json.gz --time "${ends[0]},${ends[1]}"
	assert_matches "$output" 'which is outside --time'
	run -2 "$EBPROF" report day --time 14:61,
	run -2 "$EBPROF" report day --time 14:05,14:03
	echo damaged >day/0.json.gz
	run -0 "$EBPROF" report day -o again.folded --own nothing -o again.txt
	assert_matches "$output" 'left out: .*0.json.gz.*--own matches no'
	cmp all.folded again.folded
	run -1 "$EBPROF" report all.folded -f timeline
	assert_matches "$output" 'a timeline needs samples'
}
