#!/usr/bin/env bats
# Extra values, labels, mappings, extents and languages, through the formats that hold them and their real readers.

load ../lib/helpers

# saved-v1.json, with all of these added.
RICH=$ROOT/tests/fixtures/saved-v1-values.json

pprof() {
	go tool pprof -symbolize=none "$@"
}

# pprof_table FILE [OPTION...]: the rows of pprof's table of functions.
pprof_table() {
	pprof -top -nodefraction=0 "${@:2}" "$1" | sed -n '/flat%/,$p'
}

# Writes heap.pprof and cpu.pprof.
run_go_profiler() {
	require_command go
	GOFLAGS=-buildvcs=false go run "$WORKLOADS/own_profiles.go"
}

@test "a saved profile keeps its values, labels, mappings, extents and languages" {
	"$EBPROF" report "$RICH" -o again.json
	for file in "$RICH" again.json; do
		jq -c '[.meta.ebprof | .values, .labels, .mappings], [.threads[].samples.ebprof | .labels, .values],
			[.shared.frameTable | .ebprofMapping, .ebprofSymbolOffset, .ebprofSymbolSize],
			(.shared | .stringArray as $texts | [.funcTable.ebprofLanguage[] | values | $texts[.]])' "$file"
	done >fields
	assert_equal "$(head -n 4 fields)" "$(tail -n 4 fields)"
	assert_matches "$(tail -n 4 fields)" 'alloc_space.*acme.*fileOffset.*\[0,0,5000\].*128.*python'
}

@test "values and labels change no report" {
	for format in folded summary tree svg html dot; do
		"$EBPROF" report -f "$format" <"$ROOT/tests/fixtures/saved-v1.json" >expected
		"$EBPROF" report -f "$format" <"$RICH" | cmp - expected
	done
}

@test "Mozilla's loader counts the same samples in a profile with values and labels" {
	require_command "$NODE_BIN/profiler-cli"
	"$EBPROF" report "$RICH" -o out.json.gz
	mozilla_load out.json.gz
	assert_equal "$(mozilla thread functions --thread t-0 --json | jq '[.functions[].selfSamples] | add')" 8
	assert_equal "$(mozilla thread functions --thread t-1 --json | jq '[.functions[].selfSamples] | add')" 2
	assert_matches "$(mozilla thread samples-top-down --thread t-0)" 'shop!add \(inl\)'
}

@test "go tool pprof reads a saved profile's values, labels and mapping ranges" {
	require_command go
	"$EBPROF" report "$RICH" -o out.pb.gz
	assert_matches "$(pprof -top out.pb.gz)" 'Type: cpu.*of 120ms total'
	assert_matches "$(pprof -top -sample_index=alloc_objects out.pb.gz)" 'for 65, 100% of 65 total'
	assert_matches "$(pprof -top -sample_index=alloc_objects -tagfocus tenant=acme out.pb.gz)" 'accounting for 11,'
	assert_matches "$(pprof -raw out.pb.gz)" 'size:\[4096 bytes\].*0x1000/0x3000/0x1000 /usr/bin/shop'
}

@test "Go's heap profile keeps all four values through a saved profile, and reports show the live bytes" {
	run_go_profiler
	"$EBPROF" report heap.pprof -o heap.json.gz -o heap.folded
	"$EBPROF" report heap.json.gz -o ours.pprof
	for type in alloc_objects alloc_space inuse_objects inuse_space; do
		assert_equal "$(pprof_table ours.pprof -sample_index="$type")" "$(pprof_table heap.pprof -sample_index="$type")"
	done
	# When an allocation starts a collection, Go charges a few bytes of its own to the same function.
	assert_near "$(pprof_table ours.pprof -sample_index=alloc_space -unit=B | awk '$NF == "main.churn" { print $1 + 0 }')" \
		$((48 << 20)) 0.1 "the bytes that churn allocated"
	assert_near "$(folded_total heap.folded 'main.keep$')" $((16 << 20)) 0.1 "the live bytes of keep"
	assert_between "$(folded_total heap.folded main.churn)" 0 16384 "the live bytes of churn"

	"$EBPROF" report heap.pprof --value alloc_space -o allocated.folded -o allocated.pprof
	assert_near "$(folded_total allocated.folded 'main.churn$')" $((48 << 20)) 0.1 "the bytes that --value shows"
	assert_equal "$(pprof_table allocated.pprof)" "$(pprof_table heap.pprof -sample_index=alloc_space)"
	assert_matches "$("$EBPROF" diff heap.pprof heap.json.gz --value alloc_space)" 'main.churn.*Figures are MB of alloc_space'
	run -2 "$EBPROF" report heap.pprof --value space
	assert_matches "$output" "no value 'space'.*it has inuse_space, alloc_objects, alloc_space, inuse_objects"
}

@test "Go's labels survive a filter and a merge" {
	run_go_profiler
	"$EBPROF" report cpu.pprof cpu.pprof --only main.spin -o twice.json.gz
	"$EBPROF" report twice.json.gz -o ours.pprof
	pprof -proto -focus main.spin cpu.pprof cpu.pprof >theirs.pprof
	assert_matches "$(pprof -tags theirs.pprof)" 'tenant.*acme'
	assert_equal "$(pprof -tags ours.pprof)" "$(pprof -tags theirs.pprof)"
}
