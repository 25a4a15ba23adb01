#!/usr/bin/env bats
# Python frames among native ones, on each supported version.

load ../lib/helpers
load ../lib/recording

SCRIPT=$WORKLOADS/interpreted.py
J='_\[j\]'
# Frames of C code, which some builds name and some do not.
NATIVE='([^;]*([^]]|[^j]\]);)+'

setup_file() {
	require_root
}

PYTHON=/usr/bin/python3

# use_python VERSION: sets PYTHON to conda-forge's build of that version.
use_python() {
	PYTHON=$(conda_package "python=$1")/bin/python$1
}

# run_case CASE CPU_SECONDS [OPTION...]
run_case() {
	record -U "${@:3}" -- "$PYTHON" -S "$SCRIPT" "$1" "$2"
}

# assert_callers FUNCTION PATTERN: every stack through the function has exactly these frames before it.
assert_callers() {
	assert_count_at_least "$(folded_total out.folded ";$1$J")" 50 "the samples in $1"
	assert_share out.folded "$2$1$J" 100 100 ";$1$J"
}

check_halves() {
	run_case halves 1.5 -F 2741 -o out.json
	assert_share out.folded ";<module>$J;halves$J;arithmetic$J" 47 53 ";halves$J"
	assert_share out.folded ";<module>$J;halves$J;compress$J" 47 53 ";halves$J"
	assert_share out.folded ";compress$J;${NATIVE}deflate(;|\$)" 90 100 ";compress$J"
	refute_stack out.folded "arithmetic.*deflate|_PyEval_EvalFrameDefault"
	assert_between "$(account '100 * (.samples - .complete - .incomplete.interpreter_frames) / .samples')" 0 1 "the cut native stacks"
	assert_count "$(account '100 * .incomplete.interpreter_frames / .samples')" 0 20 "the stacks without Python frames"

	"$EBPROF" report out.json --focus '^halves$' >focused.txt
	assert_count "$(sed -nE 's/^Self time.* ([0-9.]+)% interpreted.*/\1/p' focused.txt | head -n 1)" 46 54 "the interpreted share"
	"$EBPROF" report out.json --keep-dispatch -o kept.folded
	assert_stack kept.folded ";_PyEval_EvalFrameDefault;<module>$J;halves$J;arithmetic$J"
	"$EBPROF" report out.json --lines -o lines.folded
	assert_share lines.folded "interpreted.py:$(grep -n 'the hot line' "$SCRIPT" | cut -d: -f1)\\)" 60 100 ";arithmetic "
}

check_calls() {
	run_case threads 0.6
	assert_callers compress ";Thread._bootstrap$J;Thread._bootstrap_inner$J;Worker.run$J;"
	assert_callers arithmetic ";<module>$J;threads$J;"
	run_case generators 0.3
	assert_callers arithmetic ";generators$J;($NATIVE)?outer_generator$J;inner_generator$J;"
	run_case tasks 0.3
	assert_callers arithmetic ";tasks$J;run$J;.*;Handle._run$J;${NATIVE}outer_task$J;inner_task$J;"
	run_case callback 0.3
	assert_callers compress ";callback$J;${NATIVE}sort_key$J;"
	run_case forked 0.3
	assert_callers compress ";<module>$J;forked$J;"
	run_case names 0.3
	assert_callers arithmetic ";names$J;($NATIVE)?Größe.__init__$J;Größe.测量$J;"
	run_case recursion 0.3
	sed -E 's/(descend_\[j\];){300}/300 deep;/' -i out.folded
	assert_callers arithmetic ";recursion$J;300 deep;"
}

check_replaced_code() {
	run_case replaced 0.6
	assert_callers run_even ";replaced$J;made_even$J;"
	assert_callers run_odds ";replaced$J;made_odds$J;"
}

is_asleep() {
	[[ $(cut -d' ' -f3 "/proc/$1"/task/*/stat | xargs) == "S S" ]] && grep -q ready ready
}

check_sleepers() {
	start_background "$PYTHON" -S "$SCRIPT" asleep 0 >ready
	wait_until is_asleep "$PID"
	record -p "$PID" --wall -d 0.3
	assert_share out.folded ";Thread.run$J;nap$J;.*nanosleep.*;\\[sleeping\\]\$" 45 55
	assert_share out.folded ";<module>$J;asleep$J;Event.wait$J;Condition.wait$J;.*futex.*;\\[sleeping\\]\$" 45 55
}

check_layout() {
	local table layout
	table=$(tr -d ' \t\n' <"$ROOT/user/runtimes/python/versions.c")
	layout=$("$ROOT/tools/python-layout" "$PYTHON")
	[[ -n $layout && $table == *"${layout//[[:space:]]/}"* ]] || fail "the table has no such row:" "$layout"
}

check_version() {
	check_layout
	check_halves
	check_calls
	check_replaced_code
	check_sleepers
}

@test "the system's Python: its layout, shares, kinds, lines, calls of every sort, replaced code and sleeping threads" {
	require_command "$PYTHON"
	check_version
}

# bats test_tags=test-all
@test "Python 3.11: the same" {
	use_python 3.11
	check_version
}

# bats test_tags=test-all
@test "Python 3.12: the same" {
	use_python 3.12
	check_version
}

# bats test_tags=test-all
@test "Python 3.13: the same" {
	use_python 3.13
	check_version
}

@test "forked workers get Python frames, though their parent never ran" {
	require_command "$PYTHON"
	run_case workers 0.4
	assert_count_at_least "$(folded_total out.folded ";workers$J;compress$J")" 900 "the samples in the workers"
}

@test "a stack that lacks some of its Python frames is not called complete" {
	require_command "$PYTHON"
	run_case too_deep 0.3 -F 299
	assert_share out.folded '^[^;]*;\[incomplete\];.*\[python\]' 100 100 ";arithmetic$J"
	assert_count_at_least "$(account .incomplete.interpreter_frames)" 50 "the stacks that lack Python frames"
}

@test "a program that embeds libpython has Python frames, also under -a in a pid namespace" {
	require_mount_namespace
	require_command /usr/bin/python3-config
	local flags
	read -ra flags < <(/usr/bin/python3-config --includes --ldflags --embed | xargs)
	printf '#include <Python.h>\nint main(int argc, char **argv) { return Py_BytesMain(argc, argv); }\n' >embedder.c
	cc embedder.c -o embedder "${flags[@]}"
	unshare -pf --mount-proc "$EBPROF" -a -F 999 -o out.folded -- ./embedder -S "$SCRIPT" callback 0.3
	assert_callers compress "^embedder;.*;main;Py_BytesMain;.*;callback$J;${NATIVE}sort_key$J;"
}

# bats test_tags=test-all
@test "an unknown version gets its native frames and a hint" {
	use_python 3.10
	run_case halves 0.5
	assert_share out.folded _PyEval_EvalFrameDefault 80 100
	refute_stack out.folded "$J"
	assert_matches "$(<record.log)" 'python3.10 is a Python that ebprof cannot read.*3.11, 3.12 and 3.13'
}

# bats test_tags=test-all
@test "function shares agree with py-spy's" {
	local spy name
	spy=$(conda_package py-spy)/bin/py-spy
	# py-spy samples by the clock on the wall, so both watch the same run that way.
	record -U --wall -- "$spy" record --nonblocking --idle --function --format raw --rate 997 -o spy.folded -- \
		"$PYTHON" -S "$SCRIPT" halves 3 || [[ -s spy.folded ]]
	for name in arithmetic compress; do
		assert_count "$(folded_share out.folded ";$name$J" ';halves')" \
			"$(folded_share spy.folded ";$name " ';halves') - 3" "$(folded_share spy.folded ";$name " ';halves') + 3" "the share of $name"
	done
}
