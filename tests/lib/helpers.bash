# shellcheck shell=bash
# What every bats suite shares: paths, workloads, background processes, assertions and skips.
# It also runs in the guests, whose tools are busybox's.

bats_require_minimum_version 1.5.0

ROOT=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd)
EBPROF=${EBPROF:-$ROOT/build/ebprof}
# A broken BPF program must fail the tests, so no recording may fall back to perf events unless it says --backend auto.
export EBPROF_BACKEND=bpf
# With EBPROF_TEST_PERF, every recording uses perf events. Its value is root, nobody, or old-syscalls: as root, with
# only the system calls of Linux 4.18 and no bpf().
[[ -z ${EBPROF_TEST_PERF:-} ]] || EBPROF_BACKEND=perf
if [[ ${EBPROF_TEST_PERF:-root} != root ]]; then
	export EBPROF_BINARY=${EBPROF_BINARY:-$EBPROF}
	EBPROF=$ROOT/tests/lib/perf_backend.sh
fi
WORKLOADS=$ROOT/tests/workloads
NODE_BIN=$ROOT/tests/node_modules/.bin
# Where compile_workload puts its programs. They last as long as the suite.
BIN=${PREBUILT_WORKLOADS:-${BATS_FILE_TMPDIR:-}}
export ROOT EBPROF WORKLOADS NODE_BIN BIN
# Under `sudo make test`, ebprof would otherwise run each COMMAND as the invoking user.
unset SUDO_UID SUDO_GID SUDO_USER

# shellcheck source=assertions.bash
source "$ROOT/tests/lib/assertions.bash"

# A suite that defines its own setup or teardown calls these two from it.
enter_test_directory() {
	cd "$BATS_TEST_TMPDIR" || return
}

# Ends all that start_background started in this test, or in setup_file when called from teardown_file.
stop_background() {
	local list=${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/.background pid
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

# conda_package NAME[=VERSION]: prints the folder of a package of conda-forge, or fails.
conda_package() {
	[[ ${EBPROF_TEST_TIER:-all} == all ]] || fail "a case that uses conda-forge needs the tag test-all" || return
	"$ROOT/tools/fetch-conda" "$1"
}

# show TEXT: has the runner print it, also if the case passes.
show() {
	local line
	while IFS= read -r line; do echo "# show: $line"; done <<<"$1" >&3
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

on_perf_backend() {
	[[ -n ${EBPROF_TEST_PERF:-} ]]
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
