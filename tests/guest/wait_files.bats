#!/usr/bin/env bats
# The files and peers of waits on other kernels, whose system calls keep different things on their stacks.
# kernels: 5.10 6.1 6.12 arm64 arm64-5.10
# bats file_tags=test-all

load ../lib/helpers
load ../lib/recording
load ../lib/wait_files

@test "waits have the names of their files, and never that of a reused descriptor" {
	require_guest
	compile_workload wait_files
	ip link set lo up
	record_wait_files
	assert_files_of_sleepers
	assert_files_of_short_waits
	assert_no_name_from_a_reused_descriptor
}
