#!/usr/bin/env bats
# --otlp, against OpenTelemetry's own collector, on loopback in a network namespace.
# bats file_tags=test-all

load ../lib/helpers
load ../lib/push

URL=http://127.0.0.1:4318

setup_file() {
	compile_workload split
	compile_workload tangle
	compile_workload heap_calls
	OTELCOL=$("$ROOT/tools/fetch-collector")
	export OTELCOL
}

setup() {
	require_root
	enter_test_directory
	forget_push_variables
	enter_network
	mkdir got windows
}

is_listening() {
	[[ $("${IN_NETWORK[@]}" ss -Hltn 'sport = 4318') ]]
}

# start_collector NUMBER: each start empties its file, so each has its own.
start_collector() {
	cat >collector.yaml <<-END
		receivers: {otlp: {protocols: {http: {endpoint: "${URL#*//}"}}}}
		exporters: {file: {path: got/otlp-$1.jsonl}}
		service:
		  telemetry: {metrics: {level: none}, logs: {level: warn}}
		  pipelines: {profiles: {receivers: [otlp], exporters: [file]}}
	END
	start_background "${IN_NETWORK[@]}" "$OTELCOL" --config collector.yaml --feature-gates=service.profilesSupport
	COLLECTOR=$PID
	wait_until is_listening
}

# SIGTERM makes it write what it holds.
stop_collector() {
	kill "$COLLECTOR"
	wait "$COLLECTOR"
}

# push_all ARGUMENT...: records into a new collector, and reads back what arrived.
push_all() {
	start_collector 1
	run -0 "${IN_NETWORK[@]}" "$EBPROF" --otlp "$URL" "$@"
	assert_matches "$output" 'pushed [1-9][0-9]* windows?, dropped 0'
	stop_collector
	read_otlp got
}

# assert_types TYPE PERIOD_TYPE...: the profiles have these pairs of types, and no others.
assert_types() {
	assert_equal "$(jq -r '.type + " " + .period_type' got/profiles.jsonl | sort -u | xargs)" "$*"
}

@test "CPU time" {
	OTEL_RESOURCE_ATTRIBUTES=zone=eu push_all --every 300ms -o 'windows/%n.folded' -- "$BIN/split" 1000
	assert_same_stacks 1 got/samples.folded windows/*
	assert_types samples/count cpu/nanoseconds
	assert_stack got/samples.folded 'process.pid=[0-9]+,service.name=split,thread.id=[0-9]+,thread.name=split,zone=eu;_start;'
	jq -se 'any(.frames.main["profile.frame.type"] == "native")' got/profiles.jsonl
}

@test "wall time" {
	# shellcheck disable=SC2016
	push_all --wall --every 300ms -o 'windows/%n.folded' -- sh -c '"$0" 300; sleep 0.5' "$BIN/split"
	assert_same_stacks 1000 got/wall.folded windows/*
	assert_types wall/nanoseconds wall/nanoseconds
	assert_stack got/wall.folded 'thread.state=sleeping;.*nanosleep'
	jq -se 'any(.frames[]["profile.frame.type"] == "kernel")' got/profiles.jsonl
}

@test "off-CPU time has no period" {
	push_all --off-cpu -o saved.folded -- sleep 0.2
	assert_same_stacks 1000 got/off_cpu.folded saved.folded
	assert_types off_cpu/nanoseconds /
}

# assert_same_values TYPE...: compares each with the same value in saved.json.
assert_same_values() {
	local type
	for type; do
		"$EBPROF" report saved.json --value "$type" -o "$type.folded"
		assert_same_stacks 1 "got/$type.folded" "$type.folded"
	done
}

@test "the heap, with each of its values" {
	push_all --heap -c 1 -o saved.json -- "$BIN/heap_calls" each
	assert_same_values {alloc,inuse}_{objects,space}
	assert_types alloc_objects/count space/bytes alloc_space/bytes space/bytes \
		inuse_objects/count space/bytes inuse_space/bytes space/bytes
}

@test "resident memory" {
	push_all --rss -o saved.json -- "$BIN/heap_calls" leak 20000
	assert_same_values {alloc,inuse}_space
	assert_types alloc_space/bytes rss/bytes inuse_space/bytes rss/bytes
}

@test "a window of 10 MB" {
	push_all -U -F 1999 -o saved.folded -o saved.pb -- "$BIN/tangle" 900 6000
	assert_at_least "$(gzip -dcf saved.pb | wc -c)" 10000000 "the size of the window"
	assert_same_stacks 1 got/samples.folded saved.folded
}

has_windows() {
	(($(find windows -name '*.folded' | wc -l) >= $1))
}

@test "across a restart of the collector, every window arrives once" {
	local recorder
	start_collector 1
	start_background "${IN_NETWORK[@]}" "$EBPROF" --otlp "$URL" --every 200ms -o 'windows/%n.folded' \
		-- "$BIN/split" 600000 2>log
	recorder=$PID
	wait_until test -s got/otlp-1.jsonl
	stop_collector
	wait_until grep -q 'cannot push by OTLP' log
	wait_until has_windows $(($(find windows -name '*.folded' | wc -l) + 5))
	start_collector 2
	wait_until test -s got/otlp-2.jsonl
	kill -TERM "$recorder"
	wait "$recorder" || true
	stop_collector
	assert_matches "$(<log)" "pushed $(find windows -type f -size +0 | wc -l) windows, dropped 0"
	read_otlp got
	assert_same_stacks 1 got/samples.folded windows/*
}
