#!/usr/bin/env bats
# Probes and --heap on other kernels. Before Linux 6.10 each uprobe is a perf event.
# kernels: 5.10 6.1 6.12 6.1-rt arm64-5.10 arm64
# bats file_tags=test-all

load ../lib/helpers
load ../lib/recording
load ../lib/probes

setup_file() {
	require_guest
	# A cross compiler does not search there, and sys/sdt.h serves every architecture.
	compile_workload probe_sites -idirafter /usr/include/x86_64-linux-gnu
	compile_workload heap_calls
}

@test "a kprobe counts exactly, and its stack has the function's caller" {
	check_kprobe
}

@test "an unknown kernel function lists close ones" {
	run -1 "$EBPROF" -e kprobe:vfs_raed -- true
	assert_matches "$output" 'no function vfs_raed.*close names: vfs_read'
}

@test "a tracepoint counts exactly" {
	record -e syscalls:sys_enter_getpgid -- "$BIN/probe_sites" 200
	assert_orders 200 ';_*getpgid(;[^;]+_\[k\])*'
	refute_stack out.folded 'bpf_|perf_'
}

@test "a USDT probe counts exactly, in all threads" {
	record -e usdt:probe_sites:shop:order -- "$BIN/probe_sites" 160 threads
	assert_total ';often;take_order$' 120
	assert_total ';seldom;take_order$' 40
}

@test "threads that preempt each other inside a uprobe never mix their stacks" {
	check_threads 16000
}

@test "a running process gets a uprobe" {
	start_held "$BIN/probe_sites" 200
	start_probing -e uprobe:probe_sites:take_order -p "$PID"
	await_priming
	rm hold
	finish_recording
	assert_orders 200 ''
}

@test "with -a, a uprobe counts in new processes from their first call" {
	record -a -e "uprobe:$BIN/probe_sites:take_order" -- "$BIN/probe_sites" 200 fork
	assert_orders 200 ''
}

@test "--heap counts each function exactly" {
	check_each_function "$BIN/heap_calls"
}
