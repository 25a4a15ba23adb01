#!/usr/bin/env bats
# A machine with room for many more CPUs than it has online.
# kernels: 6.1
# vm: --cpus 18 --append maxcpus=2 --append possible_cpus=255
# bats file_tags=test-all

load ../lib/helpers
load ../lib/recording
load ../lib/rings

setup_file() {
	require_guest
	compile_workload split
}

@test "memory is taken for the CPUs that are online, and for a later one when it comes" {
	assert_equal "$(</sys/devices/system/cpu/possible) $(</sys/devices/system/cpu/online)" '0-254 0-1'
	start_background "$BIN/split" 600000
	start_recording -p "$PID" -U --wall -F 99 --every 500ms --group-by cpu
	assert_equal "$(ring_count)" 1
	wait_until some_window_has ';burn'
	assert_between "$(awk '$1 == "memlock:" { sum += $2 } END { print sum / 1048576 }' "/proc/$RECORDER"/fdinfo/*)" \
		1 40 "the megabytes of BPF maps"

	echo 1 >/sys/devices/system/cpu/cpu17/online
	taskset -p -c 17 "$PID"
	wait_until some_window_has "^[^;0-9]*0*17[^;0-9]*;$ENTRY;work;sixty;burn [0-9]"
	assert_equal "$(ring_count)" 2
	finish_recording TERM
}
