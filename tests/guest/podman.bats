#!/usr/bin/env bats
# Real podman under pure cgroup v2.
# kernels: 5.10 6.1
# vm: --steady --module overlay --with runc --with podman --with conmon --with unshare --with nsenter
# vm: --add /etc/containers/policy.json
# bats file_tags=test-all

load ../lib/helpers
load ../lib/container_helpers

setup_file() {
	compile_workload --as alpha contained -DHOT=alpha_hot
	compile_workload --as beta contained -DHOT=beta_hot
}

teardown() {
	stop_host
}

@test "a podman container is named from the host, and picked by its id from inside another container" {
	# podman 5 looks for this helper even where there is no network to set up.
	mkdir -p /usr/lib/podman && ln -s /busybox/true /usr/lib/podman/netavark
	start_host
	id=$(start_podman_container shop beta)
	start_container web alpha

	on_host "$EBPROF" -a -F 999 -d 1.5 --no-inline -o out.txt -o out.json
	assert_matches "$(grep '^ *shop ' out.txt)" beta_hot
	assert_equal "$(figure out.json shop runtime)" podman

	in_profiler_container host /ebprof --container "${id:0:10}" -F 999 -d 0.5 --no-inline --group-by container \
		-o - >host.folded
	assert_share host.folded "^shop${ROOTED}beta_hot" 90 100
	refute_stack host.folded alpha_hot
}
