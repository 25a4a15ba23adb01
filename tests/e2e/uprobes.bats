#!/usr/bin/env bats
# A target on which another tool has uprobes.

load ../lib/helpers
load ../lib/recording
load ../lib/uprobes

setup_file() {
	require_root
	compile_workload probed
}

@test "stacks are whole and right below return probes, in the trampoline, and in a stepped instruction" {
	check_probed_stacks
}
