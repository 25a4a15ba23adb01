# shellcheck shell=bash
# What the suites about PHP share. Load it after helpers, recording, roots and languages.

# The command, the root that it runs in if any, and the name or path of its opcache.
PHP=(php -n)
PHP_ROOT=
OPCACHE=opcache

# start_php MODE CASE: MODE is plain, opcache, or a JIT: tracing or function.
start_php() {
	local options=(-d date.timezone=UTC -d display_errors=0) kind=interpreted
	[[ $1 == plain ]] ||
		options+=(-d "zend_extension=$OPCACHE" -d opcache.enable_cli=1 -d opcache.file_update_protection=0)
	case $1 in
	tracing | function) options+=(-d "opcache.jit=$1" -d opcache.jit_buffer_size=16M) kind=jit ;;
	esac
	stop_background
	rm -f ready expected
	cp "$WORKLOADS/calls.php" .
	if [[ -n $PHP_ROOT ]]; then
		start_in_root "$PHP_ROOT" "${PHP[@]}" "${options[@]}" calls.php "$2" 2>php.log
	else
		start_background "${PHP[@]}" "${options[@]}" calls.php "$2" 2>php.log
	fi
	wait_until test -s ready
	assert_equal "$(<ready)" "$kind"
}

split_off_php_frames() {
	sed -i 's/Shop\\//g' out.folded
	split_off_language_frames
}

# record_php HZ MILLISECONDS [ARG...]: of CPU time.
record_php() {
	start_recording -p "$PID" -U -F "$1" -o out.json "${@:3}"
	await_cpu "$PID" "$2"
	finish_recording INT
	split_off_php_frames
}

# A process's first samples, which have [php] for their PHP frames, are as many as the machine's load makes them.
assert_whole_php() {
	local cut=';preg_match;\[jit\] ' # a compiled regular expression has no rule on arm64
	[[ $(uname -m) == aarch64 ]] || cut='^$'
	grep -v "$cut" out.folded >ruled.folded
	assert_share ruled.folded '\[incomplete\]' 0 "${1:-1}" ';calls.php'
	assert_count "$(folded_share out.folded ';calls.php')" 60 100 "the share with PHP frames"
}

check_split() {
	start_php "$1" split
	record_php "$FINE_HZ" 2700
	assert_share out.folded ';php_execute_script[^;]*;zend_execute_scripts?;calls.php;split;sixty;burn$' 57 63 ';calls.php'
	assert_share out.folded ';calls.php;split;thirty;burn$' 27 33 ';calls.php'
	assert_share out.folded ';calls.php;split;ten;burn$' 7 13 ';calls.php'
	assert_whole_php
	"$EBPROF" report out.json --keep-dispatch -o kept.folded
	"$EBPROF" report out.json --lines -o lines.folded
	if [[ $(<ready) == jit ]]; then
		assert_share kept.folded ';zend_execute;\[opcache JIT\][^;]*;calls.php' 95 100 ';calls.php'
	else
		assert_share kept.folded ';zend_execute;execute_ex;calls.php' 99 100 ';calls.php'
		assert_share lines.folded "calls.php:$(grep -n 'the hot line' calls.php | cut -d: -f1)\\)" 55 100 'burn '
	fi
}

# assert_calls: for a recording of the case `calls`.
assert_calls() {
	local top='calls.php;calls'
	assert_whole_php
	assert_callers compare "$top;callback;usort"
	assert_callers md5 "$top;internal"
	assert_callers sha1 "$top;internal_callback;array_map"
	assert_callers strtr "$top;frameless"
	assert_callers 'inner;burn' "$top;generators;outer;middle"
	# A generator that is being started does not know its callers yet.
	assert_callers inner "($top;generators;outer;middle|\[php\])"
	assert_callers Größe::__call "$top;methods"
	assert_callers Größe::__destruct "$top;methods"
	assert_callers even "$top;replaced;run_even;[{]closure[^;]*[}]"
	assert_callers odds "$top;replaced;run_odds;[{]closure[^;]*[}]"
	((${PHP_HAS_FIBERS:-1} == 0)) || assert_callers 'in_fiber;burn' "$top;fibers;Fiber::resume"

	# Native frames stand between them, and dispatch frames do not.
	assert_stack out.folded ";$top;callback;usort;(.*;)?zend_insert_sort;(php_array_user[^;]*;)*compare;burn\$"
	assert_stack out.folded ";$top;internal;md5;PHP_MD5Update"
	assert_stack out.folded ";$top;garbage;gc_collect_cycles;zend_gc_collect_cycles"
	assert_stack out.folded ";$top;pattern;preg_match"
	refute_stack out.folded 'execute_ex|zend_call_function|ZEND_.*HANDLER|opcache JIT'
	"$EBPROF" report out.json --keep-dispatch -o kept.folded
	assert_share kept.folded 'leaves.*;zend_objects_destroy_object;.*Local::__destruct' 100 100 'Local::__destruct.*burn'
}

check_calls() {
	start_php "$1" calls
	record_php "$FINE_HZ" 700
	assert_calls
	[[ $(uname -m) != x86_64 ]] || assert_stack out.folded ';__libc_start_main;.*;preg_match;.*;\[regexp\]$'
}

# The moments at which frames, generators and fibers come and go show no function under another's caller.
check_churn() {
	start_php "$1" churn
	record_php "$FINE_HZ" 600
	assert_whole_php 3
	assert_callers count_up '(calls.php;churn;delegate|\[php\](;delegate)?)'
	assert_callers ticks '(calls.php;churn(;first_step;Generator::current|;second_step;Generator::next)?|\[php\])'
	assert_share language.folded ';calls.php' 90 100 ';(ticks|count_up)'
	assert_callers small 'calls.php;churn(;array_map)?'
	assert_callers throw_and_catch 'calls.php;churn(;array_map)?;small'
	refute_stack language.folded 'churn.*churn|count_up;|switches.*(churn|small)'
	((${PHP_HAS_FIBERS:-1})) || return 0
	assert_callers switches '(calls.php;churn;Fiber::(start|resume)|\[php\])'
	refute_stack out.folded ';__libc_start_main;.*;switches'
}

check_backtrace() {
	start_php "$1" deep
	wait_until test -s expected
	record_php 499 500
	assert_at_least "$(wc -l <expected)" 1005 "the depth"
	diff expected <(frames_through md5 calls.php)

	start_php "$1" asleep
	wait_until is_asleep
	record -p "$PID" --wall -d 0.2 -o out.json
	assert_share out.folded '^[^;]*;(_start;)?__libc_start_main;.*;time_nanosleep[^;]*;.*;\[sleeping\]$' 100 100
	diff expected <(frames_through time_nanosleep calls.php)
}
