#!/usr/bin/env bats
# Firefox JSON, pprof and folded stacks, each read by the program that it is meant for.

load ../lib/helpers

SAVED=$ROOT/tests/fixtures/saved-v1.json
WALL=$ROOT/tests/fixtures/saved-v1-wall.json
FLAMEGRAPH=/usr/share/perl5/Devel/NYTProf/flamegraph.pl

# The self weight of each function of the first thread, as Mozilla's loader counts it.
mozilla_self() {
	mozilla thread functions --thread t-0 --json |
		jq -r '[.functions[] | select(.selfSamples > 0) | "\(.name)=\(.selfSamples)"] | sort | join(" ")'
}

pprof() {
	go tool pprof -symbolize=none "$@"
}

# pprof_label KEY FILE: the milliseconds under each value of that label. Go's versions word the rest differently.
pprof_label() {
	pprof -tags "$2" | awk -v key="$1:" '$2 == "Total" { wanted = $1 == key; next }
		wanted && NF { print $NF "=" $1 + 0 }' | sort | paste -sd ' '
}

@test "Mozilla's loader counts the same samples, with or without times, and names the tracks" {
	require_command "$NODE_BIN/profiler-cli"
	"$EBPROF" report "$SAVED" -o out.json.gz
	mozilla_load out.json.gz
	assert_equal "$(mozilla_self)" '<b>"x"&y=1 add=5 handle=1 vfs_read=1'
	assert_matches "$(mozilla profile info --all)" 'p-0: shop \(prod/cart-7/web\) \[pid 100\].*worker \[tid 101\]'
	assert_matches "$(mozilla thread samples-top-down --thread t-0)" 'shop!add \(inl\)'
}

@test "Mozilla's loader weighs waits in milliseconds, and gives them no CPU time" {
	require_command "$NODE_BIN/profiler-cli"
	"$EBPROF" report "$WALL" -o out.json.gz
	mozilla_load out.json.gz
	assert_equal "$(mozilla_self)" '<b>"x"&y=10 [io]=250.0005 add=50 handle=10 vfs_read=10'
	assert_matches "$(mozilla profile info --all)" 'python3 \[tid 200\] - 20.000ms'
}

@test "Mozilla's loader takes an empty profile, and one pid on two hosts" {
	require_command "$NODE_BIN/profiler-cli"
	"$EBPROF" report /dev/null -o empty.json
	mozilla_load empty.json
	assert_matches "$(mozilla profile info --all)" 'no samples'
	jq '.meta.ebprof.processes[].host = "beta"' "$SAVED" | "$EBPROF" report "$SAVED" - -o both.json
	mozilla_load both.json
	assert_matches "$(mozilla profile info --all)" '6 threads across 4 processes.*python3 on beta'
}

@test "every Firefox table has columns of its length, and a library has its ids" {
	"$EBPROF" report "$WALL" -o out.json
	jq -e '[.shared[], .threads[].samples, .threads[].markers | objects | .length as $rows
		| .[] | arrays | length == $rows] | length > 40 and all' out.json
	assert_equal "$(jq -r '.libs[0] | "\(.codeId) \(.breakpadId)"' out.json)" \
		'00112233445566778899aabbccddeeff01234567 33221100554477668899AABBCCDDEEFF0'
}

@test "go tool pprof reads values, labels, inlined lines and build ids" {
	require_command go
	"$EBPROF" report "$SAVED" -o cpu.pb.gz
	run -0 pprof -top -lines cpu.pb.gz
	assert_matches "$output" 'Type: cpu.*of 120ms total.* 60ms +50.00% +add /src/sum.h:5 \(inline\).*<b>"x"&y'
	assert_equal "$(pprof_label container cpu.pb.gz)" 'web=100'
	assert_equal "$(pprof_label thread cpu.pb.gz)" 'python3=20 shop=80 worker=20'
	assert_matches "$(pprof -raw cpu.pb.gz)" '/usr/bin/shop 00112233445566778899aabbccddeeff01234567'
	"$EBPROF" report "$WALL" -o wall.pprof
	assert_matches "$(pprof -top -tagfocus state=io wall.pprof)" 'Type: wall.* 250ms .*\[io\]'
	"$EBPROF" report /dev/null -o empty.pb.gz
	assert_matches "$(pprof -raw empty.pb.gz)" 'samples/count'
}

@test "pprof as Go writes it reads back the same" {
	require_command go
	"$EBPROF" report "$SAVED" --lines -o ours.pb.gz -o ours.folded
	pprof -proto ours.pb.gz >theirs.pb.gz
	"$EBPROF" report theirs.pb.gz --lines -f folded | cmp - ours.folded
}

awkward_stacks() {
	printf '%s\n' 'main;<b>"x"&y 3' 'main;worker 2 4' $'main;tab\there 5' | "$EBPROF" report -o out.folded
}

@test "flamegraph.pl reads every line, awkward names too" {
	[[ -f $FLAMEGRAPH ]] || skip "flamegraph.pl is not installed"
	awkward_stacks
	run -0 perl "$FLAMEGRAPH" out.folded
	refute_matches "$output" 'Ignored'
	assert_matches "$output" 'all \(12 samples'
	assert_matches "$output" 'worker_2 \(4 samples'
}

@test "speedscope reads every line, awkward names too" {
	require_command node chromium "$NODE_BIN/speedscope"
	awkward_stacks
	CHROMIUM=$(command -v chromium) run -0 node "$ROOT/tests/lib/speedscope.mjs" out.folded
	assert_equal "$output" $'tab\\x09here 5 5\nworker_2 4 4\n<b>"x"&y 3 3\nmain 12 0'
}
