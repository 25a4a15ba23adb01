#!/usr/bin/env bats
# The BPF programs stay well within the verifier's limits, so that the next runtime still fits on every kernel.
# guest/doctor asks the same of 6.1.
# kernels: 5.10 arm64-5.10
# more kernels in test-all: 6.12 arm64 arm64-16k
# vm: --steady --filter instructions

load ../lib/helpers
load ../lib/verifier

@test "with every runtime, no program takes a quarter of the verifier's instructions" {
	require_root
	run -0 "$EBPROF" doctor
	assert_everything_loads "$output"
}

@test "calls nest at most 6 of 8 frames deep, and take at most 416 of 512 bytes of stack" {
	local depth bytes chain
	read -r depth bytes chain < <("$ROOT/tests/lib/bpf_limits.py" "$ROOT/${BUILD:-build}/bpf/ebprof.bpf.o")
	show "$depth frames, $bytes bytes"
	assert_between "$depth" 3 6 "the depth of $chain"
	assert_between "$bytes" 96 416 "the stack"
}

@test "no loop has the form that kernels before 6.7 refuse as a back-edge" {
	run -0 "$ROOT/tests/lib/bpf_limits.py" "$ROOT/${BUILD:-build}/bpf/ebprof.bpf.o"
	((${#lines[@]} == 1)) || fail "unroll the loop, or make it a WALK_LOOP, in:" "${lines[@]:1}"
}
