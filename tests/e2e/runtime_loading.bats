#!/usr/bin/env bats
# The kernel gets a runtime's code only when a recording meets that runtime.

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_root
	compile_workload bpf_objects -lbpf
	compile_workload split
}

# Prints the runtimes whose functions are in the program that the recorder runs for each sample.
loaded_runtimes() {
	local maps
	mapfile -t maps < <(cat "/proc/$RECORDER"/fdinfo/* 2>/dev/null | sed -n 's/^map_id:\s*//p')
	"$BIN/bpf_objects" functions take_sample_now "${maps[@]}" | grep -oE '^(python|hotspot|walk)_' | tr -d _ | sort -u | xargs
}

has_loaded() {
	[[ $(loaded_runtimes) == "$1" ]]
}

@test "a native program's recording has no runtime's code" {
	start_background "$BIN/split" 100000
	start_recording -p "$PID" -F 999
	await_cpu "$PID" 300
	assert_equal "$(loaded_runtimes)" walk
	finish_recording INT
}

@test "a running Python, under any name, has Python's code from the start, and no other runtime's" {
	cp /usr/bin/python3 snake
	PYTHONHOME=/usr start_background ./snake -S -c 'import time; print(flush=True); time.sleep(100)' >ready
	wait_until test -s ready
	start_recording -p "$PID"
	assert_equal "$(loaded_runtimes)" "python walk"
	finish_recording INT
}

@test "a runtime that is met later is loaded during the recording, for samples and for waits" {
	cat >script.py <<-'END'
		import os, time
		def spin():
		    end = time.thread_time() + 0.3
		    while time.thread_time() < end:
		        pass
		def nap():
		    time.sleep(0.05)
		while not os.path.exists("loaded"):
		    pass
		spin()
		nap()
	END
	mkfifo go
	start_background sh -c 'read -r _ <go; exec /usr/bin/python3 -S script.py'
	start_recording -p "$PID" --wall --wakers -F 999
	assert_equal "$(loaded_runtimes)" walk
	echo >go
	wait_until has_loaded "python walk"
	touch loaded
	finish_recording
	assert_count_at_least "$(folded_total out.folded ';<module>_\[j\];spin_\[j\]')" 250000 "the microseconds in spin"
	assert_stack out.folded ';<module>_\[j\];nap_\[j\];.*\[sleeping\]'
	assert_equal "$(account .lost)" 0
}
