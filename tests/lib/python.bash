# shellcheck shell=bash
# What must hold for each version of Python. Load it after helpers, recording and roots.

SCRIPT=interpreted.py
J='_\[j\]'
# Frames of C code, which some builds name and some do not.
NATIVE='([^;]*([^]]|[^j]\]);)+'

# The command that runs the Python under test, its options, and its minor version.
PYTHON=(/usr/bin/python3)
OPTIONS=(-S)
MINOR=
# If set, start_case runs the python3 of this root as a container.
TREE=

# A Python in a root of its own sees only the test's directory.
setup() {
	enter_test_directory
	cp "$WORKLOADS/$SCRIPT" "$BIN/python-states.so" .
}

# use_python COMMAND...
use_python() {
	PYTHON=("$@")
	MINOR=$("$@" -S -c 'import sys; print(sys.version_info.minor)')
}

use_system_python() {
	require_command /usr/bin/python3
	use_python /usr/bin/python3
}

# use_container ROOT MINOR: for the cases that attach.
use_container() {
	require_mount_namespace
	TREE=$1
	MINOR=$2
}

# of CLASS: what stands before a method's name. Until 3.10, code does not know its class.
of() {
	((MINOR <= 10)) || echo "$1."
}

# start_case CASE: sets PID, and returns once the script has printed a line to the file `ready`.
start_case() {
	if [[ -n $TREE ]]; then
		start_in_root "$TREE" /usr/bin/python3 "${OPTIONS[@]}" "$SCRIPT" "$1" 600 >ready
	else
		start_background "${PYTHON[@]}" "${OPTIONS[@]}" "$SCRIPT" "$1" 600 >ready
	fi
	wait_until has_printed_a_line
}

# attach_case CASE CPU_MILLISECONDS [OPTION...]
attach_case() {
	start_case "$1"
	record_until_used "$PID" "$2" -p "$PID" "${@:3}"
	stop_background
}

has_printed_a_line() {
	(($(wc -l <ready) > 0))
}

# run_case CASE CPU_SECONDS [OPTION...]
run_case() {
	record -U "${@:3}" -- "${PYTHON[@]}" "${OPTIONS[@]}" "$SCRIPT" "$1" "$2"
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
	assert_stack kept.folded ";_PyEval_EvalFrameDefault;<module>$J;($NATIVE)?halves$J;($NATIVE)?arithmetic$J"
	"$EBPROF" report out.json --lines -o lines.folded
	assert_share lines.folded "interpreted.py:$(grep -n 'the hot line' "$SCRIPT" | cut -d: -f1)\\)" 60 100 ";arithmetic "
}

check_calls() {
	run_case threads 0.6
	assert_callers compress ";$(of Thread)_bootstrap$J;$(of Thread)_bootstrap_inner$J;($NATIVE)?$(of Worker)run$J;"
	assert_callers arithmetic ";<module>$J;threads$J;"
	run_case generators 0.3
	assert_callers arithmetic ";generators$J;($NATIVE)?outer_generator$J;inner_generator$J;"
	run_case tasks 0.3
	assert_callers arithmetic ";tasks$J;run$J;.*;$(of Handle)_run$J;${NATIVE}outer_task$J;inner_task$J;"
	run_case callback 0.3
	assert_callers compress ";callback$J;${NATIVE}sort_key$J;"
	run_case forked 0.3
	assert_callers compress ";<module>$J;forked$J;"
	run_case names 0.3
	assert_callers arithmetic ";names$J;($NATIVE)?$(of Größe)__init__$J;$(of Größe)测量$J;"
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
	[[ $(awk '$1 == "State:" { print $2 }' "/proc/$1"/task/*/status | xargs) == "S S" ]]
}

check_sleepers() {
	start_case asleep
	wait_until is_asleep "$PID"
	record -p "$PID" --wall -d 0.3
	stop_background
	assert_share out.folded ";$(of Thread)run$J;($NATIVE)?nap$J;.*(nanosleep|select).*;\\[sleeping\\]\$" 45 55
	assert_share out.folded ";<module>$J;($NATIVE)?asleep$J;($NATIVE)?$(of Event)wait$J;($NATIVE)?$(of Condition)wait$J;.*futex.*;\\[sleeping\\]\$" 45 55
}

# check_layout PYTHON|INCLUDE_FOLDER...
check_layout() {
	local table layout
	table=$(tr -d ' \t\n' <"$ROOT/user/runtimes/python/versions.c")
	layout=$("$ROOT/tools/python-layout" "$@")
	[[ -n $layout && $table == *"${layout//[[:space:]]/}"* ]] || fail "the table has no such row:" "$layout"
}

check_thread_states() {
	local again="<module>$J;($NATIVE)?<module>$J;"
	attach_case subinterpreter 300 -U -F 999
	assert_callers arithmetic ";<module>$J;subinterpreter$J;embed$J;${NATIVE}run_in_new_interpreter;$NATIVE$again"
	# A lent state is found only once the unwind tables are in the kernel. In a guest, that takes 400 ms of this time.
	attach_case lent_state 1500 -U -F 999
	assert_callers arithmetic "^[^;]*;(\\[incomplete\\];)?${NATIVE}borrow_state;$NATIVE$again"
	assert_callers compress ";<module>$J;lent_state$J;"
	assert_share out.folded '\[incomplete\]' 0 5 ";(arithmetic|compress)$J"
}

check_greenlets() {
	local OPTIONS=()
	attach_case greenlets 400 -U -F 999
	assert_callers arithmetic "^[^;]*;[^;]*greenlet[^;]*;in_greenlet$J;"
	assert_callers compress ";<module>$J;greenlets$J;"
}

# This checks the threads' names too.
record_convoy() {
	start_case convoy
	record -p "$PID" --wall -d 1 -o out.json
	stop_background
	"$EBPROF" report out.json --group-by thread -o threads.folded
	"$EBPROF" report out.json -o summary.txt
	assert_equal "$(cut -d';' -f1 threads.folded | LC_ALL=C sort -u | paste -sd,)" "MainThread,server,the hoarder №1 of the pool"
}

check_gil() {
	record_convoy
	assert_share out.folded ';\[waiting for the GIL\];\[held by the hoarder №1 of the pool\];\[holder in hoard\];' \
		75 100 ";serve$J.*\\[sleeping\\]"
	refute_stack out.folded "(usleep|nanosleep|sem_[a-z]*wait|PyThread_acquire_lock_timed;).*waiting for the GIL"
	refute_stack out.folded ";serve$J.*held by server"
	# The main thread may really wait for the GIL a few times, while it is still starting the others.
	assert_share threads.folded 'waiting for the GIL' 0 25 '^MainThread;'
	assert_matches "$(tr -s ' \n' ' ' <summary.txt)" \
		"for Python's GIL; thread the hoarder №1 of the pool held it for [0-9]+% of that, most of all in hoard "
	assert_matches "$(<summary.txt)" 'serve > \[waiting for the GIL\]'
}

check_no_gil_verdict() {
	attach_case turns 600 --wall -o summary.txt
	assert_share out.folded ";relay$J;.*\\[sleeping\\]" 50 100 ";relay$J"
	assert_share out.folded 'waiting for the GIL' 0 10 ";relay$J;.*\\[sleeping\\]"
	refute_matches "$(tr -s ' \n' ' ' <summary.txt)" "Python's GIL"
}

# ebprof's Python frames, as the script prints its own: "name:file:line;...", without the classes.
python_frames() {
	sed -E 's/ [0-9]+$//' | tr ';' '\n' | sed -nE 's/^([A-Za-z]+\.)?([^ ]+) \((.*\/)?([^/]*\.py):([0-9]+)\).*/\2:\4:\5/p' | paste -sd';'
}

# An incomplete stack may lack the outer frames, but has no others.
check_backtrace() {
	local stack frames cpu_ms=400 hz=199
	# In an emulator, one such sample takes longer than that period.
	[[ -z ${EBPROF_GUEST:-} ]] || cpu_ms=1500 hz=19
	attach_case deep "$cpu_ms" -U -F "$hz" --lines
	assert_equal "$(grep -o ';climb:' ready | wc -l)" 1000 "the depth"
	assert_count_at_least "$(grep -vF '[incomplete]' out.folded | folded_total - ';burn ')" $((cpu_ms * hz / 2000)) \
		"the whole stacks at the known spot"
	while read -r stack; do
		frames=$(python_frames <<<"$stack")
		frames=${frames%;spin:*}
		[[ $(<ready) == "$frames" || ($stack == *';[incomplete];'* && $(<ready) == *";$frames") ]] ||
			fail "not Python's own backtrace:" "${stack:0:2000}"
	done < <(grep ';known_spot .*;burn ' out.folded)
	refute_matches "$(grep -v ';known_spot ' out.folded)" ';burn '
}

# check_attached [PATTERN]: what may stand between two Python frames.
check_attached() {
	local cpu_ms=3000 hz=$FINE_HZ points=3 part call="$J;${1:-}"
	# An emulator is too slow for the samples that 3 points take.
	[[ -z ${EBPROF_GUEST:-} ]] || cpu_ms=1000 hz=1361 points=7
	attach_case split "$cpu_ms" -F "$hz"
	for part in sixty=60 thirty=30 ten=10; do
		assert_share out.folded ";<module>${call}split$call${part%=*}${call}burn$J" \
			$((${part#*=} - points)) $((${part#*=} + points))
	done
	assert_whole
	show "$(for name in sixty thirty ten; do printf '%.1f / ' "$(folded_share out.folded ";$name$J")"; done)$(
		account '"\(1000 * .complete / .samples | floor / 10)% of \(.samples) stacks whole"')"
}

# Prints each pair of neighbouring Python frames in out.folded once, without classes.
python_calls() {
	awk -F';' '{ caller = ""
		for (i = 2; i <= NF; i++) {
			if (!sub(/_\[j\]( [0-9]+)?$/, "", $i)) continue
			sub(/.*\./, "", $i)
			if (caller != "" && caller != "[python]" && $i != "[python]") print caller ">" $i
			caller = $i
		} }' out.folded | LC_ALL=C sort -u
}

check_short_calls() {
	attach_case churn 1000 -U -F 9973
	assert_equal "$(python_calls | xargs)" "<module>>churn __add__>in_operator __init__>in_constructor churn>__add__ \
churn>__init__ churn>fib churn>negate churn>numbers churn>throw fib>fib negate>in_key numbers>in_generator"
	assert_share out.folded ";<module>$J;churn$J" 95 100
	assert_share out.folded "$J" 100 100
}

remove_perf_map() {
	[[ -n $TREE ]] || rm "/tmp/perf-$PID.map"
}

check_trampolines() {
	local OPTIONS=(-S -X perf)
	# Each call now goes through native code, which a stripped build may not name.
	check_attached "($NATIVE)?"
	remove_perf_map
	refute_stack out.folded 'py::|trampoline|\[jit\]|sixty.*sixty|burn.*burn'
	check_sleepers
	remove_perf_map
}

check_stacks() {
	check_halves
	check_calls
	check_replaced_code
	check_sleepers
}

# check_unknown VERSION
check_unknown() {
	run_case halves 0.4
	assert_count_at_least "$(folded_total out.folded _PyEval_EvalFrameDefault)" 50 "the samples in the interpreter"
	assert_share out.folded '^[^;]*;\[incomplete\];' 100 100 _PyEval_EvalFrameDefault
	refute_stack out.folded "$J"
	assert_matches "$(<record.log)" "Hint: [^ ]* is Python $1, which ebprof cannot read.*3.8 to 3.14"
}
