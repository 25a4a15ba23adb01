#!/usr/bin/env bats
# Mappings that are not what they seem: code that was copied out of its file.

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_root
	compile_workload copied_text
}

# check_attached PROGRAM WAY
check_attached() {
	start_background "$1" "$2" 100000
	await_cpu "$PID" 50
	start_recording -U -p "$PID" -F 999
	await_cpu "$PID" 150
	finish_recording INT
	kill "$PID"
	assert_share out.folded "^copied_text;$ENTRY;outer" 100 100
	assert_stack out.folded ';outer;inner$'
}

@test "a running program that has copied its code to other memory keeps its stacks and names" {
	for way in anonymous file half whole; do
		check_attached "$BIN/copied_text" $way
	done
}

@test "the same if the copy is made during the recording" {
	for way in anonymous remapped; do
		record -U -- "$BIN/copied_text" $way 300
		assert_count_at_least "$(folded_total out.folded "^copied_text;$ENTRY;outer;inner")" 200 "the samples in inner"
		assert_share out.folded '\[jit\]' 0 0
	done
}
