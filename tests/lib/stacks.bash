# shellcheck shell=bash
# Assertions on the stacks in out.folded, for workloads whose calls are known. Load it after recording.

# Any frames of the C library, and of its start-up code, which have names only where debug files are installed.
LIBC='(;[^;]+)*'
export LIBC

# sample PROGRAM [ARG...]: user stacks of one of the compiled workloads. A starved guest misses most of its timer
# interrupts, so there a case is given more and more time, until it has enough samples.
sample() {
	local milliseconds
	record -U -F 999 --group-by none -- "$BIN/$1" "${@:2}"
	[[ -n ${EBPROF_GUEST:-} && ${2:-/} != /* ]] || return 0
	for milliseconds in 2000 8000; do
		(($(account .samples) < 150)) || break
		record -U -F 999 --group-by none -- "$BIN/$1" "$2" "$milliseconds"
	done
}

# assert_exact FUNCTION STACK: 97% of the samples in or below FUNCTION have STACK, from the root down to it.
assert_exact() {
	assert_count_at_least "$(folded_total out.folded "(^|;)$1(;|\$)")" 50 "the count of samples in $1"
	assert_share out.folded "^$2(;|\$)" 97 100 "(^|;)$1(;|\$)"
}

# assert_callers A B C...: in every sample, B is called by A, C by B, and so on, unless the stack is cut there.
assert_callers() {
	local wrong
	wrong=$(CHAIN=$* awk 'BEGIN { for (i = split(ENVIRON["CHAIN"], chain, " "); i > 1; i--) caller[chain[i]] = chain[i - 1] }
		{ sub(/ [0-9]+$/, ""); for (i = split($0, frames, ";"); i > 0; i--)
			if (frames[i] in caller && frames[i - 1] != caller[frames[i]] && frames[i - 1] != "[incomplete]") print }' out.folded)
	[[ -z $wrong ]] || fail "wrong callers:" "$wrong"
}

# assert_chain A B C...: both of the above, for calls that start in main.
assert_chain() {
	local IFS=';'
	local chain="$*"
	IFS=$' \t\n'
	assert_exact "${*: -1}" "_start$LIBC;main;$chain"
	assert_callers main "$@"
}

# assert_exact_or_cut FUNCTION STACK CUT: as assert_exact. Perf events copy only 64 KB of one stack, so with them the stack
# must be marked, and hold the frames CUT.
assert_exact_or_cut() {
	if on_perf_backend; then
		assert_exact "$1" "\\[incomplete\\];$3"
	else
		assert_exact "$1" "$2"
	fi
}

# assert_short_calls PROGRAM: its functions that are little but prologue and epilogue have exact stacks.
assert_short_calls() {
	sample "$1" short_calls 400
	assert_chain short_calls switching
	assert_callers switching shrink_wrapped frameless
	assert_stack out.folded ';shrink_wrapped;frameless$'
	assert_share out.folded '\[incomplete\]' 0 3
}

# assert_plt_stub PROGRAM: for a build of plt_faults, each sample on the stub has its name and its exact callers.
# The faults come in a burst, three to a call, so there are no more than the perf backend's ring holds.
assert_plt_stub() {
	# A program that ends within eight timer ticks of being written may get no names.
	sleep 0.1
	record -U -e page-faults:u -c 1 --group-by none -- "$BIN/$1" 50
	assert_equal "$(folded_total out.folded "^$ENTRY;call_stub;strlen@plt\$")" 50
}
