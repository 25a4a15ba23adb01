#!/usr/bin/env bats
# Other tools' files, each made by the real tool at test time. tests/unit/imported_test.c has the odd and broken ones.

load ../lib/helpers

setup_file() {
	compile_workload --as split-fp split -g -fno-omit-frame-pointer
	compile_workload inlined_loop -g -fno-omit-frame-pointer
}

# self_counts FILE [OPTION...]: "FUNCTION WEIGHT" for each leaf, sorted.
self_counts() {
	"$EBPROF" report "$@" -f folded |
		awk '{ weight = $NF; sub(/ [^ ]*$/, ""); sub(/.*;/, ""); sub(/_\[[kij]\]$/, ""); sums[$0] += weight }
			END { for (name in sums) print name, sums[name] }' | sort
}

total_of() {
	"$EBPROF" report "$@" -f folded | awk '{ sum += $NF } END { print sum }'
}

# The same from perf report. It lists frames without names by address, so both sides call them "unnamed".
perf_counts() {
	perf report -i "$1" --stdio --no-children --no-inline -g none -F sample,sym -t '|' -q |
		awk -F '|' 'NF == 2 { sub(/^ *\[.\] /, "", $2); sub(/ *$/, "", $2); print $2, $1 + 0 }' | sum_unnamed
}

sum_unnamed() {
	awk '{ sums[$1 ~ /^(0x|\[|0000)/ ? "unnamed" : $1] += $NF } END { for (name in sums) print name, sums[name] }' | sort
}

record_with_perf() {
	require_root
	require_command perf
	perf record -q -N -F 999 "$@" -- "$BIN/split-fp" 150 2 >/dev/null
}

@test "node's .cpuprofile gives its own counts" {
	require_command node
	node --cpu-prof --cpu-prof-name=a.cpuprofile "$ROOT/tests/workloads/hot.js"
	assert_equal "$(total_of a.cpuprofile)" "$(jq '.samples | length' a.cpuprofile)"
	assert_equal "$(self_counts a.cpuprofile | grep '^fib ')" "fib hot.js:5 $(jq '
		[.nodes[] | select(.callFrame.functionName == "fib").id] as $ids | [.samples[] | select(IN($ids[]))] | length' a.cpuprofile)"
}

@test "stacks survive a trip through speedscope's own format" {
	require_command node chromium "$NODE_BIN/speedscope"
	printf '%s\n' 'main 1' 'main;parse 3' 'main;parse;read 12' >in.folded
	CHROMIUM=$(command -v chromium) node "$ROOT/tests/lib/speedscope.mjs" in.folded out.json >/dev/null
	"$EBPROF" report out.json -f folded | cmp - in.folded
}

@test "Firefox's columns of flags mean the same to ebprof as to Mozilla's loader" {
	require_command "$NODE_BIN/profiler-cli"
	"$EBPROF" report "$ROOT/tests/fixtures/saved-v1.json" -o own.json
	jq 'del(.meta.ebprof)' own.json >old.json
	jq -f "$ROOT/tests/lib/firefox-75.jq" old.json >new.json
	mozilla_load new.json
	assert_matches "$(mozilla thread samples-top-down --thread t-0)" 'shop!add \(inl\)'
	"$EBPROF" report old.json -o old.pb.gz
	"$EBPROF" report new.json -o new.pb.gz
	cmp old.pb.gz new.pb.gz
}

@test "what a reader leaves out is a warning, in a report and in a diff" {
	printf 'Lost 3 events\n@[\n    main+1\n]: 4\n@[\n    cut+1\n' >a.txt
	assert_equal "$("$EBPROF" report a.txt -f folded 2>warnings)" 'main 4'
	assert_matches "$(<warnings)" 'warning: a.txt: stacks that are cut short.*: 1.*a.txt: left out line 1: Lost 3 events'
	run -0 "$EBPROF" diff a.txt a.txt
	assert_matches "$output" 'warning: a.txt: stacks that are cut short'
}

# bats test_tags=test-all
@test "perf script gives the counts of perf report, with any fields" {
	local data fields
	record_with_perf -e cpu-clock -g -o stacks.data
	record_with_perf -e cpu-clock -o flat.data
	for data in stacks.data flat.data; do
		perf_counts $data >expected
		assert_matches "$(<expected)" burn
		for fields in +pid +misc -period comm,tid,ip,sym,dso comm,tid,period,event,ip,sym ip,sym; do
			perf script -i $data --no-inline -F $fields >script.txt
			assert_equal "$(self_counts script.txt 2>warnings | sum_unnamed)" "$(<expected)"
			assert_equal "$(<warnings)" ''
		done
	done
	perf script -i stacks.data --header --show-task-events --show-mmap-events --ns >script.txt
	assert_matches "$("$EBPROF" report script.txt -f folded)" 'worker-1;.*;sixty;burn'
	run -1 "$EBPROF" report stacks.data
	assert_matches "$output" 'perf.data file.*perf script -i FILE'
}

# bats test_tags=test-all
@test "of perf's several events, CPU time is the weight and the others keep their periods" {
	record_with_perf -e page-faults,cpu-clock -g -o perf.data
	perf script >script.txt
	assert_equal "$(total_of script.txt)" "$(grep -c ' cpu-clock:' script.txt)"
	assert_equal "$(total_of script.txt --value page-faults)" "$(perf report --stdio -g none |
		awk '/^# Samples:/ { wanted = /page-faults/ } wanted && /^# Event count/ { print $NF }')"
}

# bats test_tags=test-all
@test "perf's inlined frames and source lines are kept" {
	require_root
	require_command perf
	perf record -q -N -F 299 -e cpu-clock:u --call-graph dwarf -- "$BIN/inlined_loop"
	assert_matches "$(perf script | "$EBPROF" report -f folded)" ';main;outer;inner_\[i\] '
	assert_matches "$(perf script -F +srcline | "$EBPROF" report --lines -f folded)" \
		';outer \(inlined_loop.c:17\);inner \(inlined_loop.c:1[12]\)_\[i\] '
}

# bats test_tags=test-all
@test "bpftrace's maps give each call's stack" {
	require_root
	require_command bpftrace
	bpftrace -c "$BIN/inlined_loop" -e "uprobe:$BIN/inlined_loop:outer /pid == cpid/ {
		@[kstack, ustack, comm] = count(); @twice[ustack(perf)] = sum(2); }" >out.txt 2>&1
	assert_equal "$(total_of out.txt)" 50
	assert_matches "$("$EBPROF" report out.txt -f folded)" '^inlined_loop;'
	assert_equal "$(total_of out.txt --value @twice)" 100
}

# bats test_tags=test-all
@test "bcc's offcputime gives microseconds, and the kernel's frames are marked" {
	require_root
	require_command offcputime
	start_background bash -c 'while :; do sleep 0.05; done'
	offcputime -p "$PID" 1 >out.txt
	assert_equal "$(total_of out.txt)" "$(awk '/^ +[0-9]+$/ { sum += $1 } END { print sum }' out.txt)"
	assert_matches "$("$EBPROF" report out.txt -f folded)" 'bash;.*do_wait_\[k\];schedule_\[k\]'
	assert_matches "$("$EBPROF" report out.txt)" 's of off-cpu'
}

# bats test_tags=test-all
@test "the ways out of callgrind's and pprof's legacy formats work" {
	require_command valgrind go node chromium "$NODE_BIN/speedscope"
	valgrind -q --tool=callgrind --callgrind-out-file=callgrind.out.1 "$BIN/inlined_loop" 1
	run -1 "$EBPROF" report callgrind.out.1
	assert_matches "$output" "callgrind's output.*speedscope"
	CHROMIUM=$(command -v chromium) node "$ROOT/tests/lib/speedscope.mjs" callgrind.out.1 out.json >/dev/null
	assert_matches "$("$EBPROF" report out.json -f folded)" ';main;outer'

	printf 'heap profile: 1: 64 [1: 64] @ heapprofile\n1: 64 [1: 64] @ 0x1000 0x2000\n' >heap.txt
	run -1 "$EBPROF" report heap.txt
	assert_matches "$output" 'legacy format.*go tool pprof -proto'
	go tool pprof -proto "$BIN/inlined_loop" heap.txt >out.pb.gz
	assert_equal "$(total_of out.pb.gz)" 64
}
