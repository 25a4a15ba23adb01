#!/usr/bin/env bats
# Whole-system mode on a machine with an offline CPU and a module.
# kernels: 6.12
# more kernels in test-all: 6.1
# vm: --cpus 3 --maxcpus 64 --module loop

load ../lib/helpers
load ../lib/recording
load ../lib/rings

setup_file() {
	require_guest
	compile_workload split
	echo 0 >/sys/devices/system/cpu/cpu1/online
	truncate -s 32M /tmp/disk
	losetup /dev/loop0 /tmp/disk
}

@test "-a with a CPU offline shows user stacks, kernel threads and a module's functions, and not the idle loop" {
	start_background taskset -c 2 "$BIN/split" 100000
	# A kernel thread does the loop device's copying, in the module's code.
	start_background taskset -c 0 sh -c 'while :; do dd if=/dev/loop0 of=/dev/null bs=1M iflag=direct; done' 2>/dev/null
	record_until_used "$PID" 1500 -a -F 199 --group-by process,cpu
	assert_share out.folded "^split;[^;0-9]*0*2[^;0-9]*;$ENTRY;work;" 95 100 '^split;'
	assert_stack out.folded '^kworker[^;]*;[^;]*;([^;]*_\[k\];)*kthread_\[k\];.*;loop_process_work_\[k\]'
	refute_stack out.folded '^kworker.*\[incomplete\]'
	refute_stack out.folded '(default_idle|safe_halt)_\[k\]$'
}

@test "CPUs that are only possible get no ring" {
	start_recording -a
	assert_equal "$(ring_count)" 1
	finish_recording TERM
}
