#!/usr/bin/env bats
# A large machine with small allowances.
# kernels: 6.12
# vm: --cpus 64 --memory 2048
# bats file_tags=test-all

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_guest
	compile_workload split
}

@test "64 CPUs are sampled within 1,024 descriptors and a 256 MB memory limit" {
	assert_equal "$(</sys/devices/system/cpu/online)" 0-63
	echo +memory >/sys/fs/cgroup/cgroup.subtree_control
	mkdir /sys/fs/cgroup/small
	echo 256M >/sys/fs/cgroup/small/memory.max
	echo $BASHPID >/sys/fs/cgroup/small/cgroup.procs
	ulimit -n 1024
	record -a -F 49 --group-by process,cpu -- sh -c "for cpu in 0 31 63; do taskset -c \$cpu '$BIN/split' 1000; done"
	for cpu in 0 31 63; do
		assert_stack out.folded "^split;[^;0-9]*0*${cpu}[^;0-9]*;$ENTRY;work;sixty;burn"
	done
	assert_equal "$(account .lost)" 0
	grep -qx 'oom_kill 0' /sys/fs/cgroup/small/memory.events
}
