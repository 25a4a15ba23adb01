#!/usr/bin/env bats
# Erlang's and Elixir's frames among native ones, on each supported version.
# shellcheck disable=SC2034 # lib/erlang.bash reads the variables

load ../lib/helpers
load ../lib/recording
load ../lib/roots
load ../lib/languages
load ../lib/erlang

setup_file() {
	require_root
	require_command erlc
	compile_workload calls.erl
}

check_all() {
	check_split
	check_calls
	check_churn
	check_backtrace
	check_reload
}

# copy_emulator: makes ERLANG_BIN a folder in which beam.smp may be changed.
copy_emulator() {
	ERLANG_BIN=$PWD/bin
	mkdir bin
	cp "$ERLANG"/erts-*/bin/{erlexec,beam.smp,erl_child_setup,inet_gethost} bin
}

# use_conda VERSION
use_conda() {
	local folder
	folder=$(conda_package "erlang=$1")
	ERLANG=$folder/lib/erlang
	export LD_LIBRARY_PATH=$folder/lib
	compile_again
}

@test "the system's Erlang: shares" {
	check_split
}

@test "BIFs, NIFs, the collector and dirty schedulers, and their activities" {
	check_calls
	"$EBPROF" report out.json --group-by activity -o activities.folded
	assert_share activities.folded '^\[GC\];' 100 100 ';erts_garbage_collect'
	assert_share activities.folded '^\[spinning\];' 100 100 ';erts_schedule;scheduler_wait$'
	assert_share activities.folded '^\[application\];' 100 100 'burn/2_\[j\]$'
	"$EBPROF" report out.json -o summary.txt
	run -0 sed -n '/Own code/,/^$/s/,.*//p' summary.txt
	assert_matches "$output" 'calls:'
	refute_matches "$output" 'lists:|zlib:|prim_file:|process_main'
}

@test "return addresses that earlier calls have left are no frames" {
	check_churn
}

@test "a stack that the collector has just freed does not run on into another" {
	start_erlang collect +S 1
	record_erlang 800
	assert_count_at_least "$(folded_total out.folded ';collect/0')" 100 "the samples in collect"
	refute_stack out.folded ';collect/0;(.*;)?(collect/0|forever/1|[a-z]*_server:)'
}

@test "Erlang's own backtrace, on and off the CPU" {
	check_backtrace
}

@test "a module that is loaded again never has the names or lines of another version" {
	check_reload
}

@test "Elixir's functions have the names of its own backtrace" {
	require_command elixir
	LC_ALL=C.UTF-8 start_background elixir "$WORKLOADS/calls.exs"
	wait_until test -s expected
	record_erlang 500
	assert_matches "$(<expected)" 'anonymous fn/1 in Shop.Cart.total/1'
	diff expected <(frames_through Shop.Cart.burn/2 calls.exs | sed -E -e 's/ [0-9]+$//' -e 's/ \([^()]*\)$//' -e '1d;$d')
}

@test "another version is named in the hint" {
	copy_emulator
	perl -0777 -pi -e 's|Erlang/OTP \d\d%s|Erlang/OTP 99%s|' bin/beam.smp
	start_erlang split
	record_erlang 200
	assert_matches "$(<record.log)" 'cannot read the frames of Erlang/OTP 99; it reads OTP 25 to 29'
	refute_stack out.folded 'burn/2'
}

# bats test_tags=test-all
@test "of a huge stack, both ends show, and the gap is marked" {
	start_erlang huge
	record_erlang 500
	assert_share out.folded ';\[incomplete\];.*;forever/1;huge/0;\[erlang\];huge/1;huge/1;burn/2$' 100 100 'burn/2$'
}

# bats test_tags=test-all
@test "a tracer's frames do not show" {
	start_erlang traced
	record_erlang 1000
	# The function that is returning has left no address. How long its trace takes to send depends on the machine.
	refute_stack out.folded '(thirty|ten|burn)/.;.*erts_trace_return'
	# As in assert_whole_erlang, the first samples, which have no function, do not count.
	assert_equal "$(folded_total out.folded "^${SCHEDULER/;/;.incomplete.;};forever/1;.*;erts_trace_return")" \
		"$(folded_total out.folded 'incomplete.*/[0-9].*;erts_trace_return')"
	sed -i '/;erts_trace_return/d' out.folded
	assert_whole_erlang
	assert_callers burn/2 'forever/1;split/0;(sixty|thirty|ten)/0'
}

# bats test_tags=test-all
@test "an Erlang that starts during the recording" {
	cp "$BIN/calls.beam" .
	record -F 999 -- erl -noinput -run calls main split -eval 'timer:sleep(2000), halt()'
	split_off_erlang_frames
	assert_whole_erlang 3
	assert_callers burn/2 'forever/1;split/0;(sixty|thirty|ten)/0'
}

# bats test_tags=test-all
@test "with +JPperf, whose frames differ; and perf events then keep its frame pointers" {
	require_arch x86_64
	use_debian bookworm
	check_calls +JPperf true
	check_churn +JPperf true
	check_backtrace +JPperf true
	start_erlang split +JPperf true
	EBPROF_BACKEND=perf record_erlang 300
	assert_stack out.folded ';forever/1;split/0;sixty/0;burn/2$'
}

# bats test_tags=test-all
@test "perf events alone give a marker, and a hint" {
	start_erlang split
	EBPROF_BACKEND=perf record_erlang 500
	assert_stack out.folded ';process_main;\[erlang\]$'
	assert_matches "$(<record.log)" 'use the BPF backend'
}

# bats test_tags=test-all
@test "OTP 26, stripped" {
	use_conda 26
	copy_emulator
	strip bin/beam.smp
	check_all
}

# bats test_tags=test-all
@test "Debian 13's OTP 27, in a container" {
	use_debian trixie
	compile_again
	check_all
}

# bats test_tags=test-all
@test "OTP 28, stripped" {
	use_conda 28
	copy_emulator
	strip bin/beam.smp
	check_all
}

# bats test_tags=test-all
@test "OTP 29, which exports too little to be read when stripped" {
	use_conda 29
	check_all
	copy_emulator
	strip bin/beam.smp
	start_erlang split
	record_erlang 200
	assert_matches "$(<record.log)" 'Erlang/OTP 29 without symbols.*not stripped'
}
