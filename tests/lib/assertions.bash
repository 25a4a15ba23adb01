# shellcheck shell=bash
# Assertions, and the rule for retries. helpers.bash loads this. Patterns are POSIX extended regular expressions.

fail() {
	printf '%s\n' "$@" >&2
	return 1
}

# assert_equal ACTUAL EXPECTED
assert_equal() {
	[[ $1 == "$2" ]] || fail "expected: $2" "but got:  $1"
}

# assert_matches TEXT PATTERN
assert_matches() {
	[[ $1 =~ $2 ]] || fail "expected a match of: $2" "in: $1"
}

# refute_matches TEXT PATTERN
refute_matches() {
	[[ ! $1 =~ $2 ]] || fail "expected no match of: $2" "in: $1"
}

# assert_exit_status PID STATUS: waits for a background process.
assert_exit_status() {
	local actual=0
	wait "$1" || actual=$?
	((actual == $2)) || fail "the exit status is $actual, not $2"
}

is_number() {
	[[ $1 =~ ^-?[0-9.]+(e[-+]?[0-9]+)?$ ]]
}

# is_true EXPRESSION: arithmetic with fractions.
is_true() {
	awk "BEGIN { exit !($1) }"
}

# assert_between VALUE LOW HIGH [WHAT]: the bounds are included, and may be expressions with fractions.
assert_between() {
	if is_number "$1" && is_true "$1 >= $2 && $1 <= $3"; then return; fi
	fail "${4:-the value} is '$1', not between $2 and $3"
}

# assert_at_least VALUE LOW [WHAT]
assert_at_least() {
	assert_between "$1" "$2" 1e30 "${3:-}"
}

# assert_near VALUE EXPECTED PERCENT [WHAT]
assert_near() {
	assert_between "$1" "$2 * (1 - $3 / 100)" "$2 * (1 + $3 / 100)" "${4:-}"
}

# The time that a hypervisor has taken from the CPUs. No timer fires in it, and a thread neither runs nor waits.
stolen_us() {
	awk '$1 == "cpu" { printf "%.0f\n", $9 * 10000 }' /proc/stat
}

STOLEN_AT_START=$(stolen_us)
STARTED_AT_US=${EPOCHREALTIME//[^0-9]/}
MIN_STOLEN_US=30000
MAX_RETRIES=2

elapsed_us() {
	echo $((${EPOCHREALTIME//[^0-9]/} - STARTED_AT_US))
}

# excuse_stolen_time VALUE LOW HIGH WHAT: for a count that missed its bounds. If time was stolen, it says so and starts
# the case again. It ends the case at once, so that no later failure of another kind can use the retry.
# Stolen time changes the right answer, and a host can steal for minutes on end. So in the last try the count may be
# off by the share of the time that was stolen, up to half.
excuse_stolen_time() {
	local stolen=$(($(stolen_us) - STOLEN_AT_START)) try=${BATS_TEST_TRY_NUMBER:-0} percent
	local cause="$BATS_TEST_DESCRIPTION: $4 is $1, and $((stolen / 1000)) ms were stolen"
	((stolen >= MIN_STOLEN_US && try >= 1 && BASHPID == $$)) || return
	if ((try <= MAX_RETRIES)); then
		echo "# retry: $cause" >&3
		# shellcheck disable=SC2034 # bats reads it when the case has ended
		BATS_TEST_RETRIES=$try
		exit 1
	fi
	percent=$((100 * stolen / $(elapsed_us)))
	((percent <= 50)) || percent=50
	is_true "$1 >= ($2) * (1 - $percent / 100) && $1 <= ($3) * (1 + $percent / 100)" &&
		echo "# show: allowed $percent% more: $cause" >&3
}

# assert_count VALUE LOW HIGH [WHAT]: assert_between for a number of samples or a sampled time, which stolen time
# distorts. A count that must be 0 says that something never happens, so it is not retried.
assert_count() {
	assert_between "$@" && return
	is_number "$1" && is_true "$3 > 0" && excuse_stolen_time "$1" "$2" "$3" "${4:-the count}"
}

# assert_count_at_least VALUE LOW [WHAT]
assert_count_at_least() {
	assert_count "$1" "$2" 1e30 "${3:-}"
}

# assert_count_near VALUE EXPECTED PERCENT [WHAT]
assert_count_near() {
	assert_count "$1" "$2 * (1 - $3 / 100)" "$2 * (1 + $3 / 100)" "${4:-}"
}

# folded_total FILE [PATTERN]: the summed count of the stacks that match. The count is not part of the stack.
folded_total() {
	PATTERN=${2:-^} awk '{ count = $NF; sub(/ [0-9]+$/, "") } $0 ~ ENVIRON["PATTERN"] { sum += count }
		END { printf "%.0f\n", sum }' "$1"
}

# folded_share FILE PATTERN [AMONG]: those stacks as a percentage of all, or of the ones that match AMONG.
folded_share() {
	PATTERN=$2 AMONG=${3:-^} awk '{ count = $NF; sub(/ [0-9]+$/, "") }
		$0 ~ ENVIRON["AMONG"] { all += count; if ($0 ~ ENVIRON["PATTERN"]) sum += count }
		END { if (all) printf "%.6f\n", 100 * sum / all; else print "no stacks" }' "$1"
}

show_hottest_stacks() {
	awk '{ print $NF, $0 }' "$1" | sort -rn | head -n 12 | sed -E 's/^(.{200}).+(.{400})$/\1 ... \2/' >&2
}

# assert_share FILE PATTERN LOW HIGH [AMONG]: bounds on folded_share. Only a split is retried, that is, a range that has
# neither 0 nor 100 as a bound. "At least so many have this stack" and "at most so many" are about right frames.
assert_share() {
	local share
	share=$(folded_share "$1" "$2" "${5:-}")
	assert_between "$share" "$3" "$4" "the share of /$2/" && return
	if [[ $4 == 100 ]]; then
		show_hottest_stacks <(PATTERN=$2 AMONG=${5:-^} awk '{ stack = $0; sub(/ [0-9]+$/, "", stack) }
			stack ~ ENVIRON["AMONG"] && stack !~ ENVIRON["PATTERN"]' "$1")
	else
		show_hottest_stacks "$1"
	fi
	is_number "$share" && is_true "$3 > 0 && $4 < 100" && excuse_stolen_time "$share" "$3" "$4" "the share of /$2/"
}

# assert_stack FILE PATTERN: some stack matches.
assert_stack() {
	(($(folded_total "$1" "$2") > 0)) && return
	show_hottest_stacks "$1"
	fail "no stack matches /$2/"
}

# refute_stack FILE PATTERN: there are stacks, and none matches.
refute_stack() {
	[[ -s $1 ]] || fail "$1 has no stacks, so it proves nothing about /$2/" || return
	(($(folded_total "$1" "$2") == 0)) || fail "stacks match /$2/:" "$(sed 's/ [0-9]*$//' "$1" | grep -E -m 5 -- "$2")"
}
