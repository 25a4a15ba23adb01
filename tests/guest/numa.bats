#!/usr/bin/env bats
# Pages that BPF cannot read by their user address: those that NUMA balancing watches, and those in swap.
# kernels: 6.12
# more kernels in test-all: arm64
# vm: --nodes 2 --la57 --module brd
# vm: --with python3 --with /usr/lib/python3.*/os.py --with /usr/lib/python3.*/encodings

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_guest
	compile_workload cold_stack
}

WHOLE='[^;]*libc[^;]*;[^;]+;outer;middle;inner;serve'

# start_cold HOW: under that name. Adds it to PIDS.
start_cold() {
	rm -f ready
	cp "$BIN/cold_stack" "$1"
	start_background "./$1" "$1"
	PIDS+=(-p "$PID")
	wait_until test -e ready
}

was_scanned() {
	grep -q '^mm->numa_scan_seq *: *[1-9]' "/proc/$1/sched"
}

@test "stacks are whole in inaccessible pages, on and off the CPU, and a page in swap is named as the cause" {
	mkswap /dev/ram0
	swapon /dev/ram0
	start_cold idle
	wait_until was_scanned "$PID"
	# The idle pages stay inaccessible. No others will be moved, which makes a page unreadable for a moment.
	echo 0 >/proc/sys/kernel/numa_balancing
	start_cold protect
	start_cold swap

	start_recording "${PIDS[@]}" -U -F 99 --wall
	await_cpu "$PID" 600
	finish_recording TERM
	# On a busy machine, the ring may lack room for some of the first copies.
	assert_share out.folded "^idle;$WHOLE" 80 100 '^idle;.*;serve'
	assert_share out.folded "^protect;$WHOLE" 80 100 '^protect;.*;serve'
	assert_stack out.folded "^protect;$WHOLE;nap;.*sleeping"
	assert_stack out.folded '^swap;\[incomplete\];inner;serve;burn'
	assert_at_least "$(account .incomplete.stack_swapped_out)" 1
	assert_equal "$(account .incomplete.copy_too_short)" 0
	assert_equal "$(account .incomplete.stack_unreadable)" 0
}

# bats test_tags=test-all
@test "an inaccessible huge page is read too" {
	echo 0 >/proc/sys/kernel/numa_balancing
	start_cold huge
	grep -q '^AnonHugePages: *[1-9]' "/proc/$PID/smaps"
	start_recording -p "$PID" -U -F 199
	await_cpu "$PID" 1500
	finish_recording TERM
	# The first stacks are too large to be copied whole.
	assert_stack out.folded "^huge;$WHOLE;burn"
	assert_equal "$(account .incomplete.stack_unreadable)" 0
}

# bats test_tags=test-all
@test "so are an interpreter's idle frames and code objects" {
	cat >script.py <<-'END'
		import _thread, time

		def descend(depth):
		    if depth:
		        descend(depth - 1)
		    while True:
		        pass

		_thread.start_new_thread(time.sleep, (1000,))
		descend(200)
	END
	echo 1 >/proc/sys/kernel/numa_balancing
	start_background python3 -S script.py
	await_cpu "$PID" 2000
	wait_until was_scanned "$PID"
	echo 0 >/proc/sys/kernel/numa_balancing
	start_recording -p "$PID" -U -F 99
	await_cpu "$PID" 3000
	finish_recording TERM
	assert_share out.folded '^python3;_start;.*;<module>_\[j\];(descend_\[j\];)+descend' 50 100
	assert_equal "$(awk '/<module>/ { print gsub(/descend/, "") }' out.folded | sort -u)" 201
}
