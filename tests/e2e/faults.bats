#!/usr/bin/env bats
# ebprof when things go wrong around it: killed, stopped, out of disk, swamped, or short of privilege.

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_root
	compile_workload split
	compile_workload crowd
	compile_workload bpf_objects -lbpf
}

# Prints the recorder's BPF objects as "prog id N" and "map id N".
bpf_objects() {
	sed -n 's/^\(prog\|map\)_id:\s*/\1 id /p' /proc/"$RECORDER"/fdinfo/* | sort -u
}

is_gone() {
	# shellcheck disable=SC2086 # the kind, "id" and the number
	! "$BIN/bpf_objects" $1
}

@test "SIGKILL leaves nothing loaded and no file, and the earlier profile whole" {
	echo 'earlier 1' >out.folded
	start_background "$BIN/split" 100000
	start_recording -p "$PID" -o out.json.gz
	await_cpu "$PID" 200
	mapfile -t objects < <(bpf_objects)
	assert_at_least ${#objects[@]} 2
	run -1 is_gone "${objects[0]}"
	kill -KILL "$RECORDER"
	for object in "${objects[@]}"; do wait_until is_gone "$object"; done
	assert_equal "$(<out.folded)" 'earlier 1'
	assert_equal "$(find . -type f ! -name .background | sort | xargs)" './out.folded ./record.log'
	await_cpu "$PID" 50
}

# make_full_pipe NAME: a FIFO on which the next write blocks until someone reads.
make_full_pipe() {
	mkfifo "$1"
	exec 7<>"$1"
	run -1 dd if=/dev/zero of="$1" oflag=nonblock
}

is_writing_to_pipe() {
	grep -qs pipe_write /proc/"$RECORDER"/task/*/wchan
}

has_exited() {
	! grep -qs '^State:.[^Z]' "/proc/$RECORDER/status"
}

@test "a second Ctrl-C ends ebprof while it writes, and leaves no partial file" {
	make_full_pipe pipe.folded
	echo earlier >out.json.gz
	start_background "$BIN/split" 100000
	start_recording -p "$PID" -F 999 -o pipe.folded -o out.json.gz -o out.svg
	await_cpu "$PID" 300
	kill -INT "$RECORDER"
	wait_until is_writing_to_pipe
	# A signal within 500 ms of the first counts as the same request.
	sleep 0.6
	kill -INT "$RECORDER"
	wait_until has_exited
	assert_exit_status "$RECORDER" 130
	# The output before the pipe is whole, and those after it are as they were.
	assert_share out.folded "^split;$ENTRY;work" 95 100
	assert_equal "$(<out.json.gz)" earlier
	assert_equal "$(find . -type f ! -name .background | sort | xargs)" './out.folded ./out.json.gz ./record.log'
}

@test "two signals at once, as timeout and sudo send them, are one request to stop" {
	make_full_pipe pipe.folded
	start_background "$BIN/split" 100000
	start_recording -p "$PID" -F 999 -o pipe.folded
	await_cpu "$PID" 300
	kill -STOP "$RECORDER"
	kill -INT "$RECORDER"
	kill -TERM "$RECORDER"
	kill -CONT "$RECORDER"
	# The full pipe keeps ebprof from finishing before it has taken both.
	wait_until grep -q '^ShdPnd:.0*$' "/proc/$RECORDER/status"
	start_background cat pipe.folded >/dev/null
	finish_recording
	assert_share out.folded "^split;$ENTRY;work" 95 100
}

@test "stopped for 3 s at 9,999 Hz over 500 frames, it accounts for what it lost" {
	(($(</proc/sys/kernel/perf_event_max_sample_rate) >= 9999)) || skip "this host allows less than 9,999 Hz"
	start_recording -F 9999 -- sh -c "'$BIN/crowd' depth 500 600000000 & echo \$! >target.pid; wait"
	wait_until test -s target.pid
	target=$(<target.pid)
	await_cpu "$target" 300
	kill -STOP "$RECORDER"
	await_cpu "$target" 3000
	kill -CONT "$RECORDER"
	await_cpu "$target" 500
	kill -STOP "$target"
	used_ms=$(cpu_ms "$target")
	kill -KILL "$target"
	finish_recording
	assert_at_least "$(account .lost)" 1 "the lost samples"
	assert_count_near $(($(folded_total out.folded) + $(account .lost))) $((used_ms * 10)) 5 "written plus lost"
	assert_matches "$(<record.log)" lost
}

@test "a full disk is a clear error, and the other outputs are still written" {
	require_mount_namespace
	mkdir full
	# shellcheck disable=SC2016 # the inner shell expands it
	run -1 unshare -m sh -c 'mount -t tmpfs -o size=16k none full
		"$EBPROF" -o full/out.json -o out.folded -- sh -c "\"$BIN/split\" 200; cat /dev/zero >full/filler 2>&-; true"
		status=$?
		ls -A full >left
		exit $status'
	assert_matches "$output" 'full/out.json.*[Nn]o space left'
	assert_equal "$(<left)" filler
	assert_stack out.folded '^split;_start;'
}

@test "a closed pipe is a clear error, and the other outputs are still written" {
	start_background "$BIN/split" 100000
	run -1 bash -o pipefail -c "'$EBPROF' -p $PID -d 500ms -F 999 -o - -o out.folded | true"
	assert_matches "$output" '[Bb]roken pipe|closed'
	assert_stack out.folded '^split;_start;'
}

@test "in a storm of 3,000 forks the children have whole stacks, and the samples match the CPU time" {
	record -- "$BIN/crowd" forks 3000 300 >used_us
	assert_whole
	assert_share out.folded "^crowd;$ENTRY;fork_many;short_life;burn" 100 100 burn
	assert_count_at_least "$(folded_total out.folded burn)" 750
	assert_count_near "$(account .samples)" $(($(<used_us) / 1000)) 20 "the number of samples"
	assert_equal "$(account .lost)" 0
}

@test "5,000 threads are sampled, within 1,024 descriptors and 256 MB" {
	ulimit -n 1024
	record --group-by tid -- "$BIN/crowd" threads 5000 300 >used_us
	assert_whole
	assert_count_at_least "$(grep ';one_of_many;short_life;burn' out.folded | cut -d ';' -f 1 | sort -u | wc -l)" 1000
	assert_count_near "$(account .samples)" $(($(<used_us) / 1000)) 20 "the number of samples"
	assert_equal "$(account .lost)" 0
	assert_between "$(account '.peak_rss_bytes + .bpf_bytes')" 1 256e6 "the memory"
}

@test "capabilities without root are enough to profile another user's process" {
	capabilities=+bpf,+perfmon,+sys_ptrace,+dac_read_search,+syslog,+checkpoint_restore
	# Debian's kernels have a level above 2, at which they ask for this one as well.
	(($(</proc/sys/kernel/perf_event_paranoid) <= 2)) || capabilities+=,+sys_admin
	start_background "$BIN/split" 100000
	enter_public_directory "$WORKLOADS/await-cpu.sh"
	as_nobody --inh-caps $capabilities --ambient-caps $capabilities \
		./ebprof -p "$PID" -F 999 --no-inline -o out.folded -- ./await-cpu.sh "$PID" 300
	assert_share out.folded "^split;$ENTRY;work" 98 100
}
