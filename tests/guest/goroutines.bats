#!/usr/bin/env bats
# Goroutines and pprof labels on arm64, and the BPF code for labels on the oldest kernel.
# kernels: arm64 5.10
# vm: --steady
# bats file_tags=test-all

load ../lib/helpers
load ../lib/recording
load ../lib/goroutines

setup_file() {
	require_guest
	compile_workload goroutines.go -ldflags=-s
}

@test "parked goroutines have the frames of runtime.Stack" {
	start_goroutines park
	record_tasks -d 2
	assert_all_parked
}

@test "a goroutine that was preempted in a function without a frame keeps its caller" {
	start_goroutines busy
	record_tasks -d 2
	assert_busy
}

@test "no stack has a false edge while stacks grow, shrink and end" {
	start_goroutines churn
	record_tasks -d 2
	assert_no_false_edge
}

@test "samples have the pprof labels of their goroutine" {
	start_goroutines labels
	record_labels -F 499
	assert_labels out.json
}
