#!/usr/bin/env bats
# The shipped unit's flags in a quarter of its memory, on a busy build host. BUILD_HOST_SECONDS sets the length.
# bats file_tags=test-all

load ../lib/helpers
load ../lib/recording
load ../lib/memory

teardown() {
	remove_memory_cgroup
}

@test "in 128 MB, beside compilers, short programs, Chromium and a JVM, every window is written" {
	require_root
	require_mount_namespace
	require_command g++ chromium java
	local seconds=${BUILD_HOST_SECONDS:-600} flags window windows
	read -ra flags < <(sed -En 's|^ExecStart=ebprof (.*) -o .*|\1|p' "$ROOT/tools/deploy/ebprof.service")
	assert_matches "${flags[*]}" '^-a --every 1m '
	make_memory_cgroup 128

	# shellcheck disable=SC2016
	run -0 unshare -pf --mount-proc --kill-child "$WORKLOADS/build-host.sh" "$seconds" \
		sh -c 'echo 0 >"$0/cgroup.procs" && exec "$@"' "$LIMITED" \
		"$EBPROF" "${flags[@]}" -o 'window-%t.json.gz' --stats stats.json
	show "$output"
	show "$(jq -c '{max_memory_bytes, peak_rss_bytes, bpf_bytes, shed}' stats.json)"

	windows=(window-*.json.gz)
	assert_equal ${#windows[@]} $(((seconds + 59) / 60))
	assert_equal "$(account .truncated_stacks)" 0
	for window in "${windows[@]}"; do
		"$EBPROF" report -o out.folded "$window"
		assert_stack out.folded '^cc1plus;'
		assert_stack out.folded '^test-[0-9]+;.*;main;.*regex'
		assert_stack out.folded '^chromium;'
		assert_stack out.folded '^java;.*Hot\.fib'
	done
}
