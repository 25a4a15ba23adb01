# shellcheck shell=bash
# What must hold for the asyncio of each version of Python. Load it after helpers and recording.

PYTHON=/usr/bin/python3

# start_awaits CASE [uvloop]: sets PID, and returns once the tasks wait.
start_awaits() {
	stop_background
	start_background "$PYTHON" "$WORKLOADS/awaits.py" "$@" >ready
	wait_until test -s ready
}

# record_tasks READS: records PID into out.json.gz until so many tasks were read, however long that takes.
# out.folded gets the stacks without the program's name and the marks of their kind. Sets READS and SECONDS_RECORDED.
record_tasks() {
	local wanted=$1 runs=()
	READS=0
	while ((READS < wanted)); do
		((${#runs[@]} < 100)) || fail "only $READS tasks were read"
		runs+=("run-${#runs[@]}.json.gz")
		"$EBPROF" --wall --async -p "$PID" -d 1 -o "${runs[-1]}" --stats stats.json 2>record.log || fail "$(<record.log)"
		assert_between "$(account .lost)" 0 "2 + $(account .samples) / 20" "the lost reads"
		READS=$((READS + $(account .tasks.read)))
	done
	"$EBPROF" report "${runs[@]}" -o out.json.gz -o raw.folded
	sed 's/_\[j\]//g; s/^[^;]*;//' raw.folded >out.folded
	SECONDS_RECORDED=$("$EBPROF" report -f summary-json out.json.gz | jq .duration_seconds)
}

# average_tasks PATTERN
average_tasks() {
	awk "BEGIN { print $(folded_total out.folded "$1") / 1e6 / $SECONDS_RECORDED }"
}

expected_stacks() {
	local child='[task];child;sleep;[sleep]' group='by_group;TaskGroup.__aexit__'
	sort <<-EOF
		at_lock;_ContextManagerMixin.__aenter__;Lock.acquire;[lock]
		at_semaphore;Semaphore.acquire;[lock]
		at_queue;Queue.get;[queue]
		at_event;Event.wait;[condition]
		at_sleep;sleep;[sleep]
		at_stream;StreamReader.read;StreamReader._wait_for_data;[network]
		at_thread;[thread pool]
		in_generator;items;at_sleep;sleep;[sleep]
		in_context;_AsyncGeneratorContextManager.__aenter__;slow_to_enter;at_sleep;sleep;[sleep]
		in_awaitable;Awaitable.__await__;at_sleep;sleep;[sleep]
		in_bare_yield;bare_yield;[other wait]
		in_other_thread;at_sleep;sleep;[sleep]
		by_await;$child
		by_gather;$child
		$group;$child
		by_wait_for;wait_for;$child
		by_wait;wait;_wait;$child
		by_shield;$child
		by_nesting;wait_for;[task];$group;$child
		in_group_body;at_sleep;sleep;[sleep]
		unawaited;sleep;[sleep]
		sharer;[task];shared;sleep;[sleep]
		sharer;[other tasks]
		deadlocked;[other tasks]
		places;announce;forever;[other wait]
	EOF
}

# check_places [uvloop]: exactly the expected stacks, so no task that only awaits others has time of its own.
check_places() {
	start_awaits places "$@"
	# There are 33 tasks, so each is read about 18 times.
	record_tasks 600
	assert_equal "$(sed 's/;\[sleeping\] [0-9]*$//; s/;TaskGroup._aexit//' out.folded | sort)" "$(expected_stacks)"
	assert_count_near "$(average_tasks ^)" 33 20

	local chain
	"$EBPROF" report --lines -o lines.folded out.json.gz
	sed -Ei 's/ \([^:;]*(:[0-9]+)\)_\[j\]/\1/g' lines.folded
	assert_equal "$(jq length chains.json)" 7
	for chain in $(jq -r '.[] | join(";")' chains.json); do
		assert_stack lines.folded "^[^;]*;$chain;\\["
	done
}

# With 2,500 reads, a share's standard deviation is below 1 point.
check_split() {
	start_awaits "$1"
	record_tasks 2500
	local points=5 name share
	for share in sixty=60 thirty=30 ten=10; do
		name=${share%=*} share=${share#*=}
		assert_share out.folded "(^|;)$name;sleep;" $((share - points)) $((share + points)) '\[sleep\]'
	done
}

# Tasks, coroutines and code of three families take each other's addresses at full speed.
check_churn() {
	start_awaits churn
	record_tasks "$1"
	assert_stack out.folded '^churner;red_root;\[task\];red_middle;.*\[task\];red_leaf;sleep;'
	# Whole names, since a running task has kernel frames such as rcu_preempt_deferred_qs.
	local part='_(root|middle|leaf)' any='(red|tan|sky)'
	refute_stack out.folded "red$part.*(tan|sky)$part|tan$part.*(red|sky)$part|sky$part.*(red|tan)$part"
	refute_stack out.folded "$any(_leaf|_middle);.*(${any}_middle|${any}_root|churner)|${any}_root;${any}_leaf|\[python\]"
}

check_burst() {
	start_awaits burst
	record_tasks 60
	assert_stack out.folded '^wide_gather;\[task\];child;'
	assert_stack out.folded '^wide_group;.*\[task\];child;'
	refute_stack out.folded 'other tasks'
	assert_count_at_least "$READS" "5 * $SECONDS_RECORDED" "the reads"
}

check_blocked_loop() {
	start_awaits block
	record_tasks 40
	assert_stack out.folded '^block;\[task\];blocker;blocking_call$'
	assert_stack out.folded '^block;\[task\];child;\[runnable\]$'
	assert_matches "$("$EBPROF" report out.json.gz)" '=> a blocked event loop: blocking_call holds it'
}
