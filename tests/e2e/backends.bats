#!/usr/bin/env bats
# The perf backend: when it is chosen, what it records with and without root, and what it refuses.
# shellcheck disable=SC2016 # inner shells expand their own words

load ../lib/helpers
load ../lib/recording
load ../lib/container_helpers

KERNEL_TOTAL='\[kernel, not sampled\]$'

setup_file() {
	require_root
	compile_workload split
	compile_workload --as bystander split
	compile_workload mixed
	compile_workload crowd
	compile_workload stacks
	compile_workload --as frame_pointers stacks -fno-omit-frame-pointer
	compile_workload old_syscalls
	compile_workload odd_code
	cp "$WORKLOADS/await-cpu.sh" "$BIN"
	chmod a+x "$BATS_RUN_TMPDIR"
}

setup() {
	enter_test_directory
	export EBPROF_BACKEND=perf
}

teardown() {
	[[ ! -S tmux ]] || tmux -S tmux kill-server || true
	stop_host
}

# From here on, ebprof runs as nobody, and chooses its backend by itself.
drop_root() {
	(($(</proc/sys/kernel/perf_event_paranoid) == 2)) || skip "perf_event_paranoid is not 2"
	export EBPROF_BINARY=$EBPROF EBPROF_TEST_PERF=nobody EBPROF=$ROOT/tests/lib/perf_backend.sh
	unset EBPROF_BACKEND
	chmod a+rwx .
}

start_as_nobody() {
	start_background setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
}

has_threads() {
	local threads=("/proc/$1/task"/*)
	((${#threads[@]} == $2))
}

has_thread_named() {
	grep -qsx "$2" "/proc/$1/task"/*/comm
}

# assert_accounts_for MILLISECONDS PERCENT: what out.folded shows and what was lost, at 999 Hz.
assert_accounts_for() {
	assert_count_near $(($(folded_total out.folded) + $(account .lost))) "$1" "$2" "the time that is accounted for"
}

@test "without root, a command has whole user stacks and one total for the kernel, in every output" {
	drop_root
	record -o out.json.gz -o out.pb -o out.svg -o out.html -o out.dot -o out.txt -- "$BIN/mixed" 400 400
	assert_whole
	assert_share out.folded "^mixed;$ENTRY;sort_numbers;qsort(_r)?;(.*;)?compare_numbers" 99 100 compare_numbers
	assert_count_near "$(folded_total out.folded "^mixed;$KERNEL_TOTAL")" 400 35 "the time in the kernel"
	assert_accounts_for 800 10
	assert_equal "$(account '"\(.backend): \(.why_not_bpf)"')" 'perf: no privileges for BPF'
	assert_matches "$(<record.log)" 'backend perf \(no privileges for BPF\): no kernel samples.* s in the kernel'
	for file in out.svg out.html out.dot out.txt; do
		assert_matches "$(<$file)" 'kernel, not sampled'
		assert_matches "$(<$file)" compare_numbers
	done
	for file in out.json.gz out.pb; do
		"$EBPROF" report -o again.folded $file
		assert_equal "$(folded_total again.folded "$KERNEL_TOTAL")" "$(folded_total out.folded "$KERNEL_TOTAL")"
	done
}

@test "without root, the windows of a profile of dd add up to its CPU time, and the shell is not charged for it" {
	drop_root
	"$EBPROF" --every 100ms -o 'window-%n.folded' --stats stats.json -- bash -c 'TIMEFORMAT="%3U %3S"
		time (ulimit -t 1; dd if=/dev/zero of=/dev/null bs=4k; true)' 2>record.log
	cat window-*.folded >out.folded
	used_ms=$(awk '/^[0-9.]+ [0-9.]+$/ { print 1000 * ($1 + $2) }' record.log)
	show "dd as nobody: the profile has $(folded_total out.folded) ms of $used_ms ms"
	assert_accounts_for "$used_ms" 10
	assert_at_least "$(grep -l 'kernel, not sampled' window-*.folded | wc -l)" 2 "the windows with a total"
	assert_share out.folded '^\[all processes\];' 90 100 "$KERNEL_TOTAL"
	assert_stack out.folded '^dd;.*;read$'
}

@test "without root, the kernel's total goes on after one of two targets has exited" {
	drop_root
	start_as_nobody sleep 600
	first=$PID
	start_as_nobody "$BIN/mixed" 0 600000
	wait_until grep -qx mixed "/proc/$PID/comm"
	wait_until grep -qx sleep "/proc/$first/comm"
	start_recording -p "$first,$PID" -F 999 --every 1h
	kill "$first"
	wait "$first" || true
	kill -USR1 "$RECORDER"
	wait_until compgen -G 'out*.folded'
	await_cpu "$PID" 300
	finish_recording INT
	assert_count_at_least "$(account .unsampled_kernel_seconds)" 0.2 "the time in the kernel"
}

@test "without root, -p samples 1,000 threads that were there before" {
	drop_root
	mkfifo -m 666 go 'done'
	start_as_nobody bash -c 'exec "$BIN/crowd" pool 1000 2500 < <(read -r <go) > >(cat >done)'
	wait_until has_threads "$PID" 1001

	run -1 prlimit --nofile=512 "$EBPROF" -p "$PID" -d 1 -o out.folded
	assert_matches "$output" '100[0-9] threads on [0-9]+ CPUs need [0-9]+ descriptors.*ulimit -n'

	used_us=$(record -p "$PID" --no-children -F 999 --group-by tid -- sh -c 'echo >go; cat done')
	assert_whole
	assert_share out.folded '^[^;]+;[^;]+;[^;]+;one_of_many;short_life;burn' 99 100 burn
	# Each thread's time gives two samples, unless the ring is full just then.
	assert_count_at_least $(($(grep ';burn' out.folded | cut -d ';' -f 1 | sort -u | wc -l) + $(account .lost))) 800 "the threads"
	assert_count_at_least $(($(account .samples) + $(account .lost))) $((used_us / 2000)) "the samples"
}

@test "without root, -p follows children and threads that start later, and -t keeps to its thread" {
	drop_root
	mkfifo -m 666 go 'done'
	start_as_nobody sh -c 'echo >started; read _ <go; "$BIN/split" 200 2 >done; read _ <go; exec "$BIN/split" 600000 2'
	wait_until test -e started
	record -p "$PID" -F 999 --group-by process,thread -- sh -c 'echo >go; cat done'
	assert_whole
	assert_count_near $(($(folded_total out.folded '^split;worker-[01];[^;]+;[^;]+;work;') + $(account .lost))) 400 15

	echo >go
	wait_until has_thread_named "$PID" worker-1
	tid=$(grep -lx worker-1 "/proc/$PID/task"/*/comm | cut -d / -f 5)
	record -t "$tid" -F 999 --group-by thread -- "$BIN/await-cpu.sh" "$PID" 300
	assert_stack out.folded '^worker-1;[^;]+;[^;]+;work;sixty;burn'
	refute_stack out.folded '^(worker-0|split);'
}

@test "without root, top shows a process, and says which backend it uses and why" {
	require_command tmux
	drop_root
	start_as_nobody "$BIN/mixed" 0 600000
	wait_until grep -qx mixed "/proc/$PID/comm"
	tmux -S tmux -f /dev/null new-session -d -x 100 -y 24 "$EBPROF" top -p "$PID" --refresh 200ms
	shows() { tmux -S tmux capture-pane -p | grep -Eq "$1"; }
	wait_until shows '%  \[kernel, not sampled\]'
	shows '^backend perf \(no privileges for BPF\)'
}

@test "without root, what is not allowed is refused with its fix, before the command runs" {
	require_mount_namespace
	drop_root
	start_as_nobody sleep 600
	own=$PID
	wait_until grep -qx sleep "/proc/$own/comm"
	start_background setpriv --reuid 54321 --regid 54321 --clear-groups sleep 600
	wait_until grep -qx sleep "/proc/$PID/comm"
	while IFS='|' read -r arguments message; do
		# shellcheck disable=SC2086 # several words
		run -1 "$EBPROF" $arguments -o out.folded -- touch ran
		assert_matches "$output" "^ebprof: $message"
	done <<-END
		--wall|--wall needs BPF.*sudo
		--off-cpu|--off-cpu needs BPF.*sudo
		--wakers|--wakers needs BPF.*sudo
		-K|-K: no permission.*sudo.*perf_event_paranoid
		-e context-switches|no permission to sample context-switches.*sudo.*perf_event_paranoid
		-p $PID|no permission to sample process $PID: it is another user's.*sudo
		-p $own,$PID|no permission to sample process $PID:
		-t $PID|no permission to sample process $PID:
	END
	run -1 unshare -pf --mount-proc "$EBPROF" -a -o out.folded -- touch ran
	assert_matches "$output" '^ebprof: no permission to sample all of this pid namespace.*sudo.*ebprof -p PID'
	[ ! -e ran ]
	[ ! -e out.folded ]
}

@test "waits with --backend perf, and an unknown backend, are wrong calls" {
	run -2 "$EBPROF" --backend perf --wall -- touch ran
	assert_matches "$output" 'cannot record waits'
	run -2 "$EBPROF" --backend dwarf -- touch ran
	assert_matches "$output" "'dwarf' is not a backend.*auto, bpf or perf"
	EBPROF_BACKEND=dwarf run -2 "$EBPROF" -- touch ran
	assert_matches "$output" "EBPROF_BACKEND: 'dwarf' is not a backend"
	[ ! -e ran ]
}

@test "auto takes BPF where it works, and otherwise perf events, with kernel frames and the reason" {
	require_mount_namespace
	unset EBPROF_BACKEND
	record -- true
	assert_equal "$(account '"\(.backend) \(.why_not_bpf)"')" 'bpf null'
	assert_matches "$(<record.log)" 'backend bpf'

	unshare -m sh -c 'mount -t tmpfs none /sys/kernel/btf && exec "$@"' - \
		"$EBPROF" --no-inline -o out.folded -- "$BIN/mixed" 0 200 2>record.log
	assert_matches "$(<record.log)" 'backend perf \(the kernel has no BTF\): no waits'
	assert_reads_come_from_main

	run -0 "$BIN/old_syscalls" --no-bpf "$EBPROF" --no-inline -o out.folded -- "$BIN/split" 100
	assert_matches "$output" 'using perf events instead of BPF: .*backend perf \(the kernel refused BPF\)'
	assert_stack out.folded "^split;$ENTRY;work;sixty;burn"
}

@test "in the other suites, a recording fails if the kernel refuses BPF" {
	run -1 env -u EBPROF_BACKEND bash -c 'bats_require_minimum_version() { :; }
		source "$ROOT/tests/lib/helpers.bash"
		"$BIN/old_syscalls" --no-bpf "$EBPROF" -o out.folded -- touch ran'
	assert_matches "$output" '^ebprof: .*BPF'
	[ ! -e ran ]
}

@test "a cgroup and the whole of a pid namespace are sampled, and nothing outside them" {
	require_mount_namespace
	start_background "$BIN/bystander" 600000
	start_host
	mount=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts)
	cgroup=$mount$(sed -n 's/^0:://p' /proc/self/cgroup)/$TAG
	mkdir "$cgroup"
	export cgroup
	workload='"$BIN/mixed" 200 0 & echo $$ >"$cgroup/cgroup.procs"; "$BIN/split" 200; wait'

	on_host "$EBPROF" --cgroup "$cgroup" -F 999 --no-inline -o out.folded -- sh -c "$workload"
	assert_count_near "$(folded_total out.folded "^split;$ENTRY;work;")" 200 25
	refute_stack out.folded '^(bystander|mixed);'

	on_host "$EBPROF" -a -F 999 --no-inline -o out.folded -- sh -c "$workload"
	assert_count_near "$(folded_total out.folded "^(split;$ENTRY;work|mixed;$ENTRY;sort_numbers);")" 400 25
	refute_stack out.folded '^bystander;'
}

@test "what is lost while ebprof is stopped is counted, also at the very end" {
	mkfifo go
	read -r cpu _ < <(allowed_cpus)
	start_recording -- taskset -c "$cpu" sh -c 'echo >started; read _ <go; exec "$BIN/crowd" depth 100 700000 >used_us'
	wait_until test -e started
	kill -STOP "$RECORDER"
	echo >go
	wait_until test -s used_us
	finish_recording CONT
	assert_count_at_least "$(account .lost_by_cause.ring_full)" 300 "the lost samples"
	assert_count_near $(($(account .samples) + $(account .lost))) $(($(<used_us) / 1000)) 10 "taken plus lost"
	assert_matches "$(<record.log)" 'of samples were lost'
}

@test "a program does not get the names in the perf map of the next, whose exec was lost" {
	mkfifo go
	cp "$BIN/odd_code" first
	cp "$BIN/odd_code" second
	read -r cpu _ < <(allowed_cpus)
	start_background taskset -c "$cpu" sh -c 'echo >started; read _ <go; exec ./first relay of_first ./second relay of_second'
	wait_until test -e started
	start_recording -U -F "$FINE_HZ" -p "$PID"
	kill -STOP "$RECORDER"
	echo >go
	wait_until grep -qs of_second "/tmp/perf-$PID.map"
	kill -CONT "$RECORDER"
	await_cpu "$PID" 300
	finish_recording INT
	rm "/tmp/perf-$PID.map"
	assert_at_least "$(account .event_losses)" 1 "the losses of events"
	assert_stack out.folded '^first;'
	refute_stack out.folded '^first;.*of_second'
}

@test "a stack that outgrows its copy is marked, unless frame pointers lead on" {
	record -U -- "$BIN/stacks" filled_frame 150
	assert_share out.folded '^stacks;\[incomplete\];filled_frame;burn' 100 100 'filled_frame;burn'
	assert_at_least "$(account .incomplete.copy_too_short)" "$(folded_total out.folded 'filled_frame;burn')"
	assert_matches "$(account .hint)" 'at most 64 KB.*BPF backend.*-fno-omit-frame-pointer'
	record -U -- "$BIN/frame_pointers" filled_frame 150
	assert_share out.folded ';main;filled_frame;burn' 95 100 'filled_frame;burn'
}

@test "a marker stands for an interpreter's heap frames" {
	require_command python3
	record -U -- python3 -c 'import time
def hidden():
    while time.process_time() < 0.3: sum(i for i in range(10000))
hidden()'
	assert_share out.folded '^python3[^;]*;_start;.*;Py_RunMain;.*\[python\]' 50 100 Py_RunMain
	refute_stack out.folded hidden
	assert_matches "$(account .hint)" "cannot read an interpreter's frames.*BPF backend"
}
