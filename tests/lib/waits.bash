# shellcheck shell=bash
# What the suites about waits share. Load it after recording.

# measured NAME [FILE]: a figure that the workload printed, in microseconds.
measured() {
	awk -v name="$1" '$1 == name { sum += $2 } END { printf "%.0f\n", sum }' "${2:-measured}"
}

# in_state STATE: the pattern of the stacks of such waits, with or without a waker.
in_state() {
	printf '.*;\\[%s\\](;|$)' "$1"
}

# assert_time PATTERN MICROSECONDS WHOLE POINTS: the time in out.folded, give or take that many hundredths of WHOLE,
# and what has been stolen since STOLEN was set.
assert_time() {
	local slack=$(($3 * $4 / 100))
	[[ -z ${STOLEN:-} ]] || slack=$((slack + $(stolen_us) - STOLEN))
	assert_count "$(folded_total out.folded "$1")" $(($2 - slack)) $(($2 + slack)) "/$1/" && return
	show_hottest_stacks out.folded
	return 1
}

# Makes a cgroup below the test's own with a quota of 0.2 CPU, and sets QUOTA to its folder.
make_quota_cgroup() {
	local v1 v2
	v1=$(awk '$3 == "cgroup" && $4 ~ /(^|,)cpu(,|$)/ { print $2; exit }' /proc/mounts)
	v2=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts)
	if [[ $v1 ]]; then
		QUOTA=$v1$(awk -F: '$2 ~ /(^|,)cpu(,|$)/ { print $3 }' /proc/self/cgroup)/ebprof-test-$BASHPID
		mkdir "$QUOTA" && echo 20000 >"$QUOTA/cpu.cfs_quota_us"
	else
		QUOTA=$v2$(sed -n 's/^0:://p' /proc/self/cgroup)/ebprof-test-$BASHPID
		mkdir "$QUOTA" && [[ -e $QUOTA/cpu.max ]] && echo '20000 100000' >"$QUOTA/cpu.max"
	fi
}

# The time for which the kernel has throttled QUOTA, in microseconds.
throttled_us() {
	awk '$1 == "throttled_time" { printf "%.0f\n", $2 / 1000 } $1 == "throttled_usec" { print $2 }' "$QUOTA/cpu.stat"
}

# all_asleep PID
all_asleep() {
	! grep -qs '^State:[[:space:]]*[^S[:space:]]' "/proc/$1/task/"*/status
}
