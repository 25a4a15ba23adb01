#!/usr/bin/env bats
# Who is sampled, and which frames are kept: -p, -t, -a, -C, descendants, pid namespaces, -U and -K.
# perf backend in test-all: root

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_root
	compile_workload split
	compile_workload --as bystander split
	compile_workload --as split-no-pie split -no-pie
	compile_workload --as split-static split -static
	compile_workload mixed
}

has_thread_named() {
	grep -qx "$2" /proc/"$1"/task/*/comm
}

tid_of() {
	grep -lx "$2" /proc/"$1"/task/*/comm | cut -d / -f 5
}

@test "-p samples every thread of a running process, and no other process" {
	start_background "$BIN/bystander" 100000
	start_background "$BIN/split" 100000 2
	wait_until has_thread_named "$PID" worker-1
	record_until_used "$PID" 600 -p "$PID" -F 999 --group-by process,pid,thread,tid
	assert_whole
	assert_share out.folded "^split;[^;]*${PID}[^;]*;" 100 100
	for thread in worker-0 worker-1; do
		assert_share out.folded ";$thread;[^;]*$(tid_of "$PID" $thread)[^;]*;.*;work;" 15 85
	done
}

@test "-p takes a list" {
	start_background "$BIN/bystander" 100000
	first=$PID
	start_background "$BIN/split" 100000
	record_until_used "$PID" 300 -p "$first,$PID" -F 999
	assert_share out.folded "^bystander;$ENTRY;work" 10 90
	assert_share out.folded "^split;$ENTRY;work" 10 90
}

@test "-t samples that thread alone" {
	start_background "$BIN/split" 100000 2
	wait_until has_thread_named "$PID" worker-1
	record_until_used "$PID" 400 -t "$(tid_of "$PID" worker-1)" -F 999 --group-by process,thread
	assert_share out.folded '^split;worker-1;.*;work;' 99 100
	refute_stack out.folded worker-0
}

# A shell with one busy child. When the pipe "go" is written it runs a second child, then works itself, and closes
# the pipe "done" by exiting.
start_family() {
	mkfifo go 'done'
	# shellcheck disable=SC2016 # the inner shell expands it
	start_background sh -c '"$BIN/bystander" 100000 & echo >started; read _ <go; "$BIN/split" 300
		exec "$BIN/split-no-pie" 300 >done'
	wait_until test -e started
}

@test "-p takes in descendants, present and future" {
	start_family
	record -p "$PID" -F 999 -- sh -c 'echo >go; cat done'
	assert_whole
	assert_count_at_least "$(folded_total out.folded "^bystander;$ENTRY;work")" 50
	assert_count_near "$(folded_total out.folded "^split;$ENTRY;work")" 300 15
}

@test "--no-children leaves descendants out" {
	start_family
	record -p "$PID" --no-children -F 999 -- sh -c 'echo >go; cat done'
	refute_stack out.folded '^(split|bystander);'
	assert_count_near "$(folded_total out.folded "^split-no-pie;$ENTRY;work")" 300 15
}

@test "non-PIE and static programs are named, also after they have exited" {
	# shellcheck disable=SC2016
	record -F "$FINE_HZ" -- sh -c '"$BIN/split-no-pie" 1000; "$BIN/split-static" 1000; true'
	assert_whole
	assert_split "split-no-pie;$ENTRY"
	assert_split "split-static;$ENTRY"
}

@test "-C keeps the samples of those CPUs alone" {
	read -r first last < <(allowed_cpus)
	[[ $first != "$last" ]] || skip "it needs two CPUs"
	record -C "$last" --group-by process,cpu -- \
		sh -c "taskset -c $first '$BIN/bystander' 300 & taskset -c $last '$BIN/split' 300; wait"
	refute_stack out.folded '^bystander;'
	assert_count_near "$(folded_total out.folded "^split;[^;0-9]*0*${last}[^;0-9]*;")" 300 15
}

@test "-U gives kernel time to its caller, and -K keeps kernel frames alone" {
	record -U -- "$BIN/mixed" 0 300
	refute_stack out.folded '_\[k\]'
	assert_share out.folded "^mixed;$ENTRY;read_zeros;$READ\$" 90 100

	record -K -- "$BIN/mixed" 0 300
	refute_stack out.folded ';(main|read_zeros);'
	assert_share out.folded '^mixed;([^;]*_\[k\];)+vfs_read_\[k\]' 85 100
}

@test "-a in a pid namespace sees its tasks and those nested deeper, by its own pids, and none outside" {
	require_mount_namespace
	start_background "$BIN/bystander" 100000
	cat >inside <<-'END'
		"$BIN/split" 100000 &
		echo $! >split.pid
		"$EBPROF" -a -F "$FINE_HZ" --no-inline --group-by process,pid -o out.folded -- \
			unshare -pf "$BIN/split-no-pie" 1500
	END
	unshare -pf --mount-proc sh inside
	refute_stack out.folded '^bystander;'
	assert_stack out.folded "^split;[^;0-9]*$(<split.pid)[^;0-9]*;$ENTRY;work"
	assert_split "split-no-pie;[^;0-9]*([2-9]|[1-9][0-9])[^;0-9]*;$ENTRY"
}

@test "-p in a pid namespace takes the pid that its own /proc shows" {
	require_mount_namespace
	# shellcheck disable=SC2016
	unshare -pf --mount-proc sh -c '"$BIN/split" 100000 &
		"$EBPROF" -p $! -F 999 --no-inline -o out.folded -- "$WORKLOADS/await-cpu.sh" $! 300'
	assert_share out.folded "^split;$ENTRY;work" 98 100
}

@test "Debian's redis-server under load has whole stacks, walked in the kernel once its tables are there" {
	require_command redis-server redis-benchmark
	start_background redis-server --port 0 --unixsocket redis.sock --save '' >/dev/null
	server=$PID
	wait_until test -S redis.sock
	start_background redis-benchmark -s redis.sock -n 3000000 -P 8 -q -t set,get -l >/dev/null
	record_until_used "$server" 3000 -p "$server" -F 999
	assert_whole
	assert_share out.folded '^redis-server;_start;.*;main;aeMain' 98 100
	assert_stack out.folded ';processCommand;call;setCommand'
	if on_perf_backend; then return; fi
	# No more than the first second's samples, and a hundredth of the rest, may have been copied.
	assert_between "$(account .finished_in_user)" 0 1020 "the stacks finished in userspace"
}
