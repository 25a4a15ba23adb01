#!/usr/bin/env bats
# Node: a recursive function in generated code, with stacks from the native entry point down.

load ../lib/helpers
load ../lib/recording

FIB_JS='fib hot\.js:5_\[j\]'

setup_file() {
	require_root
}

# record_runtime COMMAND...: and removes the perf map that it leaves.
record_runtime() {
	# shellcheck disable=SC2016
	record -o saved.json -- sh -c 'echo $$ >pid; exec "$@"' sh "$@"
	rm -f "/tmp/perf-$(<pid).map"
}

# assert_recursion ROOT FRAME: much time is spent in FRAME, nearly always below ROOT, and with only itself between.
assert_recursion() {
	assert_share out.folded ";$2;$2;$2;$2" 25 100
	assert_share out.folded "$1.*;$2" 97 100 "$2"
	assert_share out.folded "$2;\\[[^;]*;$2" 0 3 "$2"
}

@test "node --perf-basic-prof gives one tidy name for all of a function's tiers" {
	require_command node
	record_runtime node --perf-basic-prof --interpreted-frames-native-stack "$WORKLOADS/hot.js"
	assert_recursion '^node;_start;.*node::Start' "$FIB_JS"
	refute_stack out.folded 'JS:.?fib'
}

@test "node --perf-prof gives names and lines from its jitdump" {
	require_command node
	record_runtime node --perf-prof "$WORKLOADS/hot.js"
	assert_recursion '^node;_start;' "$FIB_JS"
	run -0 "$EBPROF" report --lines -f folded saved.json
	assert_matches "$output" 'fib hot\.js:5[^;]*hot\.js:6'
}

@test "node without a map has the same names, and gets no hint to write one" {
	require_command node
	record_runtime node "$WORKLOADS/hot.js"
	assert_recursion '^node;_start;' "$FIB_JS"
	refute_matches "$(<record.log)" '--perf-basic-prof'
}
