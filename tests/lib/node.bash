# shellcheck shell=bash
# What the suites about Node share. Load it after recording.

# The frames of tests/workloads/calls.js above each of its modes.
ABOVE_MODE=';node::Start;.*;Module\._compile [^;]*;\(anonymous\);main;repeat'

# await_warm_node: for the one at PID, whose errors are in node.log.
await_warm_node() {
	wait_until test -e ready -o ! -e "/proc/$PID/exe"
	[[ -e ready ]] || fail "Node has ended: $(<node.log)"
	rm ready
}

# Writes out.folded from saved.json, with the workload's functions under their bare names.
simplify() {
	"$EBPROF" report -f folded "$@" saved.json | sed -E 's/ calls\.js:[0-9]+//g; s/_\[[ij]\]//g' >out.folded
}

# record_node HERTZ MILLISECONDS [FLAG...]: records PID for that much of its CPU time, and ends it.
record_node() {
	"$EBPROF" -U -p "$PID" -F "$1" -o saved.json --stats stats.json "${@:3}" \
		-- "$WORKLOADS/await-cpu.sh" "$PID" "$2" 2>record.log || fail "$(<record.log)"
	kill -KILL "$PID"
	simplify
}

# In the mode `calls`, three functions call each other in turn, so a skipped or repeated caller shows.
assert_short_calls() {
	assert_share out.folded "$ABOVE_MODE;calls;first;second;third;first;" 80 100 ';repeat;calls'
	refute_stack out.folded ';(first;(first|third)|second;(first|second)|third;(second|third)|calls;(second|third))(;|$)'
}

# In the mode `split`. It leaves out.folded with lines.
assert_split_lines() {
	simplify --lines
	assert_share out.folded ';work \(calls.js:14\);sixty \(calls.js:10\);burn' 99 100 ';sixty[^;]*;burn'
	assert_share out.folded ';work \(calls.js:15\);thirty \(calls.js:11\);burn' 99 100 ';thirty[^;]*;burn'
	assert_share out.folded ';work \(calls.js:16\);ten \(calls.js:12\);burn' 99 100 ';ten[^;]*;burn'
}
