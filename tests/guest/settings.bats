#!/usr/bin/env bats
# A host's restrictive settings. Each case leaves the guest stricter, so their order matters.
# kernels: 6.1
# vm: --steady

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_guest
	compile_workload mixed
}

@test "--idle keeps the idle loop" {
	record -a --idle -F 499 -d 1
	assert_share out.folded '^swapper[^;]*;.*do_idle_\[k\]' 50 100
	assert_near "$(account .samples)" 499 10
}

@test "a lowered perf_event_max_sample_rate is obeyed, named and left alone" {
	echo 300 >/proc/sys/kernel/perf_event_max_sample_rate
	record -F 999 -- "$BIN/mixed" 0 1000
	assert_near "$(account .samples)" 300 10
	assert_matches "$(<record.log)" perf_event_max_sample_rate
	assert_equal "$(</proc/sys/kernel/perf_event_max_sample_rate)" 300
}

@test "with kptr_restrict=2 and lockdown at integrity, user stacks are whole, and the setting is named" {
	echo 2 >/proc/sys/kernel/kptr_restrict
	echo integrity >/sys/kernel/security/lockdown
	record -F 99 -- "$BIN/mixed" 0 1000
	assert_share out.folded "^mixed;$ENTRY;read_zeros;$READ;.*_\[k\]\$" 70 100
	assert_matches "$(<record.log)" kptr_restrict
	assert_equal "$(</proc/sys/kernel/kptr_restrict)" 2
}

@test "lockdown at confidentiality is a short error that names it, or a reason to use perf events" {
	echo confidentiality >/sys/kernel/security/lockdown
	run -1 "$EBPROF" --backend bpf -o out.folded -- touch ran
	assert_matches "$output" '^ebprof: .*lock(down|ed down)'
	assert_between ${#lines[@]} 1 3 "the number of lines"
	[ ! -e ran ]
	record --backend auto -F 99 -- "$BIN/mixed" 200 0
	assert_stack out.folded "^mixed;$ENTRY;sort_numbers;"
	assert_matches "$(<record.log)" 'backend perf .kernel lockdown'
}
