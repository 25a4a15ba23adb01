#!/usr/bin/env bats
# What only arm64 has.
# kernels: arm64 arm64-16k
# vm: --pauth --with python3 --with /usr/lib/python3.*/os.py --with /usr/lib/python3.*/encodings
# bats file_tags=test-all

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_guest
	compile_workload split -mbranch-protection=pac-ret
}

some_window_has() {
	grep -Eqs "$1" out.*.folded
}

@test "signed return addresses are followed, whatever the size of the address space" {
	record -U -F 199 -- "$BIN/split" 1500
	assert_share out.folded "^split;$ENTRY;work;[a-z]+;burn" 95 100 ';burn'
}

@test "Python's main thread has its frames before it has ever left its CPU" {
	cat >script.py <<-'END'
		import posix, sys

		# At this priority nothing preempts the program that follows.
		if sys.argv[1:]:
		    posix.sched_setscheduler(0, posix.SCHED_FIFO, posix.sched_param(1))
		    posix.execv("/usr/bin/python3", ["python3", "-S", "script.py"])

		def spin():
		    open("ready", "w").close()
		    while True:
		        sum(range(1000))

		spin()
	END
	echo -1 >/proc/sys/kernel/sched_rt_runtime_us
	taskset -p 1 $BASHPID
	start_background taskset 2 python3 -S script.py first
	wait_until test -e ready
	start_recording -p "$PID" -U -F 49 --every 1s
	wait_until some_window_has ';<module>_\[j\];spin_\[j\]'
	finish_recording TERM
}
