#!/usr/bin/env bats
# The files and peers that the summary names for waits. One recording serves all cases.

load ../lib/helpers
load ../lib/recording
load ../lib/wait_files

setup_file() {
	require_root
	compile_workload wait_files
	cd "$BATS_FILE_TMPDIR" || return
	record_wait_files
}

teardown_file() {
	stop_background
}

setup() {
	cd "$BATS_FILE_TMPDIR" || return
}

@test "threads that were already asleep have their files and peers" {
	assert_files_of_sleepers
}

@test "short waits have them too, but a poll of two descriptors has none" {
	assert_files_of_short_waits
}

@test "a descriptor that was closed and reused gives no wrong name" {
	assert_no_name_from_a_reused_descriptor
}

@test "folded stacks and pprof have no names of files" {
	assert_stack out.folded ';reads_fifo;'
	refute_stack out.folded 'jobs\.fifo'
	gzip -dc files.pb.gz >files.pb
	grep -qa reads_fifo files.pb
	[[ $(grep -ca -e jobs.fifo -e ebprof.wait files.pb) == 0 ]]
}
