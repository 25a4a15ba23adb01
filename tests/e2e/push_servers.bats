#!/usr/bin/env bats
# Each kind of profile, pushed at once to OpenTelemetry's own collector and to the mock of Pyroscope. Both run on
# loopback in a network namespace. What they have stored must equal ebprof's own files.
# bats file_tags=test-all

load ../lib/helpers
load ../lib/goroutines
load ../lib/push

BOTH=(--otlp http://127.0.0.1:4318 --push http://127.0.0.1:4040)

setup_file() {
	compile_workload split
	compile_workload tangle
	compile_workload heap_calls
	compile_workload goroutines.go
	OTELCOL=$("$ROOT/tools/fetch-collector")
	export OTELCOL
}

setup() {
	require_root
	enter_test_directory
	forget_push_variables
	enter_network
	mkdir collector windows
}

collector_listens() {
	[[ $("${IN_NETWORK[@]}" ss -Hltn 'sport = 4318') ]]
}

# start_servers NUMBER: the collector empties its file when it starts, so each start has its own.
start_servers() {
	cat >collector.yaml <<-END
		receivers: {otlp: {protocols: {http: {endpoint: "127.0.0.1:4318"}}}}
		exporters: {file: {path: collector/otlp-$1.jsonl}}
		service:
		  telemetry: {metrics: {level: none}, logs: {level: warn}}
		  pipelines: {profiles: {receivers: [otlp], exporters: [file]}}
	END
	start_background "${IN_NETWORK[@]}" "$OTELCOL" --config collector.yaml --feature-gates=service.profilesSupport
	SERVERS=("$PID")
	start_server pyroscope mock --port 4040 --delay 0.5
	SERVERS+=("$PID")
	wait_until collector_listens
}

# SIGTERM makes them finish their requests and write what they hold.
stop_servers() {
	kill "${SERVERS[@]}"
	wait "${SERVERS[@]}"
}

# push_to_both ARGUMENT...: records into new servers, and reads back what arrived.
push_to_both() {
	start_servers 1
	run -0 "${IN_NETWORK[@]}" "$EBPROF" "${BOTH[@]}" "$@"
	assert_matches "$output" 'pushed [1-9][0-9]* windows?, dropped 0'
	stop_servers
	read_otlp collector
}

# assert_stored SCALE TYPE FILE...
assert_stored() {
	assert_same_stacks "$1" "collector/$2.folded" "${@:3}"
	assert_same_stacks "$1" "mock/$2.folded" "${@:3}"
}

# assert_types NAME TYPE PERIOD_TYPE...: Pyroscope's one __name__, and all the pairs of types in OTLP.
assert_types() {
	assert_equal "$(jq -r .labels.__name__ mock/accepted.jsonl | sort -u)" "$1"
	assert_equal "$(jq -r '.type + " " + .period_type' collector/profiles.jsonl | LC_ALL=C sort -u | xargs)" "${*:2}"
}

assert_frame_type() {
	assert_matches " $(jq -r '.frames[]["profile.frame.type"]' collector/profiles.jsonl | sort -u | xargs) " " $1 "
}

@test "CPU time" {
	OTEL_RESOURCE_ATTRIBUTES=zone=eu push_to_both --every 300ms -o 'windows/%n.folded' -- "$BIN/split" 1000
	assert_stored 1 samples windows/*
	assert_types process_cpu samples/count cpu/nanoseconds
	assert_stack collector/samples.folded 'process.pid=[0-9]+,service.name=split,thread.id=[0-9]+,thread.name=split,zone=eu;_start;'
	assert_frame_type native
}

@test "wall time" {
	# shellcheck disable=SC2016
	push_to_both --wall --every 300ms -o 'windows/%n.folded' -- sh -c '"$0" 300; sleep 0.5' "$BIN/split"
	assert_stored 1000 wall windows/*
	assert_types wall wall/nanoseconds wall/nanoseconds
	assert_stack collector/wall.folded 'thread.state=sleeping;.*nanosleep'
	assert_frame_type kernel
}

@test "off-CPU time, which has no period in OTLP" {
	push_to_both --off-cpu -o saved.folded -- sleep 0.2
	assert_stored 1000 off_cpu saved.folded
	assert_types off_cpu off_cpu/nanoseconds /
}

# assert_values_stored TYPE...: compares each with the same value in saved.json.
assert_values_stored() {
	local type
	for type; do
		"$EBPROF" report saved.json --value "$type" -o "$type.folded"
		assert_stored 1 "$type" "$type.folded"
	done
}

@test "the heap, with each of its values" {
	push_to_both --heap -c 1 -o saved.json -- "$BIN/heap_calls" each
	assert_values_stored {alloc,inuse}_{objects,space}
	assert_types memory alloc_objects/count space/bytes alloc_space/bytes space/bytes \
		inuse_objects/count space/bytes inuse_space/bytes space/bytes
}

@test "resident memory" {
	push_to_both --rss -o saved.json -- "$BIN/heap_calls" leak 20000
	assert_values_stored {alloc,inuse}_space
	assert_types rss alloc_space/bytes rss/bytes inuse_space/bytes rss/bytes
}

@test "Go's labels" {
	start_goroutines labels
	push_to_both -p "$PID" -F 999 -d 1 -o saved.folded -o saved.json
	assert_stored 1 samples saved.folded
	# The first samples have no labels, and they are as many as the machine's load makes them.
	"$EBPROF" report saved.json --group-by label:route -o routes.folded
	labelled=$(folded_total routes.folded '^route=/cart;.*main.serveCart')
	assert_at_least "$labelled" 10 "the samples with the label"
	assert_equal "$(folded_total mock/samples.folded 'route=/cart[,;].*main.serveCart')" "$labelled"
	assert_equal "$(folded_total collector/samples.folded 'process.context.label.route=/cart[,;].*main.serveCart')" "$labelled"
	refute_stack mock/samples.folded 'route=.*main.serveNone'
	assert_frame_type go
}

@test "the time of tasks, which is never mixed with that of threads" {
	start_goroutines park
	push_to_both -p "$PID" --wall --async -d 0.5 -o saved.folded
	assert_stored 1000 async_wall saved.folded
	assert_types async_wall async_wall/nanoseconds async_wall/nanoseconds
	assert_stack mock/async_wall.folded 'route=/parked,.*state=sleeping;.*main.withLabels'
}

@test "a window of 10 MB" {
	push_to_both -U -F 1999 -o saved.folded -- "$BIN/tangle" 900 6000
	assert_pushed_bytes mock 10000000
	show "$(jq -rs '"\(map(.bytes) | add) bytes in \(length) requests"' mock/accepted.jsonl)"
	assert_stored 1 samples saved.folded
}

count_windows() {
	find windows -type f -size +0 | wc -l
}

has_windows() {
	(($(count_windows) >= $1))
}

has_warned_of_both() {
	grep -q 'cannot push: ' log && grep -q 'cannot push by OTLP: ' log
}

@test "across a restart of the servers, every window arrives once" {
	local recorder
	start_servers 1
	start_background "${IN_NETWORK[@]}" "$EBPROF" "${BOTH[@]}" --every 200ms -o 'windows/%n.folded' \
		-- "$BIN/split" 600000 2>log
	recorder=$PID
	wait_until test -s collector/otlp-1.jsonl -a -s mock/accepted.jsonl
	stop_servers
	wait_until has_warned_of_both
	wait_until has_windows $(($(count_windows) + 5))
	start_servers 2
	wait_until test -s collector/otlp-2.jsonl
	kill "$recorder"
	wait "$recorder" || true
	stop_servers
	assert_matches "$(<log)" "pushed $(count_windows) windows, dropped 0"
	read_otlp collector
	assert_stored 1 samples windows/*
}
