# shellcheck shell=bash
# What the suites about Perl share. Load it after helpers, recording, roots and languages.

# The command, and the root that it runs in if any.
PERL=(perl)
PERL_ROOT=

# start_perl CASE
start_perl() {
	stop_background
	rm -f ready expected
	cp "$WORKLOADS/calls.pl" .
	if [[ -n $PERL_ROOT ]]; then
		start_in_root "$PERL_ROOT" "${PERL[@]}" calls.pl "$1" 2>perl.log
	else
		start_background "${PERL[@]}" calls.pl "$1" 2>perl.log
	fi
	wait_until test -s ready
}

# record_perl HZ MILLISECONDS [ARG...]: of CPU time.
record_perl() {
	start_recording -p "$PID" -U -F "$1" -o out.json "${@:3}"
	await_cpu "$PID" "$2"
	finish_recording INT
	sed -i 's/main:://g' out.folded
	split_off_language_frames
}

# A process's first samples, which have [perl] for their Perl frames, are as many as the machine's load makes them.
assert_whole_perl() {
	assert_share out.folded '\[incomplete\]' 0 1 ';<main>'
	assert_count "$(folded_share out.folded ';<main>')" 60 100 "the share with Perl frames"
}

check_split() {
	start_perl split_time
	record_perl "$FINE_HZ" 2700
	assert_share out.folded ';main;perl_run;<main>;split_time;sixty;burn$' 57 63 ';<main>'
	assert_share out.folded ';<main>;split_time;thirty;burn$' 27 33 ';<main>'
	assert_share out.folded ';<main>;split_time;ten;burn$' 7 13 ';<main>'
	assert_whole_perl
	show "$BATS_TEST_DESCRIPTION: $(split_figures)"
	"$EBPROF" report out.json --keep-dispatch -o kept.folded
	assert_share kept.folded ';perl_run;Perl_runops_standard[^;]*;<main>' 100 100 ';<main>;|;<main>_'
	"$EBPROF" report out.json --lines -o lines.folded
	assert_share lines.folded "calls.pl:$(line_of 'the hot line')\\)" 95 100 'burn '
}

line_of() {
	grep -n "$1" calls.pl | cut -d: -f1
}

check_calls() {
	local top='<main>;calls'
	start_perl calls
	record_perl "$FINE_HZ" 600
	assert_whole_perl
	assert_callers compare "$top;sorts"
	assert_callers by_value "$top;sorts"
	assert_callers matches "$top;callback;__ANON__.calls.pl:$(line_of 'sub callback')."
	assert_callers Größe::尺寸 "$top;objects"
	assert_callers Größe::DESTROY "$top;objects"
	assert_callers "Größe::__ANON__.calls.pl:$(line_of 'use overload')." "$top;objects"
	assert_callers in_fetch "$top;ties;Tied::FETCH"
	assert_callers in_eval "$top;evals;[(]eval[)]"
	assert_callers './loaded.pl;burn' "$top;loads"
	assert_callers on_alarm "$top;signals"
	assert_callers in_regex "$top;patterns"
	assert_callers CORE::match "$top;patterns"
	assert_callers lexical "$top;closures;__ANON__.calls.pl:$(line_of 'the closure')."
	assert_callers jumped "$top"
	assert_share out.folded '\[incomplete\]' 0 1 ';in_fetch'

	# Native frames stand between them, and dispatch frames do not.
	assert_share out.folded ';callback;([[]Util.so[^;]*|XS_List__Util_first);__ANON__[^;]*;matches' 100 100 ';matches'
	refute_stack out.folded '<main>.*;Perl_(runops|pp_|call_sv)'
	"$EBPROF" report out.json --keep-dispatch -o kept.folded
	assert_share kept.folded 'sorts.*;Perl_runops_standard[^;]*;main::compare' 100 100 'main::compare'
}

# The moments at which calls begin and end show no sub under another's caller.
check_churn() {
	start_perl churn
	record_perl "$FINE_HZ" 600
	assert_whole_perl
	assert_callers left_leaf '<main>;churn;left'
	assert_callers right_leaf '<main>;churn(;__ANON__[^;]*)?;right'
	assert_callers thrower '<main>;churn;throws'
	assert_callers left '<main>;churn'
	assert_callers throws '<main>;churn'
}

check_threads() {
	start_perl threads
	record_perl 999 400
	assert_callers in_first '<main>;threads'
	assert_share language.folded '^perl;in_second(;burn)?$' 100 100 'in_second'
}

check_backtrace() {
	start_perl deep
	wait_until test -s expected
	record_perl 499 500
	assert_at_least "$(wc -l <expected)" 530 "the depth"
	diff expected <(frames_through main::burn calls.pl | head -n -1)

	start_perl asleep
	wait_until is_asleep
	record -p "$PID" --wall -d 0.2 -o out.json
	assert_share out.folded '^[^;]*;(_start;)?__libc_start_main;.*;CORE::sleep[^;]*;.*;\[sleeping\]$' 100 100
	diff expected <(frames_through CORE::sleep calls.pl | head -n -1)
}
