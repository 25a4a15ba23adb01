# shellcheck shell=bash
# What the suites about recording share. Load it after helpers.

# The frames from a program's entry point to main. Without debug files, the one before main has no name.
ENTRY='_start;__libc_start_main[^;]*;[^;]+;main'
# From glibc 2.41 on, read makes its system call two helpers down, and on arm64 it jumps to them.
# shellcheck disable=SC2034
READ='(read|(read;)?([^;]*(libc[.]so|syscall_cancel)[^;]*;)?[^;]*(libc[.]so|syscall_cancel)[^;]*)'
# The rate for shares that must be right within 2 points. A task that shares its CPU is sampled by chance, so it takes
# thousands of samples, at a rate that does not fall in step with the scheduler's tick.
FINE_HZ=2741
export ENTRY FINE_HZ

# record ARG...: into out.folded and stats.json, with standard error in record.log.
record() {
	"$EBPROF" --no-inline -o out.folded --stats stats.json "$@" 2>record.log || fail "status $?: $(<record.log)"
}

# start_recording ARG...: the same in the background. Sets RECORDER, and returns once its events are open.
start_recording() {
	local PID
	start_background "$EBPROF" --no-inline -o out.folded --stats stats.json "$@" 2>record.log
	RECORDER=$PID
	wait_until has_perf_events "$RECORDER"
}

has_perf_events() {
	# The perf backend opens its events one by one, and has them all once its drain thread runs.
	[[ ${EBPROF_BACKEND:-} == bpf ]] || grep -qsx ebprof-drain "/proc/$1/task"/*/comm || return
	[[ $(find "/proc/$1/fd" -type l -exec readlink {} \; 2>/dev/null) == *perf_event* ]]
}

# finish_recording [SIGNAL]: waits for the recorder, which must succeed.
finish_recording() {
	[[ -z ${1:-} ]] || kill "-$1" "$RECORDER"
	wait "$RECORDER" || fail "status $?: $(<record.log)"
}

# record_until_used PID MILLISECONDS ARG...: records for as long as it takes PID to use that much more CPU time.
record_until_used() {
	record "${@:3}" -- "$WORKLOADS/await-cpu.sh" "$1" "$2"
}

await_cpu() {
	"$WORKLOADS/await-cpu.sh" "$@"
}

# account FILTER: a figure of stats.json.
account() {
	jq -r "$1" stats.json
}

# assert_points PATTERN PERCENT [AMONG]: the share in out.folded, within 2 points.
assert_points() {
	assert_share out.folded "$1" $(($2 - 2)) $(($2 + 2)) "${3:-}"
}

# assert_split PREFIX: the stacks that start so hold the workload split's 60/30/10, exactly as it calls them.
assert_split() {
	assert_points "^$1;work;sixty;burn(;|\$)" 60 "^$1;"
	assert_points "^$1;work;thirty;burn(;|\$)" 30 "^$1;"
	assert_points "^$1;work;ten;burn(;|\$)" 10 "^$1;"
}

assert_whole() {
	assert_share out.folded '\[incomplete\]' 0 1
}

# The first CPU that this test may run on, and the last.
allowed_cpus() {
	sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status | tr ',-' '\n' | sed -n '1p;$p' | xargs
}

# Makes a folder that the user nobody can reach and write, with copies of ebprof and of these programs, and enters it.
enter_public_directory() {
	PUBLIC=$(mktemp -d -p /var/tmp)
	cp "$EBPROF" "$@" "$PUBLIC"
	chmod -R a+rwX "$PUBLIC"
	cd "$PUBLIC" || return
}

as_nobody() {
	setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
}

teardown() {
	stop_background
	[[ -z ${PUBLIC:-} ]] || rm -rf "$PUBLIC"
}

# In out.folded of the workload `mixed`. Before main, the dynamic loader also reads, and now and then has a sample there.
assert_reads_come_from_main() {
	grep -v ';_dl_catch_exception;' out.folded >reads.folded
	assert_share reads.folded "^mixed;$ENTRY;read_zeros;$READ;([^;]*_\[k\];)+vfs_read_\[k\]" 100 100 vfs_read
}
