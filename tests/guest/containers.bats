#!/usr/bin/env bats
# Real runc under pure cgroup v2. Containers start slowly in emulation, so one case asks everything.
# kernels: 5.10
# more kernels in test-all: 6.1 arm64-5.10
# vm: --steady --module overlay --with runc --with unshare --with nsenter

load ../lib/helpers
load ../lib/container_helpers

setup_file() {
	compile_workload --as alpha contained -DHOT=alpha_hot
	compile_workload --as gamma contained -DHOT=gamma_hot
}

teardown() {
	stop_host
}

@test "containers are named and measured from the host, and one is recorded from inside" {
	start_host
	start_container web alpha
	start_container batch gamma '.linux.resources.cpu = {quota: 2000, period: 100000}'

	on_host "$EBPROF" -a -U -F 999 -d 1.5 --no-inline -o out.txt -o out.json
	assert_matches "$(<out.txt)" 'batch: throttled in [0-9]+ of [0-9]+ periods, quota 0.02 CPU'
	refute_matches "$(<out.txt)" 'web: throttled'
	assert_matches "$(grep '^ *web ' out.txt)" alpha_hot
	assert_matches "$(grep '^ *batch ' out.txt)" gamma_hot
	assert_equal "$(jq -r '[.meta.ebprof.containers[] | select(.name | IN("batch", "web")) |
		"\(.name):\(.runtime)"] | sort | join(" ")' out.json)" 'batch:runc web:runc'

	in_profiler_container own /ebprof -a -U -F 499 --no-inline --group-by pid -o - -- /app 200 >own.folded
	assert_share own.folded "^[0-9][0-9]?${ROOTED}alpha_hot" 90 100 '_hot|unknown'
	refute_stack own.folded gamma_hot
}

# bats test_tags=test-all
@test "a container is the target, on and off the CPU" {
	start_host
	start_container web alpha
	start_container batch gamma
	on_host "$EBPROF" --container web --wall -U -F 999 -d 2 --no-inline --group-by container -o out.folded
	assert_near "$(folded_total out.folded '^web;')" 2000000 5
	assert_stack out.folded "^web${ROOTED}alpha_hot\$"
	assert_share out.folded "^web${ROOTED}usleep;" 80 100 '\[sleeping\]'
	refute_stack out.folded '^batch;'
}
