#!/usr/bin/env bats
# -e with uprobes, USDT probes and tracepoints. Kprobes need a guest: see tests/guest/probes.bats.

load ../lib/helpers
load ../lib/recording
load ../lib/probes

setup_file() {
	require_root
	[[ -e /sys/bus/event_source/devices/uprobe ]] || skip "this kernel has no uprobes"
	compile_workload probe_sites
}

# The ring holds this many stacks even if ebprof gets no CPU at all, and if each is a copy.
CALLS=400

@test "a uprobe counts exactly, in a program or in a library that is given by its bare name" {
	record -e "uprobe:$BIN/probe_sites:take_order" -- "$BIN/probe_sites" $CALLS
	assert_orders $CALLS ''
	record -e uprobe:libc:getpgid -- "$BIN/probe_sites" $CALLS
	assert_orders $CALLS ';_*getpgid'
}

@test "a USDT probe behind a semaphore counts exactly, though the process ends right after it" {
	start_held "$BIN/probe_sites" $CALLS
	start_probing -e usdt:probe_sites:shop:order -p "$PID"
	await_priming
	rm hold
	finish_recording
	assert_orders $CALLS ''
}

@test "a tracepoint counts exactly, and has kernel frames but none of the tracing itself" {
	record -e syscalls:sys_enter_getpgid -- "$BIN/probe_sites" $CALLS
	assert_orders $CALLS ';_*getpgid(;[^;]+_\[k\])+'
	refute_stack out.folded 'bpf_|perf_'
}

@test "-c takes a random part of the events, and weighs them" {
	record -c 20 -e syscalls:sys_enter_getpgid -- "$BIN/probe_sites" 80000
	# 4,000 samples, with a standard deviation of 62.
	assert_between "$(account '.samples + .lost')" 3690 4310 "the samples"
	assert_total . $((20 * $(account .samples)))
}

@test "threads that share a CPU never mix their stacks, and no call goes uncounted" {
	local cpu
	read -r cpu _ < <(allowed_cpus)
	check_threads 100000 taskset -c "$cpu"
}

@test "another process of the same program gets no breakpoint, and the target keeps none after SIGKILL" {
	local other
	start_held "$BIN/probe_sites" $CALLS
	other=$PID
	start_held "$BIN/probe_sites" $CALLS
	start_probing -e "uprobe:$BIN/probe_sites:take_order" -p "$PID"
	assert_at_least "$(breakpoints "$PID")" 1 "the target's breakpoints"
	assert_equal "$(breakpoints "$other")" 0
	kill -KILL "$RECORDER"
	wait_until has_no_breakpoints "$PID"
	rm hold
	assert_exit_status "$PID" 0
}

has_uprobe_links() {
	(($(find "/proc/$RECORDER/fd" -type l -exec readlink {} + 2>/dev/null | grep -cE 'perf_event|bpf.link') > $1))
}

@test "a new child gets the probe, and ebprof says that it came late" {
	touch hold-child
	start_held "$BIN/probe_sites" $CALLS fork
	start_probing -e uprobe:probe_sites:take_order -p "$PID"
	await_priming
	local before
	before=$(find "/proc/$RECORDER/fd" -type l -exec readlink {} + | grep -cE 'perf_event|bpf.link')
	rm hold
	wait_until has_uprobe_links "$before"
	rm hold-child
	finish_recording
	assert_orders $CALLS ''
	assert_matches "$(<record.log)" 'some calls may be missing: 1 new process or library was probed up to [0-9]+ ms late'
}

@test "a child that is no target loses the breakpoints that it has inherited" {
	local target
	for target in --no-children\ -p -t; do
		touch hold-child
		start_held "$BIN/probe_sites" $CALLS fork
		# shellcheck disable=SC2086
		start_probing -e uprobe:probe_sites:take_order $target "$PID"
		rm hold
		wait_until pgrep -P "$PID"
		wait_until has_no_breakpoints "$(pgrep -P "$PID")"
		assert_at_least "$(breakpoints "$PID")" 1 "the target's breakpoints"
		rm hold-child
		finish_recording
	done
}

@test "a file on FUSE is refused, and reported if others can be probed" {
	require_mount_namespace
	require_command squashfuse mksquashfs
	[[ -w /dev/fuse ]] || skip "there is no FUSE"
	mksquashfs "$BIN/probe_sites" image -quiet -no-progress
	mkdir mnt
	start_background unshare -m squashfuse -f image mnt
	local inside=(nsenter -m -t "$PID" env -C "$PWD")
	wait_until "${inside[@]}" test -e mnt/probe_sites
	run -1 "${inside[@]}" "$EBPROF" -o out.folded -e uprobe:mnt/probe_sites:take_order -- true
	assert_matches "$output" 'it is on FUSE, where a uprobe can stall the host.*local disk'

	start_held "$BIN/probe_sites" $CALLS
	local other=$PID
	start_held "${inside[@]}" mnt/probe_sites $CALLS
	start_probing -e uprobe:probe_sites:take_order -p "$other,$PID"
	finish_recording TERM
	assert_matches "$(<record.log)" '1 file could not be probed \([^)]*mnt/probe_sites: it is on FUSE'
}

@test "sites from one process's debug file are not used for another" {
	local name pids=()
	mkdir own other
	objcopy --only-keep-debug "$BIN/probe_sites" own/symbols
	objcopy --strip-all --add-gnu-debuglink=own/symbols "$BIN/probe_sites" own/shop
	ln own/shop other/shop
	for name in own other; do
		start_held $name/shop $CALLS
		pids+=("$PID")
	done
	start_probing -e uprobe:shop:take_order -p "${pids[0]},${pids[1]}"
	assert_at_least "$(breakpoints "${pids[0]}")" 1 "the breakpoints of the process with the debug file"
	assert_equal "$(breakpoints "${pids[1]}")" 0
	finish_recording TERM
}

@test "a path is the target's own, in its mount namespace" {
	require_mount_namespace
	mkdir inside
	# shellcheck disable=SC2016
	start_held unshare -m sh -c 'mount -t tmpfs none inside && cp "$0" inside && exec inside/probe_sites $1' \
		"$BIN/probe_sites" $CALLS
	start_probing -e "uprobe:$PWD/inside/probe_sites:take_order" -p "$PID"
	await_priming
	rm hold
	finish_recording
	assert_orders $CALLS ''
}

@test "stacks have an interpreter's frames" {
	cat >script.py <<-'END'
		import os, time

		def ask():
		    os.getpgid(0)

		open("ready", "w").close()
		while True:
		    ask()
		    time.sleep(0.002)
	END
	start_held /usr/bin/python3 script.py
	start_probing -e uprobe:libc:getpgid -p "$PID" --every 100ms -o window-%n.folded
	wait_until eval "cat window-*.folded 2>/dev/null | grep -qE '^python3;_start;.*;<module>_\[j\];ask_\[j\];.*getpgid [0-9]+$'"
	finish_recording TERM
}

@test "a C++ function goes by its plain name" {
	compile_workload heap_new.cc
	record -e uprobe:heap_new:shop::fail_to_allocate -- "$BIN/heap_new" >/dev/null
	assert_total ';shop::fail_to_allocate$' 3
}

# shellcheck disable=SC2030
# bats test_tags=test-all
@test "a function of a stripped Go program counts once, though Go enters it again when the stack grows" {
	require_command go
	cat >main.go <<-'END'
		package main

		//go:noinline
		func descend(depth int) int {
			var room [512]byte
			if depth == 1 {
				return 0
			}
			room[depth] = 1
			return descend(depth-1) + int(room[depth/2])
		}

		func main() { descend(40) }
	END
	go build -ldflags='-s -w' -o deep main.go
	record -e uprobe:./deep:main.descend -- ./deep
	assert_total 'main.descend$' 40
}

# refuses STATUS PATTERN ARG...
# shellcheck disable=SC2031
refuses() {
	run "-$1" "$EBPROF" -o out.folded "${@:3}" -- "$BIN/probe_sites" 4
	assert_matches "$output" "$2"
	[[ ! -e ready ]] || fail "the command ran"
}

@test "an unknown name lists close ones, and other mistakes have their fix" {
	refuses 1 'no function is named take_ordr.*close names: take_order' -e uprobe:probe_sites:take_ordr
	refuses 1 'no USDT probe is named shop:odrer.*close names: shop:order' -e usdt:probe_sites:shop:odrer
	refuses 1 'no tracepoint sched:sched_swich.*close names: sched:sched_switch' -e sched:sched_swich
	refuses 1 'no library or program is named libnone' -e uprobe:libnone:f
	refuses 1 'cannot open /no/file' -e uprobe:/no/file:f
	refuses 1 'strlen is chosen at run time' -e uprobe:libc:strlen
	refuses 2 'does not have the form uprobe:FILE:FUNCTION' -e uprobe:libc
	refuses 2 'does not have the form usdt:FILE:PROVIDER:NAME' -e usdt:libc:setjmp
	refuses 2 'does not have the form SUBSYSTEM:NAME' -e ..:enable
	refuses 2 'no return probes.*-e kprobe:vfs_read' -e kretprobe:vfs_read
	refuses 2 'give a period with -c' -e uprobe:libc:getpgid -F 99
	refuses 2 'has no kernel frames' -e uprobe:libc:getpgid -K
	refuses 2 'need BPF' -e uprobe:libc:getpgid --backend perf
}
