#!/usr/bin/env bats
# Programs with known call graphs, recorded amid every kind of churn: see tests/chaos/run.

load ../lib/helpers

@test "the checker passes right stacks, and catches planted wrong ones" {
	python3 -B "$ROOT/tests/chaos/check_test.py"
}

@test "amid churn, no stack has an edge that its program lacks, or a name from another program" {
	require_root
	require_arch x86_64
	require_mount_namespace
	"$ROOT/tests/chaos/run" --seed 1
}

# bats test_tags=test-all
@test "the same with the perf backend" {
	require_root
	require_arch x86_64
	require_mount_namespace
	"$ROOT/tests/chaos/run" --seed 1 --mode perf --seconds 10
}
