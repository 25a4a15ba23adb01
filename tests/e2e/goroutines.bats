#!/usr/bin/env bats
# --async on Go programs, and Go's pprof labels.

load ../lib/helpers
load ../lib/recording
load ../lib/container_helpers
load ../lib/goroutines

setup_file() {
	require_root
	require_command go
	compile_workload goroutines.go -ldflags '-s -w'
}

teardown() {
	stop_host
}

@test "a stripped program's goroutines have the frames of runtime.Stack, their reasons, and their true shares" {
	start_goroutines park
	record_tasks -d 2 -o out.json -o out.pb.gz
	assert_all_parked
	# 12 goroutines in 100 rounds, of which a slow machine reads half: a share's standard deviation is 2 points.
	assert_share out.folded main.sixty 50 70 'main.(sixty|thirty|ten)'
	assert_share out.folded main.ten 3 17 'main.(sixty|thirty|ten)'
	assert_count_near "$(mean_tasks main.split)" 12 15 "the goroutines in main.split"
	assert_at_least "$(account .tasks.read)" 100
	"$EBPROF" report out.json --group-by label:route -o labelled.folded
	assert_share labelled.folded '^route=/parked;' 100 100 main.withLabels
	assert_share labelled.folded main.withLabels 100 100 '^route='

	# No format lets the time of tasks pass for that of threads.
	"$EBPROF" --wall -p "$PID" -d 100ms -o threads.json 2>record.log
	for file in out.json out.pb.gz out.folded; do
		run -1 "$EBPROF" report threads.json "$file" -o sum.folded
		assert_matches "$output" 'cannot add wall (or off-CPU )?time of tasks to wall time'
		run -1 "$EBPROF" diff threads.json "$file"
		assert_matches "$output" 'time of tasks'
		run -0 "$EBPROF" diff out.json "$file"
		assert_matches "$output" 'Figures are [a-z]+ of tasks'
	done
}

@test "goroutines that wait for a thread are runnable, and those that run have the stacks of CPU samples" {
	start_goroutines busy
	record_tasks --wall -d 1500ms
	assert_busy
	record_tasks --off-cpu -d 300ms --backend perf
	assert_share out.folded '\[(runnable|sleeping)\]$' 100 100
	assert_stack out.folded 'main.busy.*\[runnable\]$'
}

@test "no stack has a false edge while stacks grow, shrink and end" {
	start_goroutines churn
	record_tasks -d 2
	assert_no_false_edge
	assert_equal "$(account .lost)" "$(account .lost_by_cause.task_unreadable)"
}

@test "among 20,000 goroutines only some are read, and the sum is right in each window" {
	start_goroutines crowd 20000
	"$EBPROF" --async -p "$PID" -d 1 --every 250ms -o 'window.%n.json' --stats stats.json 2>record.log
	assert_between "$(account '.tasks.read / .tasks.rounds')" 8 1024 "the reads in a round"
	"$EBPROF" report window.*.json -o out.folded
	assert_count_near "$(mean_tasks main.idle)" 20000 5 "the idle goroutines"
}

@test "a command is followed from its start, and a saved profile shows that its goroutines grow in number" {
	run -124 "$EBPROF" --async -o out.json -- timeout 2 "$BIN/goroutines" leak
	"$EBPROF" report out.json --time 0,1 -o early.folded
	"$EBPROF" report out.json --time 1,2 -o late.folded
	assert_count_at_least "$(folded_total late.folded main.idle)" "1 + 1.5 * $(folded_total early.folded main.idle)"
}

@test "-a and a cgroup find a container's program that never runs" {
	require_command runc
	require_mount_namespace
	start_host
	start_container idle goroutines '.process.args = ["/app", "crowd", "10"] | .process.cwd = "/dev"'
	on_host kill -STOP "$(container_pid idle)"
	for target in -a "--cgroup-of=$(container_pid idle)"; do
		on_host "$EBPROF" "$target" --async -d 300ms --group-by container,process -o out.folded --stats stats.json
		assert_count_near "$(mean_tasks '^idle;app;.*main.idle')" 10 30 "the idle goroutines"
	done
}

@test "--async says when it finds no task, and refuses what a task cannot have" {
	run -0 "$EBPROF" --async -o out.folded -- sleep 0.1
	assert_matches "$output" 'no goroutine or asyncio task was found'
	for option in --wakers -K '-C 0'; do
		# shellcheck disable=SC2086 # an option with its value
		run -2 "$EBPROF" --async $option -- true
		assert_matches "$output" "--async and ${option% *} cannot be used together"
	done
}

@test "samples have the pprof labels of their goroutine, which --group-by can use" {
	start_goroutines labels
	record_labels -F 999
	assert_labels out.json
	assert_labels out.pb.gz
	"$EBPROF" report out.json --group-by label:route,label:key3 -o out.folded
	assert_stack out.folded '^route=/cart;\[no key3\];.*main.serveCart'
	assert_stack out.folded '^\[no route\];key3=value3;.*main.serveMany'
	run -2 "$EBPROF" report out.json --group-by label:route,label:route
	assert_matches "$output" "the key 'label:route' is given twice"
}

# use_go GOROOT
use_go() {
	PATH=$1/bin:$PATH
}

# check_build FLAG...: with the Go on the PATH.
check_build() {
	export PROGRAM=$PWD/program
	"$ROOT/tools/compile-workload" "$PWD" --as program goroutines.go "$@"
	start_goroutines park
	record_tasks -d 1
	assert_all_parked
	stop_background
	start_goroutines busy
	record_tasks -d 1500ms
	assert_busy
	stop_background
	start_goroutines churn
	record_tasks -d 2
	assert_no_false_edge
	stop_background
	start_goroutines labels
	record_labels -F 999
	assert_labels out.json
}

# check_version MINOR
check_version() {
	local folder
	folder=$(conda_package "go-nocgo=1.$1")
	use_go "$folder/go"
	assert_matches "$(go version)" "go1\.$1\."
	check_build -ldflags '-s -w'
}

# bats test_tags=test-all
@test "Debian's Go: the same" {
	use_go /usr/lib/go
	check_build -ldflags '-s -w'
}

# bats test_tags=test-all
@test "position-independent and externally linked: the same" {
	CGO_ENABLED=1 check_build -buildmode pie -ldflags '-s -w -linkmode external'
}

# bats test_tags=test-all
@test "Go 1.20: the same" {
	check_version 20
}

# bats test_tags=test-all
@test "Go 1.21: the same" {
	check_version 21
}

# bats test_tags=test-all
@test "Go 1.22: the same" {
	check_version 22
}

# bats test_tags=test-all
@test "Go 1.23: the same" {
	check_version 23
}

# bats test_tags=test-all
@test "Go 1.24: the same" {
	check_version 24
}

# bats test_tags=test-all
@test "Go 1.25: the same" {
	check_version 25
}

# bats test_tags=test-all
@test "Go 1.26: the same" {
	check_version 26
}

# bats test_tags=test-all
@test "Go 1.27, which Go 1.26 downloads: the same" {
	local folder
	folder=$(conda_package go-nocgo=1.26)
	use_go "$(GOTOOLCHAIN=go1.27.0 "$folder/go/bin/go" env GOROOT)"
	assert_matches "$(go version)" 'go1\.27\.'
	check_build -ldflags '-s -w'
}

# start_service MODE [URL]: sets PID and URL.
start_service() {
	[[ -x $BIN/service ]] || compile_workload service.go -ldflags '-s -w'
	start_background "$BIN/service" "$@"
	wait_until test -s "$1.address"
	URL=$(<"$1.address")
}

# Leaves the summary of the last service, under load, in summary.txt.
summarise_service() {
	local service=$PID
	start_background "$BIN/service" load "$URL" 20 600
	"$EBPROF" --wall --async -p "$service" -d 3 -o summary.txt 2>record.log
	show "$(<summary.txt)"
}

# bats test_tags=test-all
@test "net/http: the first screen names the handler that queues for a lock" {
	start_service lock
	summarise_service
	assert_matches "$(<summary.txt)" '=> a lock queue[^=]*main.reserveStock'
}

# bats test_tags=test-all
@test "net/http: the first screen names the handler that waits for a slow downstream" {
	start_service slow
	start_service downstream "$URL"
	summarise_service
	assert_matches "$(<summary.txt)" '=> a slow peer[^=]*main.fetchPrices'
}
