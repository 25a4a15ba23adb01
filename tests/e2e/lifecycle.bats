#!/usr/bin/env bats
# How a recording starts and ends: durations, signals, exit statuses, outputs, statistics and errors.

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_root
	compile_workload split
}

@test "-d ends the recording, and leaves the target running" {
	start_background "$BIN/split" 100000
	record -p "$PID" -d 500ms -F 999
	assert_count "$(account '.duration_seconds * 1000')" 500 750 "the duration in milliseconds"
	# On a busy machine the target runs for less than that. The scheduler's count says how long.
	assert_count_at_least "$(account '.target_cpu_seconds * 1000')" 30 "the target's milliseconds"
	assert_count_near "$(folded_total out.folded)" "$(account '.target_cpu_seconds * 999')" 20
	await_cpu "$PID" 50
}

@test "the first Ctrl-C or SIGTERM stops the recording and writes it" {
	start_background "$BIN/split" 100000
	for signal in INT TERM; do
		rm -f out.folded
		start_recording -p "$PID" -F 999
		await_cpu "$PID" 300
		finish_recording $signal
		assert_share out.folded "^split;$ENTRY;work" 95 100
	done
}

@test "the recording ends when the target does" {
	start_background "$BIN/split" 100000
	start_recording -p "$PID" -d 10m -F 999
	await_cpu "$PID" 300
	kill "$PID"
	finish_recording
	assert_share out.folded "^split;$ENTRY;work" 95 100
}

@test "the default rate is 99 Hz for a process, and 999 Hz for a command" {
	record -o out.json -- "$BIN/split" 500
	assert_equal "$(jq '1e9 / .meta.ebprof.profile.periodNs | round' out.json)" 999
	assert_count_near "$(account .samples)" 500 10

	mkfifo go
	# shellcheck disable=SC2016 # the inner shell expands it
	start_background sh -c 'read _ <go; exec "$BIN/split" 4000'
	start_recording -p "$PID" -o out.json
	echo >go
	finish_recording
	assert_equal "$(jq '1e9 / .meta.ebprof.profile.periodNs | round' out.json)" 99
	# At this rate, a task that shares its CPU is sampled by chance: the standard deviation is up to 5%.
	assert_count_near "$(account .samples)" 396 20
}

@test "no samples is a success, with a warning" {
	start_background sleep 1000
	wait_until grep -q '(sleep) S' "/proc/$PID/stat"
	record -p "$PID" -d 200ms
	assert_equal "$(account .samples)" 0
	assert_matches "$(<record.log)" '[Nn]o samples'
}

@test "COMMAND's exit status is ebprof's, as in a shell" {
	run -7 "$EBPROF" -o out.folded -- sh -c 'exit 7'
	run -137 "$EBPROF" -o out.folded -- sh -c 'kill -KILL $$'
	run -127 "$EBPROF" -o out.folded -- ./no-such-program
	assert_matches "$output" no-such-program
	touch not-executable
	run -126 "$EBPROF" -o out.folded -- ./not-executable
}

@test "if -d ends first, COMMAND gets SIGTERM and the status is 0" {
	record -d 1 -- sh -c 'trap "echo >terminated; exit 9" TERM; while :; do :; done'
	[ -e terminated ]
}

# shellcheck disable=SC2154 # run sets stderr
@test "COMMAND keeps its input and output, and the profile is then saved and summarised" {
	run -0 --separate-stderr "$EBPROF" -- sh -c "cat; '$BIN/split' 300" <<<'from the input'
	assert_equal "${lines[0]}" 'from the input'
	assert_matches "$output $stderr" 'sixty.*ebprof (view|report)'
	cp ebprof.json.gz first
	"$EBPROF" -- true
	cmp first ebprof.old.json.gz
}

@test "into a pipe go folded stacks alone" {
	start_background "$BIN/split" 100000
	set -o pipefail
	"$EBPROF" -p "$PID" -d 500ms -F 999 2>record.log | cat >out.folded
	assert_stack out.folded '^split;_start;'
	run -1 grep -vE '^split;.* [0-9]+$' out.folded
	[ ! -e ebprof.json.gz ]
}

@test "several outputs of one run agree with each other and with the statistics" {
	"$EBPROF" -o out.folded -o out.json.gz -o out.txt --stats stats.json -- "$BIN/split" 300 2 2>record.log
	"$EBPROF" report -o again.folded out.json.gz
	diff <(sort out.folded) <(sort again.folded)
	assert_equal "$(account .samples)" "$(folded_total out.folded)"
	assert_equal "$(account '.incomplete | add // 0')" "$(folded_total out.folded '\[incomplete\]')"
	assert_equal "$(account '[.lost, .unwound_in_kernel, .finished_in_user] | map(type) | unique[]')" number
	assert_equal "$(account '.cpu_seconds > 0 and .peak_rss_bytes > 1e6 and .bpf_bytes > 1e4')" true
	assert_matches "$(<record.log)" "$(account .samples) samples"
	grep -q sixty out.txt
}

@test "Mozilla's loader counts the same samples for each function as the folded file" {
	require_command "$NODE_BIN/profiler-cli"
	record -U -o out.json.gz -- "$BIN/split" 500
	mozilla_load out.json.gz
	run -0 mozilla thread functions --thread t-0 --json
	for name in main work sixty thirty ten burn; do
		assert_equal "$(jq ".functions[] | select(.name == \"$name\") | .totalSamples" <<<"$output")" \
			"$(folded_total out.folded ";$name(;|\$)")"
	done
}

@test "a terminal shows progress and then the summary" {
	require_command script
	start_background "$BIN/split" 100000
	script -qec "'$EBPROF' -p $PID -d 1500ms" screen </dev/null
	assert_matches "$(<screen)" $'\r[^\n]*samples.*sixty'
	[ -s ebprof.json.gz ]
}

@test "under sudo, COMMAND runs as the invoking user, who also owns the outputs" {
	enter_public_directory
	export SUDO_UID=65534 SUDO_GID=65534 SUDO_USER=nobody
	run -0 record -o out.json.gz -- id -u
	assert_equal "$output" 65534
	assert_equal "$(stat -c %u:%g out.folded out.json.gz stats.json | sort -u)" 65534:65534
	run -0 record --as-root -- id -u
	assert_equal "$output" 0
}

@test "without privilege, the error names the fix" {
	enter_public_directory
	run -1 as_nobody ./ebprof --backend bpf -o out.folded -- touch ran
	assert_matches "$output" '^ebprof: .*sudo'
	[ ! -e ran ]
	[ ! -e out.folded ]
}

@test "a pid or tid that does not exist is a failure that names it" {
	for flag in -p -t; do
		run -1 "$EBPROF" $flag 4194303 -d 1 -o out.folded
		assert_matches "$output" '^ebprof: .*4194303'
	done
	[ ! -e out.folded ]
}

@test "a wrong call has status 2, names the fault and runs nothing" {
	while read -r named arguments; do
		# shellcheck disable=SC2086 # several words
		run -2 "$EBPROF" $arguments -- touch ran
		assert_matches "$output" "^ebprof: .*$named"
	done <<-END
		--bogus --bogus
		soon -d soon
		-F -F 0
		abc -p abc
		-t -p $$ -t $$
		-K -U -K
		3-1 -C 3-1
		colour --group-by colour
		gif -f gif -o out
	END
	[ ! -e ran ]
}

@test "a bad output path fails before sampling starts" {
	mkdir folder.folded
	for arguments in '-o missing/out.folded' '-o folder.folded' '--stats missing/stats.json'; do
		# shellcheck disable=SC2086
		run -1 "$EBPROF" $arguments -- touch ran
		assert_matches "$output" "^ebprof: .*${arguments#* }"
	done
	[ ! -e ran ]
}
