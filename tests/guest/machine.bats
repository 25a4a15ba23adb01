#!/usr/bin/env bats
# Whole-system recording, and hosts that are set up against it. Each case builds on what the one before changed.
# kernels: 6.1 6.12
# vm: --cpus 3 --maxcpus 64 --module loop

load ../helpers
load ../recording

setup_file() {
	require_guest
	compile_workload split
	compile_workload mixed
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

@test "--idle keeps the idle loop; a lowered perf_event_max_sample_rate is obeyed, named and left alone" {
	echo 100 >/proc/sys/kernel/perf_event_max_sample_rate
	record -a --idle -F 999 -d 1
	assert_share out.folded '^swapper[^;]*;.*do_idle_\[k\]' 20 100
	assert_between "$(account .samples)" 20 400
	assert_matches "$(<record.log)" perf_event_max_sample_rate
	assert_equal "$(</proc/sys/kernel/perf_event_max_sample_rate)" 100
}

@test "with kptr_restrict=2 and lockdown at integrity, user stacks are whole, and the setting is named" {
	echo 2 >/proc/sys/kernel/kptr_restrict
	echo integrity >/sys/kernel/security/lockdown
	record -F 99 -- "$BIN/mixed" 0 1000
	assert_share out.folded "^mixed;$ENTRY;read_zeros;$READ;.*_\[k\]\$" 70 100
	assert_matches "$(<record.log)" kptr_restrict
	assert_equal "$(</proc/sys/kernel/kptr_restrict)" 2
}

@test "lockdown at confidentiality is a short error that names it" {
	echo confidentiality >/sys/kernel/security/lockdown
	run -1 "$EBPROF" -o out.folded -- touch ran
	assert_matches "$output" '^ebprof: .*lock(down|ed down)'
	assert_between ${#lines[@]} 1 3 "the number of lines"
	[ ! -e ran ]
}
