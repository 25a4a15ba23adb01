#!/usr/bin/env bats
# The main job, on every kernel and architecture: whole, named stacks from programs without frame pointers.
# kernels: 5.10 arm64-16k
# more kernels in test-all: 6.1 6.12 arm64 arm64-5.10
# vm: --steady

load ../lib/helpers
load ../lib/recording

# Scripts read these keys of --stats, so none may go.
RELEASED_STATS='samples lost lost_by_cause.ring_full lost_by_cause.backlog lost_by_cause.too_many_threads
	incomplete.copy_dropped incomplete.no_unwind_info incomplete.unsupported_rule incomplete.register_lost
	incomplete.stack_unreadable incomplete.bad_frame incomplete.too_deep incomplete.32_bit incomplete.frame_pointers_only
	incomplete.in_jump incomplete.no_mapping incomplete.file_unreadable incomplete.mapping_replaced incomplete.copy_too_short
	incomplete.wait_not_captured incomplete.no_frame_pointer incomplete.runtime_frame complete without_user_stack
	unwound_in_kernel finished_in_user after_first_second.samples after_first_second.unwound_in_kernel
	after_first_second.finished_in_user frames named_frames throttles event_losses tables_built tables_refused
	duration_seconds sampled_cpu_seconds target_cpu_seconds cpu_seconds peak_rss_bytes bpf_bytes hint'

setup_file() {
	require_root
	compile_workload split
	compile_workload mixed
	compile_workload lifecycle
}

@test "a 60/30/10 split comes out as that, with exact stacks and a sample for each period of CPU time" {
	record -F "$FINE_HZ" -- "$BIN/split" 2000
	assert_share out.folded "^split;$ENTRY;work;(sixty|thirty|ten);burn(;|\$)" 99 100
	assert_split "split;$ENTRY"
	assert_equal "$(folded_total out.folded)" "$(account .samples)"
	assert_equal "$(account .lost)" 0
	assert_count_near "$(account .samples)" $((2 * FINE_HZ)) 3 "the number of samples"
	assert_at_least "$(account .unwound_in_kernel)" 100 "the stacks walked in the kernel"
	assert_equal "$(jq -r --arg keys "$RELEASED_STATS" '($keys | [scan("[a-z0-9_.]+")]) - [paths | join(".")] | join(" ")' stats.json)" ""
}

@test "stacks pass through qsort to its callback, and from main down into vfs_read" {
	record -F 499 -- "$BIN/mixed" 1000 1000
	assert_whole
	assert_share out.folded "^mixed;$ENTRY;(sort_numbers|read_zeros)" 98 100
	assert_share out.folded "^mixed;$ENTRY;sort_numbers;qsort(_r)?;(.*;)?compare_numbers" 100 100 compare_numbers
	assert_share out.folded compare_numbers 50 100 sort_numbers
	assert_reads_come_from_main
	assert_share out.folded vfs_read 80 100 read_zeros
}

@test "the perf backend gives the same stacks" {
	record --backend perf -F 499 -- "$BIN/mixed" 300 300
	assert_whole
	assert_share out.folded "^mixed;$ENTRY;sort_numbers;qsort(_r)?;(.*;)?compare_numbers" 100 100 compare_numbers
	assert_reads_come_from_main
}

@test "each sample has the names of its moment, across a rename, a fork, a thread and an exec" {
	record -F "$FINE_HZ" --group-by process,thread -- "$BIN/lifecycle" 400 "$BIN/split" 400
	assert_whole
	assert_points "^lifecycle;lifecycle;$ENTRY;before_rename;burn" 20
	assert_points "^renamed;renamed;$ENTRY;after_rename;burn" 20
	assert_points "^renamed;renamed;$ENTRY;in_forked_child;burn" 20
	assert_points "^renamed;helper;[^;]+;[^;]+;run_thread;in_named_thread;burn" 20
	assert_points "^split;split;$ENTRY;work;" 20
}
