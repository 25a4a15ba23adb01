# shellcheck shell=bash
# What the suites about Erlang share. Load it after helpers, recording, roots and languages.

# Where Erlang is installed, and the root that it runs in if any.
ERLANG=/usr/lib/erlang
ERLANG_ROOT=

# The native frames before the first of Erlang's.
SCHEDULER='beam[.]smp;[^;]*(clone|thread_start|libc[.]so)[^;]*;[^;]+;[^;]+;[^;]+;(process_main|erts_dirty_process_main)'

# use_debian RELEASE: in a container.
use_debian() {
	require_mount_namespace
	ERLANG_ROOT=$(debian_root "$1/erlang-base")
}

# start_erl ARG...: as the script erl would, which needs a shell. The emulator takes over the pid.
start_erl() {
	local folder=("$ERLANG_ROOT$ERLANG"/erts-*/bin)
	local -x ROOTDIR=$ERLANG BINDIR=${ERLANG_BIN:-${folder[0]#"$ERLANG_ROOT"}}
	stop_background
	if [[ -n $ERLANG_ROOT ]]; then
		start_in_root "$ERLANG_ROOT" "$BINDIR/erlexec" -noinput "$@"
	else
		start_background "$BINDIR/erlexec" -noinput "$@"
	fi
}

# Replaces calls.beam by what this Erlang's own compiler makes.
compile_again() {
	cp "$WORKLOADS/calls.erl" .
	start_erl -eval '{ok, _} = compile:file(calls), file:write_file("compiled", "yes")'
	wait_until test -s compiled
}

# start_erlang CASE [FLAG...]
start_erlang() {
	rm -f ready expected
	[[ -f calls.beam ]] || cp "$BIN/calls.beam" .
	start_erl +S 2 "${@:2}" -run calls main "$1"
	wait_until test -s ready
}

# Neither out.folded nor language.folded keeps the workload's module, and the second has only Erlang's functions.
split_off_erlang_frames() {
	sed -i 's/;calls:/;/g' out.folded
	split_off_language_frames
	sed -i 's/;process_main//' language.folded
}

# record_erlang MILLISECONDS [ARG...]: of CPU time.
record_erlang() {
	start_recording -p "$PID" -U -F "$FINE_HZ" -o out.json "${@:2}"
	await_cpu "$PID" "$1"
	finish_recording INT
	split_off_erlang_frames
}

# A process's first samples, which have [erlang] for their frames, are as many as the machine's load makes them.
# So the stacks that count are those with a function, and the ones that are cut are then taken out.
assert_whole_erlang() {
	assert_share out.folded '\[incomplete\]' 0 "${1:-1}" '/[0-9]'
	assert_count "$(folded_share out.folded "^$SCHEDULER;forever/1")" 40 100 "the share with Erlang's frames"
	sed -i '/\[erlang\]/d' language.folded
}

check_split() {
	start_erlang split
	record_erlang 2700
	assert_share out.folded "^$SCHEDULER;forever/1;split/0;sixty/0;burn/2\$" 57 63 ';split/0'
	assert_share out.folded "^$SCHEDULER;forever/1;split/0;thirty/0;burn/2\$" 27 33 ';split/0'
	assert_share out.folded "^$SCHEDULER;forever/1;split/0;ten/0;burn/2\$" 7 13 ';split/0'
	assert_whole_erlang
	show "$BATS_TEST_DESCRIPTION: $(sed -i 's|/0;|;|g' out.folded && split_figures)"
}

check_calls() {
	local top='forever/1;calls/0'
	start_erlang calls "$@"
	record_erlang 1500
	# While the collector moves a stack, it cannot be read.
	assert_whole_erlang 3
	assert_callers each/1 "$top;callback/0;lists:foreach_1/2"
	assert_callers by_apply/1 "$top;applies/0"
	assert_callers thrower/1 "$top;throws/1"
	assert_callers caught/0 "$top;throws/1"
	assert_callers zlib:deflate_nif/4 "$top;nif/1;[^;]*lc[^;]*;zlib:compress/1;zlib:deflate/3;[^;]+"
	assert_callers prim_file:read_file_nif/1 "$top;dirty_nif/1;prim_file:read_file/1"

	# What C does for a function comes right after it.
	assert_share out.folded ";$top;guard/2;erts_mixed_times" 95 100 "$top.*;erts_mixed_times"
	assert_share out.folded ";$top;builds/2;erts_(new_)?bs_put_binary" 100 100 "$top.*;erts_(new_)?bs_put_binary"
	assert_share out.folded ";$top;maps/2;" 100 100 "$top.*;erts_(hashmap_insert|gc_update_map_assoc)"
	assert_stack out.folded ";$top;bif/1;[^;]*lc[^;]*;(beam_jit_call_bif|md5_1)"
	assert_stack out.folded ";$top;trapping/1;(beam_jit_call_bif|term_to_binary_1)"
	assert_stack out.folded ';zlib:deflate_nif/4;beam_jit_call_nif;'
	assert_stack out.folded ";erts_dirty_process_main;$top;dirty_nif/1;.*;prim_file:read_file_nif/1;erts_call_dirty_nif;"
	assert_stack out.folded ";erts_dirty_process_main;$top;dirty_garbage/0;collects/0;erts_execute_dirty_system_task"
	assert_stack out.folded "^$SCHEDULER;erts_schedule"
	refute_stack out.folded '/[0-9]+;erts_schedule|helper_stub'
}

# A frame's unset variables hold the return addresses of earlier calls, which must not show.
check_churn() {
	local top='forever/1;churn/0;churn/2'
	start_erlang churn "$@"
	record_erlang 800
	assert_whole_erlang 5
	assert_callers wide/2 "$top"
	assert_callers switch/2 "$top"
	assert_callers tall/1 "$top"
	assert_callers tall_1/1 "$top;tall/1"
	assert_callers tall_2/1 "$top;tall/1;tall_1/1"
	local callees=';tall/1(;tall_1/1(;tall_2/1(;tall_3/1(;tall_leaf/1)?)?)?)?|;wide/2(;wide_leaf/1)?|;switch/2(;switch_leaf/1)?'
	assert_equal "$(grep ';churn/2' language.folded | grep -Ev "^[^;]*;$top($callees)? ")" ''
	assert_share out.folded ";$top;switch/2;phash2_1" 100 100 "$top.*;phash2_1"
	assert_share out.folded ";$top;switch/2;erts_proc_sig_receive_helper" 100 100 "$top.*;erts_proc_sig_receive_helper"
}

# assert_backtrace FUNCTION: the frames that have called it are those that Erlang has listed.
assert_backtrace() {
	frames_through "$1" calls.erl | sed -e "\\|^$1 |,\$d" -e '/^process_main /d' >callers
	assert_at_least "$(wc -l <expected)" 504 "the depth"
	diff expected <(cut -d' ' -f1 callers)
	assert_at_least "$(wc -l <expected_lines)" 60 "the frames with lines"
	diff expected_lines <(tail -n "$(wc -l <expected_lines)" callers)
}

is_opening_pipe() {
	[[ -s expected ]] && grep -qw wait_for_partner "/proc/$PID/task"/*/stack
}

check_backtrace() {
	start_erlang deep "$@"
	wait_until test -s expected
	record_erlang 500 -F 499
	assert_backtrace calls:hash/1

	[[ -p pipe ]] || mkfifo pipe
	start_erlang asleep "$@"
	wait_until is_opening_pipe
	record -p "$PID" --wall -d 0.2 -o out.json
	assert_backtrace calls:open_pipe/0
	split_off_erlang_frames
	assert_share out.folded "^$SCHEDULER;.*;open_pipe/0;prim_file:open/2;prim_file:open_nif/2;erts_call_dirty_nif;.*;\\[sleeping\\]\$" \
		100 100 'erts_call_dirty_nif.*wait_for_partner'
	assert_share out.folded '\[incomplete\]' 0 5 '^beam[.]smp;'
}

# Three versions of a module take each other's addresses. Two differ only in a name, and two only in their lines.
check_reload() {
	start_erlang reload
	record_erlang 1200
	sed -i '/\[erlang\]/d' language.folded
	assert_callers plugin:odds/2 'forever/1;[^;]*;run_odds/1;plugin:run/1'
	assert_callers plugin:even/2 'forever/1;[^;]*;run_(even|moved)/1;plugin:run/1'
	"$EBPROF" report out.json --lines -o lines.folded
	assert_share lines.folded 'plugin:even/2 \(plugin.erl:1\)' 100 100 'run_even/1.*plugin:even/2'
	assert_share lines.folded 'plugin:even/2 \(plugin.erl:101\)' 100 100 'run_moved/1.*plugin:even/2'
}
