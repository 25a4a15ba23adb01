# shellcheck shell=bash
# What every bats suite shares: paths, workloads, background processes, folded-stack arithmetic, assertions, skips.
# It also runs in the guests, whose tools are busybox's. Patterns are POSIX extended regular expressions.

bats_require_minimum_version 1.5.0

ROOT=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd)
EBPROF=${EBPROF:-$ROOT/build/ebprof}
WORKLOADS=$ROOT/tests/workloads
NODE_BIN=$ROOT/tests/node_modules/.bin
# Where compile_workload puts its programs. They last as long as the suite.
BIN=${PREBUILT_WORKLOADS:-${BATS_FILE_TMPDIR:-}}
export ROOT EBPROF WORKLOADS NODE_BIN BIN
# Under `sudo make test`, ebprof would otherwise run each COMMAND as the invoking user.
unset SUDO_UID SUDO_GID SUDO_USER

# The time that a hypervisor has taken from the CPUs. It passes on the wall, and yet a thread neither runs nor waits.
stolen_us() {
	awk '$1 == "cpu" { printf "%.0f\n", $9 * 10000 }' /proc/stat
}

STOLEN_AT_START=$(stolen_us)

# No timer fires while a CPU is stolen, so such a run measured the hypervisor. If the case failed, it is run again.
# shellcheck disable=SC2034 # bats reads it after the teardown
repeat_if_disturbed() {
	BATS_TEST_RETRIES=0
	(($(stolen_us) - STOLEN_AT_START < 30000)) || BATS_TEST_RETRIES=2
}

# A suite that defines its own setup or teardown calls these two from it.
enter_test_directory() {
	cd "$BATS_TEST_TMPDIR" || return
}

# Ends all that start_background started in this test, or in setup_file when called from teardown_file.
stop_background() {
	local list=${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/.background pid
	repeat_if_disturbed
	[[ -f $list ]] || return 0
	while read -r pid; do
		kill -KILL -- "-$pid" || true
		wait "$pid" || true
	done <"$list" 2>/dev/null
	rm "$list"
}

setup() {
	enter_test_directory
}

teardown() {
	stop_background
}

# compile_workload [--as NAME] SOURCE [FLAG...]
# Builds tests/workloads/SOURCE (".c" may be left off) as $BIN/NAME, optimised and without frame pointers.
# In a guest it does nothing: tools/vm has run the suite's compile_workload lines beforehand.
compile_workload() {
	[[ -z ${PREBUILT_WORKLOADS:-} ]] || return 0
	"$ROOT/tools/compile-workload" "$BIN" "$@"
}

# start_background COMMAND...: starts it in a process group of its own, with SIGINT in force, and sets PID.
start_background() {
	set -m
	"$@" </dev/null 3>&- &
	PID=$!
	set +m
	echo "$PID" >>"${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/.background"
}

# wait_until COMMAND...: retries until it succeeds. Gives up after a minute or more.
wait_until() {
	local try
	for ((try = 0; try < 1200; try++)); do
		"$@" && return
		sleep 0.05
	done
	fail "gave up waiting for: $*"
}

# cpu_ms PID: the CPU time that the process has used, with all its threads.
cpu_ms() {
	local stat fields
	stat=$(<"/proc/$1/stat")
	read -ra fields <<<"${stat##*) }"
	echo $(((fields[11] + fields[12]) * 10))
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
		END { if (all) printf "%.2f\n", 100 * sum / all; else print "no stacks" }' "$1"
}

# mozilla ARG...: asks Mozilla's loader about the profile that mozilla_load FILE has given it.
mozilla() {
	"$NODE_BIN/profiler-cli" "$@" --session s
}

# Its own `load` gives the daemon half a second to start, which a busy machine does not grant. A client that comes too
# early removes the session as stale, so the log is asked.
mozilla_load() {
	export PROFILER_CLI_SESSION_DIR=$PWD/$1.d
	start_background "$NODE_BIN/profiler-cli" --daemon "$PWD/$1" --session s
	wait_until grep -qs "Profile loaded successfully" "$PROFILER_CLI_SESSION_DIR/s.log"
}

fail() {
	printf '%s\n' "$@" >&2
	return 1
}

# assert_between VALUE LOW HIGH [WHAT]: the bounds count, and fractions are allowed.
assert_between() {
	if [[ $1 =~ ^-?[0-9.]+(e[-+]?[0-9]+)?$ ]] && awk "BEGIN { exit !($1 >= $2 && $1 <= $3) }"; then return; fi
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

show_hottest_stacks() {
	awk '{ print $NF, $0 }' "$1" | sort -rn | head -n 12 | cut -c 1-600 >&2
}

# assert_share FILE PATTERN LOW HIGH [AMONG]: bounds on folded_share.
assert_share() {
	assert_between "$(folded_share "$1" "$2" "${5:-}")" "$3" "$4" "the share of /$2/" && return
	show_hottest_stacks "$1"
	return 1
}

# assert_stack FILE PATTERN: some stack matches.
assert_stack() {
	(($(folded_total "$1" "$2") > 0)) && return
	show_hottest_stacks "$1"
	fail "no stack matches /$2/"
}

# refute_stack FILE PATTERN: no stack matches.
refute_stack() {
	(($(folded_total "$1" "$2") == 0)) || fail "stacks match /$2/:" "$(sed 's/ [0-9]*$//' "$1" | grep -E -m 5 -- "$2")"
}

require_root() {
	((EUID == 0)) || skip "recording needs root"
}

# require_command NAME...
require_command() {
	local name
	for name; do
		command -v "$name" >/dev/null || skip "$name is not installed"
	done
}

# require_arch x86_64|aarch64
require_arch() {
	[[ $(uname -m) == "$1" ]] || skip "this case is for $1"
}

# unshare cannot make the mounts private, and no container can start, where the root is a plain folder.
require_mount_namespace() {
	unshare -m true 2>/dev/null ||
		skip "no mount namespace can be made here; before a chroot, bind-mount its folder onto itself"
}

# For cases that change the machine: sysctls, CPUs, modules.
require_guest() {
	[[ -n ${EBPROF_GUEST:-} ]] || skip "it changes the machine, so it runs only under tools/vm"
}
