#!/usr/bin/env bats
# The order of a waker's frames, in each output.

load ../lib/helpers

@test "a waker's inlined calls run from its leaf to its root, and the summary names the innermost" {
	require_root
	compile_workload handover -g
	run -0 "$EBPROF" --wakers -o out.folded -o out.txt -o out.json.gz -o out.pb.gz -- "$BIN/handover" 40
	assert_matches "$(<out.txt)" 'woken by handover in inner'
	assert_share out.folded ';inner_\[i\];middle_\[i\];wake_often;' 100 100 'woken by.*inner'

	"$EBPROF" report -o json.folded out.json.gz
	assert_share json.folded ';inner_\[i\];middle_\[i\];wake_often;' 100 100 'woken by.*inner'
	# pprof cannot mark a call as inlined into the frame that follows it.
	"$EBPROF" report -o pprof.folded out.pb.gz
	assert_share pprof.folded ';inner[^;]*;middle[^;]*;wake_often;' 100 100 'woken by.*inner'
}
