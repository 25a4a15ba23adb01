#!/usr/bin/env bats
# ebprof doctor on settings that only a guest may change.
# kernels: 6.1
# vm: --steady

load ../lib/helpers
load ../lib/verifier

@test "restrictive settings are named and left alone, and lockdown leaves the perf backend" {
	require_guest
	sysctl -w kernel.kptr_restrict=2 kernel.perf_event_max_sample_rate=250
	run -0 "$EBPROF" doctor
	assert_matches "$output" 'warn +sysctls +kernel.perf_event_max_sample_rate allows only 250'
	assert_matches "$output" 'warn +sysctls +kernel.kptr_restrict=2'
	assert_matches "$output" '(ok|warn) +self-test +[0-9]+ samples .* (9[0-9]|100)% with the exact stack'
	assert_everything_loads "$output"
	assert_equal "$(sysctl -n kernel.kptr_restrict)" 2

	echo 3 >/proc/sys/kernel/perf_event_paranoid
	run -1 su nobody -c "$EBPROF doctor"
	assert_matches "$output" 'FAIL +perf .*perf_event_paranoid=2.*self-test +not run'

	# Only a reboot undoes this, so it comes last.
	echo confidentiality >/sys/kernel/security/lockdown
	run -0 "$EBPROF" doctor
	assert_matches "$output" 'warn +lockdown .*lockdown=integrity.*warn +backend +perf .kernel lockdown'
}
