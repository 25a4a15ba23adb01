# shellcheck shell=bash
# A cgroup with a memory limit, for ebprof to run in. Load it after helpers.

# make_memory_cgroup MEGABYTES: makes it below the test's own, without swap, and sets LIMITED to its folder.
make_memory_cgroup() {
	local v1 v2 bytes=$(($1 << 20))
	v1=$(awk '$3 == "cgroup" && $4 ~ /(^|,)memory(,|$)/ { print $2; exit }' /proc/mounts)
	v2=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts)
	if [[ $v1 ]]; then
		LIMITED=$v1$(awk -F: '$2 ~ /(^|,)memory(,|$)/ { print $3 }' /proc/self/cgroup)/ebprof-test-$BASHPID
		mkdir "$LIMITED" && echo $bytes >"$LIMITED/memory.limit_in_bytes" && echo 0 >"$LIMITED/memory.swappiness"
	else
		# A v2 cgroup that has processes cannot give its children a controller, so this one is the root's child.
		[[ $(<"$v2/cgroup.subtree_control") == *memory* || -z ${EBPROF_GUEST:-} ]] || echo +memory >"$v2/cgroup.subtree_control"
		LIMITED=$v2/ebprof-test-$BASHPID
		mkdir "$LIMITED" && [[ -e $LIMITED/memory.max ]] && echo $bytes >"$LIMITED/memory.max" &&
			{ [[ ! -e $LIMITED/memory.swap.max ]] || echo 0 >"$LIMITED/memory.swap.max"; }
	fi || skip "no cgroup with a memory limit can be made here"
}

# in_memory_cgroup COMMAND...
in_memory_cgroup() {
	# shellcheck disable=SC2016
	sh -c 'echo 0 >"$0/cgroup.procs" && exec "$@"' "$LIMITED" "$@"
}

remove_memory_cgroup() {
	[[ ! -d ${LIMITED:-} ]] || wait_until rmdir "$LIMITED"
}
