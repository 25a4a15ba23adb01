#!/usr/bin/env bats
# The accuracy table of the manual, on the distribution's own programs.
# bats file_tags=test-all

load ../lib/helpers

@test "on every workload of the table, at least 99% of the stacks reach their root, and 97% with the perf backend" {
	local row result='^\| ([a-z0-9]+) \| ([0-9.]+)% of ([0-9,]+) \| ([0-9.]+)% of ([0-9,]+) \|'
	require_root
	run -0 --separate-stderr "$ROOT/tools/accuracy" --seconds 3
	show "$output"
	assert_at_least ${#lines[@]} 9 "the number of rows"
	for row in "${lines[@]:2}"; do
		[[ $row =~ $result ]] || fail "no result in: $row"
		set -- "${BASH_REMATCH[@]:1}"
		assert_between "$2" 99 100 "the share of whole stacks for $1"
		assert_count_at_least "${3//,/}" 300 "the number of samples for $1"
		assert_between "$4" 97 100 "the share of whole stacks for $1, with the perf backend"
		assert_count_at_least "${5//,/}" 300 "the number of samples for $1, with the perf backend"
	done
}
