#!/usr/bin/env bats
# ebprof's own memory and its share of the CPU. tests/pipeline/memory_test.c has the order in which detail goes.

load ../lib/helpers
load ../lib/recording
load ../lib/memory

setup_file() {
	require_root
	compile_workload wander -g
}

teardown() {
	stop_background
	remove_memory_cgroup
}

@test "in a small cgroup, a window that outgrows the limit is truncated, counts every sample, and is written" {
	make_memory_cgroup 48
	start_background "$BIN/wander" 600000
	# Without a limit this takes about 300 MB.
	run -0 in_memory_cgroup "$EBPROF" -p "$PID" -F 2999 --stats stats.json \
		-o out.folded -o out.json.gz -o out.pb.gz -o out.html -o out.txt -- "$WORKLOADS/await-cpu.sh" "$PID" 2000
	assert_matches "$output" 'to stay within 4[0-8] MB of memory, ebprof dropped .*--max-memory'
	assert_equal "$(account '.shed | index("stacks") != null')" true
	assert_equal "$(folded_total out.folded)" "$(account .samples)"
	assert_equal "$(folded_total out.folded ';\[truncated\]$')" "$(account .truncated_stacks)"
	assert_share out.folded ';main;step;' 90 100
	refute_stack out.folded ';(left|right);(left|right)|;step;step'
	assert_matches "$("$EBPROF" report -f summary out.json.gz)" 'to stay within'
}

# record_padded SECTION: a program whose own part of that section comes after 60 MB, which compress to little.
record_padded() {
	printf '.section %s\n.fill 60000000\n.section .note.GNU-stack\n' "$1" >padding.s
	gcc -O2 -g -gz=zlib padding.s "$WORKLOADS/wander.c" -o padded
	run -0 "$EBPROF" --max-memory 56M -F 199 -o out.folded --stats stats.json -- ./padded 300
}

@test "of a compressed line table, only the sampled units' parts stay in memory" {
	record_padded .debug_line
	assert_equal "$(account '.shed | index("inlines")')" null
	assert_between "$(account .peak_rss_bytes)" 1 $((56 << 20))
}

@test "compressed DWARF that does not fit costs the inlined calls, and no name" {
	record_padded .debug_abbrev
	assert_equal "$(account '.shed | index("inlines") != null')" true
	assert_equal "$(account .max_memory_bytes)" $((56 << 20))
	assert_between "$(account .peak_rss_bytes)" 1 $((56 << 20))
	assert_stack out.folded ';main;step;(left|right);step'
	refute_stack out.folded 'choose'

	run -0 "$EBPROF" --max-memory 500M -F 199 -o out.folded --stats stats.json -- ./padded 300
	assert_equal "$(account '.shed | length')" 0
	refute_matches "$output" 'memory'
	assert_stack out.folded ';main;step;choose_\[i\];'
}

@test "a symbol table that does not fit still names the sampled functions" {
	printf '.macro function\n.type f\\@,@function\nf\\@: ret\n.size f\\@,1\n.endm\n.rept 400000\nfunction\n.endr\n' >many.s
	gcc -O2 -Wa,--noexecstack many.s "$WORKLOADS/wander.c" -o many

	# The table would take 13 MB.
	record --max-memory 32M -F 99 -- ./many 300
	assert_between "$(account .peak_rss_bytes)" 1 $((32 << 20))
	assert_equal "$(account '.shed | index("names")')" null
	assert_stack out.folded ';main;step;(left|right);step'
	refute_stack out.folded '\[many\+'
}

@test "a perf map that does not fit costs the names of the generated code" {
	require_arch x86_64
	compile_workload large_perf_map
	make_memory_cgroup 48
	start_background "$BIN/large_perf_map" ready
	wait_until test -e ready
	run in_memory_cgroup "$EBPROF" -p "$PID" -o out.folded --stats stats.json -- "$WORKLOADS/await-cpu.sh" "$PID" 300
	rm "/tmp/perf-$PID.map"
	assert_equal "$status" 0
	assert_equal "$(account '.shed | index("names") != null')" true
	assert_stack out.folded '\[jit\]'
}

@test "a limit below what ebprof needs to start gets a warning and a profile, and an absurd one is refused" {
	run -0 "$EBPROF" --max-memory 8M -F 99 -o out.folded -- "$BIN/wander" 200
	assert_matches "$output" 'needs [0-9]+ MB before its first sample'
	assert_stack out.folded ';main;step;'
	run -2 "$EBPROF" --max-memory 64 -- true
	assert_matches "$output" 'the minimum is 8M'
}

@test "the threads that take samples outrank busy ones, unless the user chose a priority, and no command inherits that" {
	[[ $(nice) == 0 && $(nice -n -20 nice 2>&1) == -20 ]] || skip "the priority cannot be raised from 0 here"
	# shellcheck disable=SC2016
	local show='echo "$(nice)" $(grep -hE "[(]ebprof(-drain|-track)?[)]" /proc/$PPID/task/*/stat | cut -d " " -f 19 | sort -u) $(grep -h "[(]ebprof-names" /proc/$PPID/task/*/stat | cut -d " " -f 19)'

	run -0 --separate-stderr "$EBPROF" --repeat 2 -o out.folded -- sh -c "$show"
	assert_equal "$output" $'0 -20 0\n0 -20 0'
	run -0 --separate-stderr nice -n 5 "$EBPROF" -o out.folded -- sh -c "$show"
	assert_equal "$output" '5 5 5'
}
