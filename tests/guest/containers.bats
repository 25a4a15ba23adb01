#!/usr/bin/env bats
# Real runc and podman under pure cgroup v2. Containers start slowly in emulation, so one case asks everything.
# kernels: 6.1
# vm: --steady --module overlay --with runc --with podman --with conmon --with unshare --with nsenter
# vm: --add /etc/containers/policy.json

load ../lib/helpers
load ../lib/container_helpers

setup_file() {
	compile_workload --as alpha contained -DHOT=alpha_hot
	compile_workload --as beta contained -DHOT=beta_hot
	compile_workload --as gamma contained -DHOT=gamma_hot
}

teardown() {
	stop_host
}

@test "containers are named, measured and picked, from the host and from inside one" {
	# podman 5 looks for this helper even where there is no network to set up.
	mkdir -p /usr/lib/podman && ln -s /busybox/true /usr/lib/podman/netavark
	start_host
	id=$(start_podman_container shop beta)
	start_container web alpha
	start_container batch gamma '.linux.resources.cpu = {quota: 2000, period: 100000}'

	on_host "$EBPROF" -a -F 999 -d 1.5 --no-inline -o out.txt -o out.json
	assert_matches "$(<out.txt)" 'batch: throttled in [0-9]+ of [0-9]+ periods, quota 0.02 CPU'
	refute_matches "$(<out.txt)" '(web|shop): throttled'
	assert_matches "$(grep '^ *web ' out.txt)" alpha_hot
	assert_matches "$(grep '^ *shop ' out.txt)" beta_hot
	assert_matches "$(grep '^ *batch ' out.txt)" gamma_hot
	assert_equal "$(jq -r '[.meta.ebprof.containers[] | select(.name | IN("batch", "shop", "web")) |
		"\(.name):\(.runtime)"] | sort | join(" ")' out.json)" 'batch:runc shop:podman web:runc'

	in_profiler_container host /ebprof --container "${id:0:10}" -F 999 -d 0.5 --no-inline --group-by container \
		-o - >host.folded
	assert_share host.folded "^shop${ROOTED}beta_hot" 90 100
	refute_stack host.folded 'alpha_hot|gamma_hot'

	in_profiler_container own /ebprof -a -F 499 --no-inline --group-by pid -o - -- /app 200 >own.folded
	assert_share own.folded "^[0-9][0-9]?${ROOTED}alpha_hot" 90 100 '_hot|unknown'
	refute_stack own.folded 'beta_hot|gamma_hot'
}
