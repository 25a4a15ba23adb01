#!/usr/bin/env bats
# Debian's stripped builds of Node on the oldest kernel and on arm64, each with its own root and pid namespace.
# kernels: 5.10 arm64
# vm: --steady --memory 2048 --timeout 1500 --root bookworm/nodejs --root trixie/nodejs
# bats file_tags=test-all

load ../lib/helpers
load ../lib/recording
load ../lib/generated_code
load ../lib/node
load ../lib/roots

setup_file() {
	require_guest
}

# check_tier RELEASE FLAG...
check_tier() {
	cp "$WORKLOADS/calls.js" .
	start_in_root "$(debian_root "$1/nodejs")" /usr/bin/node "${@:2}" calls.js split,calls 2>node.log
	await_warm_node
	await_cpu "$PID" 500
	record_in_guest -F 999 -o saved.json
	simplify
	assert_share out.folded '\[(incomplete|jit|javascript)\]' 0 3 ';(repeat|burn|first)'
	assert_at_least "$(folded_total out.folded ';burn')" 300 "the samples in burn"
	assert_share out.folded "$ABOVE_MODE;split;work;(sixty|thirty|ten);burn" 97 100 ';burn'
	assert_short_calls
	assert_split_lines
}

@test "Node 18: optimised" { check_tier bookworm; }
@test "Node 18: interpreted" { check_tier bookworm --jitless; }
@test "Node 20: optimised" { check_tier trixie; }
@test "Node 20: baseline" { check_tier trixie --always-sparkplug --no-opt; }
