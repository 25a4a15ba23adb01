#!/usr/bin/env bats
# --table-memory on the real kernel. tests/pipeline/tables_test.c has the cases for eviction and retries.

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_root
	compile_workload large_table
}

# Every stack that reaches `work` is whole.
assert_whole_work() {
	assert_at_least "$(folded_total out.folded ';burn(;|$)')" 100 "the samples in burn"
	assert_equal "$(folded_total out.folded "^large_table;$ENTRY;work;burn(;|\$)")" "$(folded_total out.folded ';burn(;|$)')"
}

@test "a table that does not fit in --table-memory is refused with a hint, and its stacks stay whole" {
	record -F 199 --table-memory 2M -- "$BIN/large_table" 2000
	assert_whole_work
	assert_equal "$(account .tables_refused)" 1
	assert_at_least "$(account .finished_in_user)" "$(folded_total out.folded ';burn(;|$)')" "the copied stacks"
	assert_matches "$(<record.log)" 'some unwind tables did not fit; raise --table-memory'

	record -F 199 --table-memory 8M -- "$BIN/large_table" 2000
	assert_whole_work
	assert_equal "$(account .tables_refused)" 0
	assert_at_least "$(account .unwound_in_kernel)" 100 "the stacks walked in the kernel"
	refute_matches "$(<record.log)" 'table-memory'
}
