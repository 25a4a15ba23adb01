#!/usr/bin/env bats
# Whole-system mode on a machine with an offline CPU and a module.
# kernels: 6.12
# more kernels in test-all: 6.1
# vm: --cpus 3 --maxcpus 64 --module loop

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_guest
	compile_workload split
	echo 0 >/sys/devices/system/cpu/cpu1/online
	truncate -s 32M /tmp/disk
	losetup /dev/loop0 /tmp/disk
}

@test "-a with a CPU offline shows user stacks, kernel threads and a module's functions, and not the idle loop" {
	# Stopped, it leaves the CPUs to ebprof's start and end.
	start_background taskset -c 2 "$BIN/split" 1000000
	await_cpu "$PID" 100
	kill -STOP "$PID"
	# A kernel thread does the loop device's copying, in the module's code. A fixed amount of it takes longer on a
	# busy host, and so still gets its samples.
	# shellcheck disable=SC2016
	record -a -F 199 --group-by process,cpu -- sh -ec '
		cat /proc/$PPID/fdinfo/* >descriptors 2>/dev/null || true
		kill -CONT $0
		for pass in $(seq 16); do taskset -c 0 dd if=/dev/loop0 of=/dev/null bs=1M iflag=direct; done
		kill -STOP $0' "$PID"
	assert_share out.folded "^split;[^;0-9]*0*2[^;0-9]*;$ENTRY;work;" 95 100 '^split;'
	assert_stack out.folded '^kworker[^;]*;[^;]*;([^;]*_\[k\];)*kthread_\[k\];.*;loop_process_work_\[k\]'
	refute_stack out.folded '^kworker.*\[incomplete\]'
	refute_stack out.folded '(default_idle|safe_halt)_\[k\]$'
	# CPUs that are only possible get no ring buffer, which is a map of type 27.
	assert_equal "$(grep -c '^map_type:.27$' descriptors)" 1
}
