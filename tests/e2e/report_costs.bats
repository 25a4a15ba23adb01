#!/usr/bin/env bats
# The memory that reports take, on profiles that are large in one way.

load ../lib/helpers

setup() {
	enter_test_directory
}

generate() {
	python3 "$BATS_TEST_DIRNAME/../lib/large_profiles.py" "$@"
}

# within MEGABYTES STATUS ARGUMENT...: runs ebprof, and checks its exit status and its peak memory.
within() {
	local peak
	run "-$2" command time -o peak -f %M "$EBPROF" "${@:3}"
	peak=$(($(tail -1 peak) / 1024))
	((peak <= $1)) || {
		echo "ebprof ${*:3} took $peak MB, and may take $1"
		return 1
	}
}

# The whole call tree of each has 8 million nodes or more, which would take 500 MB.
@test "deep stacks take little memory, inverted or shared by many programs" {
	for shape in every-depth programs waits; do
		generate "$shape" 4000 >in.json
		for format in summary tree dot; do
			within 40 0 report in.json --invert --group-by process,module -f "$format" -o /dev/null
		done
		within 40 0 diff in.json in.json
		within 60 0 report in.json --invert -f svg -o /dev/null
	done
	generate programs 4000 >in.json
	within 120 0 report in.json -o page.html
	grep -q 'more frames, left out' page.html
	generate every-depth 2000 >in.json
	within 20 0 report in.json --invert -o /dev/null
	within 60 0 diff in.json in.json --invert -f svg -o /dev/null
}

@test "a diff of many runs that share no function takes little memory" {
	awk 'BEGIN { for (run = 0; run < 600; run++) { name = run ".folded"
		for (i = 0; i < 50; i++) print "f" run "_" i, 1 >name; close(name) } }'
	within 80 0 diff {0..299}.folded --vs {300..599}.folded
}

@test "a small file that expands to a huge profile is refused, in any format" {
	for shape in pprof-strings pprof-lines pprof-stacks folded-stacks json-rows json-arrays; do
		generate "$shape" 1500 >in.gz
		within 160 1 report in.gz
		assert_matches "$output" 'limit of 256 times its size'
	done
}
