# shellcheck shell=bash
# What the suites about Lua share. Load it after helpers, recording, roots and languages.

# The command, and the root that it runs in if any.
LUA=(lua5.4)
LUA_ROOT=

# start_lua CASE
start_lua() {
	stop_background
	rm -f ready expected
	cp "$WORKLOADS/calls.lua" .
	if [[ -n $LUA_ROOT ]]; then
		start_in_root "$LUA_ROOT" "${LUA[@]}" calls.lua "$1"
	else
		start_background "${LUA[@]}" calls.lua "$1"
	fi
	wait_until test -e ready
}

# use_debian RELEASE PACKAGE: in a container. The package has the name of its program.
use_debian() {
	require_mount_namespace
	LUA_ROOT=$(debian_root "$1/$2")
	LUA=("/usr/bin/$2")
}

# Also takes the places out of the names.
split_off_lua_frames() {
	sed -i -E 's/ [^;]*:[0-9]+_\[j\]/_[j]/g' out.folded
	split_off_language_frames
}

# record_lua HZ MILLISECONDS [ARG...]: of CPU time.
record_lua() {
	start_recording -p "$PID" -U -F "$1" -o out.json "${@:3}"
	await_cpu "$PID" "$2"
	finish_recording INT
	split_off_lua_frames
}

# assert_whole_lua FRAME: a process's first samples, which have [lua] for their Lua frames, are as many as the machine's
# load makes them.
assert_whole_lua() {
	assert_share out.folded '\[incomplete\]' 0 1 ";$1"
	assert_count "$(folded_share out.folded ";$1")" 50 100 "the share with Lua frames"
}

# assert_only PATTERN: every stack that reaches the script has these Lua frames.
assert_only() {
	assert_equal "$(grep -F ';calls.lua' language.folded | grep -vE "^[^;]*;($1) [0-9]+\$")" ''
}

# check_real NAME PERCENT: so many stacks are whole, with the first ones.
check_real() {
	show "$1: $(account '"\(.samples) samples, \(1000 * .complete / .samples | floor / 10)% whole"'), $(awk '
		{ for (i = split($0, frames, ";"); i > 1; i--) { all += $NF; if (frames[i] ~ /^(\[lua\]|\(anonymous\))/) bare += $NF } }
		END { printf "%.1f%% of Lua frames have a name of their own", 100 - 100 * bare / all }' language.folded)"
	assert_count "$(account '100 * .complete / .samples')" "$2" 100 "the whole share"
}

check_split() {
	start_lua split
	record_lua "$FINE_HZ" 2700
	assert_share language.folded ';calls.lua;split;sixty;burn$' 57 63 ';calls.lua'
	assert_share language.folded ';calls.lua;split;thirty;burn$' 27 33 ';calls.lua'
	assert_share language.folded ';calls.lua;split;ten;burn$' 7 13 ';calls.lua'
	assert_whole_lua calls.lua
	show "${LUA[*]}: $(split_figures)"
}

check_calls() {
	local top='calls.lua;calls' outer='calls.lua;calls;coroutine.resume;outer_body'
	start_lua calls
	record_lua 4999 "${1:-500}"
	assert_whole_lua calls.lua
	assert_callers in_callback "$top;sorts;table.sort;compare"
	assert_callers in_pcall "$top;pcall;protected"
	assert_callers in_method "$top;area"
	assert_callers in_index "$top;__index"
	assert_callers in_iterator "$top;iterator"
	assert_callers in_coroutine "$outer(;pcall)?;yields"
	assert_callers in_inner "$outer(;inner)?;inner_body"
	assert_callers in_tail "$top;tail_called"
	assert_callers in_varargs "$top;varargs"
	assert_callers in_error "$top;pcall;fails"

	"$EBPROF" report out.json --keep-dispatch -o kept.folded
	assert_share kept.folded ';sorts [^;]*;([^;]*;)*table.sort_\[j\];[^;]*;[^;]*;([^;]*;)+compare ' 100 100 ';in_callback '
	"$EBPROF" report out.json --group-by activity -o activities.folded
	assert_share activities.folded '^\[GC\];' 10 100 ';collects '
	assert_share activities.folded '^\[imports\];' 30 100 ';compiles .*;lua_loadx?(;|$)'
	assert_share activities.folded '^\[application\];' 100 100 ';burn [^;]*$'
	"$EBPROF" report out.json --lines -o lines.folded
	# A trace knows its line only at its snapshots.
	[[ ${LUA[*]} == *luajit ]] ||
		assert_share lines.folded "calls.lua:$(grep -n 'the hot line' calls.lua | cut -d: -f1)\\)" 40 100 ';burn '
}

# Samples fall inside calls and returns, where the interpreter's records are half written.
check_brief_calls() {
	local a='only_a(;leaf_a|;pairs|;pcall(;leaf_a)?)?'
	local b='only_b(;leaf_b|;tail_b(;leaf_b)?|;table.sort(;less)?|;spinner|(;spinner)?;spins(;coroutine.yield)?)?'
	start_lua brief
	record_lua 9999 "${1:-400}"
	assert_whole_lua calls.lua
	assert_only "calls.lua;brief(;$a|;$b)?"
	assert_callers less 'calls.lua;brief;only_b;table.sort'
}

# Before 5.4, a tail call copies its callee over the caller, so for a moment two records hold one function.
check_tail_calls() {
	start_lua tails
	record_lua 9999 600
	assert_whole_lua calls.lua
	assert_only 'calls.lua;tails(;tail_b)?(;leaf_b)?'
}

check_churn() {
	start_lua churn
	record_lua 1999 400
	assert_whole_lua calls.lua
	assert_stack language.folded ';churn;even.lua;[^;]*;burn$'
	assert_stack language.folded ';churn;odds.lua;[^;]*;burn$'
	"$EBPROF" report out.json -o named.folded
	refute_stack named.folded 'even[^t].*odds|odds.*even([^t]|$)'
}

assert_backtrace() {
	frames_through "$1" calls.lua | sed '/^bottom /,$d' >actual
	assert_at_least "$(wc -l <expected)" 500 "the frames"
	diff expected actual >difference || fail "not the frames of debug.getinfo:" "$(head difference)"
}

# Found asleep, and then running.
check_backtrace() {
	rm -f gate
	mkfifo gate
	start_lua deep
	wait_until is_asleep
	record -p "$PID" --wall -d 0.2 -o out.json
	assert_backtrace io.open
	assert_stack out.folded ';bottom [^;]*;io.open_\[j\];.*fopen.*\[sleeping\]$'
	: >gate
	record_lua 499 400
	assert_backtrace 'burn calls.lua:6'
}

# Samples fall between a trace's move to another frame and its next snapshot.
check_trace_bases() {
	local up='goes_up(;middle(;burn)?)?'
	local down='goes_down(;interpreted|;returns|;returns_abs(;chooses)?|(;returns|;returns_abs)?;math.abs)?'
	start_lua bases
	record_lua 9999 1000
	assert_whole_lua calls.lua
	assert_only "calls.lua;bases(;interpreted|;pcall(;$up)?|;string.gsub(;$down)?)?"
	assert_stack language.folded ';goes_up;middle;burn$'
	assert_stack language.folded ';goes_down;returns_abs$'
}

check_traces() {
	local top='calls.lua;traces'
	check_trace_bases
	start_lua traces
	record_lua 4999 500
	assert_whole_lua calls.lua
	assert_callers inlined "$top;inlines;between"
	assert_share language.folded ';inlined' 50 100 ';inlines'
	assert_callers in_callback "$top;calls_back;ordered"
	assert_stack out.folded ';calls_back;.*qsort.*;ordered;in_callback;burn$'
	assert_share out.folded ';traces;searches;[^;]*(memchr|libc)[^;]*$' 50 100 ';searches'
	assert_stack out.folded ';traces;visits$'
	record_lua 99 200 --wall
	assert_stack out.folded ';traces;sleeps;usleep;.*\[sleeping\]$'
}

check_everything() {
	check_calls "$@"
	check_brief_calls "$@"
	check_churn
	check_backtrace
}
