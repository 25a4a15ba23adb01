#!/usr/bin/env bats
# The memory limit of cgroup v2, which the host may lack.
# kernels: 6.12
# bats file_tags=test-all

load ../lib/helpers
load ../lib/recording
load ../lib/memory

setup_file() {
	compile_workload wander
}

teardown() {
	stop_background
	remove_memory_cgroup
}

@test "memory.high is the limit where it is below memory.max, and ebprof stays under it" {
	require_guest
	make_memory_cgroup 200
	echo 30M >"$LIMITED/memory.high"
	start_background "$BIN/wander" 600000
	run -0 in_memory_cgroup "$EBPROF" -p "$PID" -F 499 -o out.json.gz --stats stats.json \
		-- "$WORKLOADS/await-cpu.sh" "$PID" 10000
	assert_between "$(account .max_memory_bytes)" $((26 << 20)) $((30 << 20))
	assert_at_least "$(account .truncated_stacks)" 1
	assert_matches "$(<"$LIMITED/memory.events")" $'\nhigh 0\n'
}
