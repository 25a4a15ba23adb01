#!/usr/bin/env bats
# The BPF programs stay well within the verifier's limits, so that the next runtime still fits on every kernel.
# kernels: 5.10 6.1 6.12 arm64
# vm: --filter instructions

load ../lib/helpers

@test "with every runtime, no program takes a quarter of the verifier's instructions" {
	require_root
	run -0 "$EBPROF" doctor
	[[ $output =~ BPF\ [^\(]*\(([0-9]+)\ of\ 1000000\  ]] || fail "no figure in: $output"
	show "${BASH_REMATCH[1]} instructions"
	assert_between "${BASH_REMATCH[1]}" 1000 250000 "the instructions that the verifier followed"
	assert_matches "$output" 'ok +BPF +every program and runtime loads'
}

@test "calls nest at most 6 of 8 frames deep, and take at most 416 of 512 bytes of stack" {
	local depth bytes chain
	read -r depth bytes chain < <("$ROOT/tests/lib/bpf_limits.py" "$ROOT/${BUILD:-build}/bpf/ebprof.bpf.o")
	show "$depth frames, $bytes bytes"
	assert_between "$depth" 3 6 "the depth of $chain"
	assert_between "$bytes" 96 416 "the stack"
}
