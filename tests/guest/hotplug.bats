#!/usr/bin/env bats
# A machine that changes under a running recording.
# bats file_tags=test-all
# kernels: 6.1 6.12
# vm: --module loop

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_guest
	compile_workload split
}

# work_on_second_cpu NAME: runs a program of that name there until a window shows it whole.
work_on_second_cpu() {
	cp "$BIN/split" "$1"
	start_background taskset -c 1 "./$1" 600000
	wait_until some_window_has "^$1;[^;0-9]*0*1[^;0-9]*;$ENTRY;work;"
	kill "$PID"
}

some_window_has() {
	grep -Eqs "$1" out.*.folded
}

@test "a CPU that comes online, one that comes back, and a module loaded later are all followed" {
	online=/sys/devices/system/cpu/cpu1/online
	rmmod loop
	echo 0 >$online
	start_recording -a --every 500ms --group-by process,cpu
	# By then the kernel's symbols have been read.
	wait_until some_window_has '_\[k\]'

	echo 1 >$online
	work_on_second_cpu first
	echo 0 >$online
	echo 1 >$online
	work_on_second_cpu second

	insmod /vm/modules/*-loop.ko
	truncate -s 32M disk
	losetup /dev/loop0 disk
	start_background sh -c 'while :; do dd if=/dev/loop0 of=/dev/null bs=1M iflag=direct; done' 2>/dev/null
	wait_until some_window_has '^kworker.*;loop_process_work_\[k\]'
	finish_recording TERM
}
