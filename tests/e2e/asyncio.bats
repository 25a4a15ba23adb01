#!/usr/bin/env bats
# --async on asyncio's tasks, and the first screen of real services.

load ../lib/helpers
load ../lib/recording
load ../lib/roots
load ../lib/asyncio

setup_file() {
	require_root
	require_command /usr/bin/python3
}

require_module() {
	"$PYTHON" -c "import $1" || skip "python3-$1 is not installed"
}

@test "each wait has Python's own frames and its reason, under the task that awaits it; every output shows them" {
	check_places
	"$EBPROF" report out.json.gz -o out.html -o out.svg -o out.pb.gz -o out.md
	grep -q at_semaphore out.html
	grep -q at_semaphore out.svg
	grep -q '^| Where | Tasks |' out.md
	for saved in out.json.gz out.pb.gz; do
		run -0 "$EBPROF" report -f summary-json "$saved"
		assert_matches "$(jq -c '.places[] | [.functions, .state, .idle]' <<<"$output" | xargs)" \
			'\[\[by_gather,child,sleep\],sleep,false\]'
		assert_equal "$(jq -c '.places[] | select(.functions[0] == "at_queue") | [.state, .idle]' <<<"$output")" '["queue",true]'
	done

	record --wall -p "$PID" -d 0.3
	refute_stack out.folded at_lock
	assert_matches "$(account .hint)" "where asyncio tasks wait, run: ebprof --wall --async -p $PID\$"
}

@test "no stack joins the wrong tasks while tasks and code come and go" {
	check_churn 200
}

@test "after a burst of tasks, the few that are left are read, and no wait counts twice" {
	check_burst
}

@test "the only frame of the only task has the line that it is at, each time it is read" {
	local run runs both=0
	start_awaits alone
	record_tasks 150
	runs=(run-*.json.gz)
	for run in "${runs[@]}"; do
		"$EBPROF" report "$run" --lines -o lines.folded
		(($(grep -c ';alone (awaits.py:[0-9]*)_.j.;.other wait' lines.folded) != 2)) || both=$((both + 1))
	done
	assert_at_least "$both" $((${#runs[@]} / 2 + 1)) "the recordings that have both of its lines"
}

@test "a task that blocks its loop is named" {
	check_blocked_loop
}

@test "tasks that cannot be read are counted as lost, and the hint says why" {
	start_awaits python_tasks
	record --wall --async -p "$PID" -d 1
	refute_stack out.folded announce
	assert_at_least "$(account .lost)" 1
	assert_matches "$(account .hint)" 'pure Python class'
}

# bats test_tags=test-all
@test "waits of 60/30/10" {
	check_split split
}

# bats test_tags=test-all
@test "a subset of 50,000 tasks gives their shares and their number" {
	check_split crowd
	assert_count_near "$(average_tasks ^)" 50000 10
}

# bats test_tags=test-all
@test "a leak gets a verdict, and each window of --every has its own tasks" {
	start_awaits leak
	record --wall --async -p "$PID" -d 8 -o leak.json.gz
	run -0 "$EBPROF" report leak.json.gz
	assert_matches "$output" '=> a leak or a backlog: the number of tasks in leaked keeps growing'
	"$EBPROF" --wall --async -p "$PID" -d 3 --every 1 -o 'window-%n.json.gz' 2>record.log
	run -0 "$EBPROF" diff leak.json.gz window-2.json.gz --per-second
	assert_matches "$output" leaked
}

# bats test_tags=test-all
@test "uvloop" {
	require_module uvloop
	check_places uvloop
	record --wall -p "$PID" -d 0.3
	assert_matches "$(account .hint)" "ebprof --wall --async"
}

# serve_shop PATH CLIENTS PAUSE: records the service under that load, and sets `output` to its summary in one line.
serve_shop() {
	local shop=("$PYTHON" "$WORKLOADS/aiohttp_shop.py") server
	require_module aiohttp
	stop_background
	start_background "${shop[@]}" downstream >downstream.port
	wait_until test -s downstream.port
	start_background "${SERVICE[@]:-${shop[@]}}" serve "$(<downstream.port)" >shop.port
	server=$PID
	wait_until test -s shop.port
	start_background "${shop[@]}" load "$(<shop.port)" "$@" >ready 2>load.log
	wait_until test -s ready
	PID=$server
	record_tasks 1500
	output=$("$EBPROF" report out.json.gz | tr -s ' \n' ' ')
}

# bats test_tags=test-all
@test "aiohttp: a contended lock" {
	serve_shop checkout 30 0
	assert_matches "$output" '=> a lock queue: [^=]* in reserve_stock under checkout,'
	assert_matches "$output" 'Idle State Where [0-9.]+ queue worker > Queue.get'
	refute_matches "$output" '=> a (slow peer|leak)'
	# The task of a connection awaits that of its request, so it does not count as well.
	assert_count "$(average_tasks 'RequestHandler')" 22 38
}

# bats test_tags=test-all
@test "aiohttp: a slow downstream" {
	serve_shop quote 30 0
	assert_matches "$output" '=> a slow peer: [^=]* in fetch_price under quote,'
	refute_matches "$output" '=> a (lock|leak)'
}

# bats test_tags=test-all
@test "aiohttp: a healthy service gets no verdict" {
	serve_shop healthy 10 0.2
	assert_stack out.folded 'RequestHandler.start;\[network\]'
	refute_matches "$output" '=>'
}

use_go_service() {
	require_command go
	go build -ldflags='-s -w' -o http_shop "$WORKLOADS/http_shop.go"
	SERVICE=(./http_shop)
}

# bats test_tags=test-all
@test "net/http: a contended lock, a slow downstream, and a leak" {
	use_go_service
	serve_shop checkout 30 0
	assert_matches "$output" '=> a lock queue: [^=]* in main.reserveStock under main.checkout,'
	refute_matches "$output" '=> a (slow peer|leak)'
	serve_shop quote 30 0
	assert_matches "$output" '=> a slow peer: [^=]* in main.fetchPrice under main.quote,'
	refute_matches "$output" '=> a (lock|leak)'
	serve_shop notify 5 0.1
	"$EBPROF" --wall --async -p "$PID" -d 6 -o leak.json.gz 2>record.log
	assert_matches "$("$EBPROF" report leak.json.gz)" '=> a leak or a backlog: the number of tasks in main.sendReceipt'
}

# bats test_tags=test-all
@test "a process that is costly to read does not stop the rounds of another" {
	start_awaits costly
	local costly=$PID
	start_background "$PYTHON" "$WORKLOADS/awaits.py" leak >ready-too
	wait_until test -s ready-too
	record --wall --async -p "$costly,$PID" -d 3
	assert_count_at_least "$(account .tasks.rounds)" 50 "the rounds"
}

# bats test_tags=test-all
@test "a program in a container" {
	require_mount_namespace
	cp "$WORKLOADS/awaits.py" .
	start_in_root "$(debian_root trixie/python3)" /usr/bin/python3 awaits.py burst >ready
	wait_until test -s ready
	record_tasks 60
	assert_stack out.folded '^wide_gather;\[task\];child;sleep;'
}

# bats test_tags=test-all
@test "a library in Go that Python loads during the recording has its goroutines read too" {
	require_command go
	CGO_ENABLED=1 "$ROOT/tools/compile-workload" "$PWD" --as library.so parked_library.go -buildmode c-shared
	start_awaits second_runtime
	start_recording --wall --async -p "$PID" --every 300ms -o 'window-%n.folded'
	wait_until grep -qs second_runtime window-1.folded
	touch load
	wait_until grep -rqs --include='window-*' 'main.parked' .
	finish_recording INT
	assert_stack "$(grep -l main.parked window-*.folded | head -1)" second_runtime
}

check_version() {
	PYTHON=$(conda_package "$1")/bin/python3
	strip -o python3 "$(realpath "$PYTHON")"
	export PYTHONHOME=${PYTHON%/bin/*}
	PYTHON=./python3
	check_places
	check_churn 600
	check_burst
	check_blocked_loop
}

# bats test_tags=test-all
@test "3.12" {
	check_version python=3.12
}

# bats test_tags=test-all
@test "3.13" {
	check_version python=3.13
}

# bats test_tags=test-all
@test "3.13, free-threaded" {
	check_version python-freethreading=3.13
}

# bats test_tags=test-all
@test "3.14, also with 50,000 tasks in its lists" {
	check_version python=3.14
	check_split crowd
	assert_count_near "$(average_tasks ^)" 50000 10
}

# bats test_tags=test-all
@test "3.14, free-threaded" {
	check_version python-freethreading=3.14
}

# bats test_tags=test-all
@test "3.10 is refused with the reason" {
	PYTHON=$(conda_package python=3.10)/bin/python3
	start_awaits leak
	record --wall --async -p "$PID" -d 0.5
	assert_matches "$(account .hint)" 'needs CPython 3.11 or later'
	record --wall -p "$PID" -d 0.5
	assert_matches "$(account .hint)" 'before 3.11 cannot be seen'
}
