#!/usr/bin/env bats
# A target on which another tool has uprobes. The trampoline differs between kernels.
# kernels: 5.10 6.1 6.12 arm64
# bats file_tags=test-all

load ../lib/helpers
load ../lib/recording
load ../lib/uprobes

setup_file() {
	require_guest
	compile_workload probed
}

@test "stacks are whole and right below return probes, in the trampoline, and in a stepped instruction" {
	check_probed_stacks
}
