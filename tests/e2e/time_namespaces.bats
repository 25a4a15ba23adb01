#!/usr/bin/env bats
# Recording where the monotonic clock is not the host's, as in a container that was restored from a checkpoint.

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_root
	[[ -e /proc/self/ns/time ]] || skip "this kernel has no time namespaces"
	compile_workload split
}

# shifted SECONDS COMMAND...
shifted() {
	unshare --time --monotonic "$1" --boottime "$1" --fork "${@:2}"
}

# Every sample must be named, and must lie in the window in which it was taken.
check_windows() {
	local started=$1
	"$EBPROF" report -o out.folded w*.json
	assert_count_at_least "$(folded_total out.folded ';main;work;')" 200
	assert_whole
	jq -se --argjson started "$started" --argjson ended "$(date +%s%3N)" '
		length > 1 and all(.meta.startTime | . >= $started and . <= $ended)' w*.json
	jq -se '[.[] | select(any(.threads[]; .samples.length > 0))] | length > 1' w*.json
}

@test "ebprof's clock is behind the host's, or ahead of it" {
	for seconds in -5 86400; do
		rm -f w*.json
		started=$(date +%s%3N)
		shifted "$seconds" timeout 60 "$EBPROF" --every 100ms -o 'w%n.json' -- "$BIN/split" 400
		check_windows "$started"
	done
}

@test "the target's clock is not ebprof's" {
	started=$(date +%s%3N)
	shifted 1000 timeout 60 "$EBPROF" --every 100ms -o 'w%n.json' -- \
		unshare --time --monotonic -5 --boottime -5 --fork "$BIN/split" 400
	check_windows "$started"
}
