# shellcheck shell=bash
# What the suites about probes and --heap share. Load it after recording.

# start_held COMMAND...: starts a workload that waits until the file "hold" is removed, and sets PID.
start_held() {
	rm -f ready
	touch hold
	start_background "$@"
	wait_until test -e ready
}

# start_probing ARG...: as start_recording, but returns only once the probes are set.
start_probing() {
	start_recording "$@"
	wait_until has_drain_thread
}

has_drain_thread() {
	grep -qsx ebprof-drain "/proc/$RECORDER/task"/*/comm
}

# Waits until the recorder has looked at its target's files, which it does before any probe has fired.
await_priming() {
	wait_until eval "ls -l /proc/$RECORDER/fd | grep -q /libc.so"
}

# breakpoints PID: how many bytes of the code that the process maps differ from those in its files.
breakpoints() {
	python3 - "$1" <<-'END'
		import os, sys
		memory, count = os.open(f"/proc/{sys.argv[1]}/mem", os.O_RDONLY), 0
		for line in open(f"/proc/{sys.argv[1]}/maps"):
		    span, mode, offset, _, inode, *path = line.split()
		    start, end = (int(address, 16) for address in span.split("-"))
		    if "x" in mode and inode != "0":
		        stored = os.pread(os.open(path[0], os.O_RDONLY), end - start, int(offset, 16))
		        count += sum(a != b for a, b in zip(stored, os.pread(memory, end - start, start)))
		print(count)
	END
}

has_no_breakpoints() {
	(($(breakpoints "$1") == 0))
}

# assert_total PATTERN COUNT: exactly.
assert_total() {
	assert_between "$(folded_total out.folded "$1")" "$2" "$2" "the total of $1"
}

# assert_orders CALLS LEAF: out.folded has the calls of probe_sites and no others, each with the stack that it had.
assert_orders() {
	assert_total "^probe_sites;$ENTRY;often;take_order$2\$" $(($1 * 3 / 4))
	assert_total "^probe_sites;$ENTRY;seldom;take_order$2\$" $(($1 / 4))
	assert_total . "$1"
}

# record_heap ARG...: every allocation, whatever it costs. Leaves each of the four values in VALUE.folded.
record_heap() {
	record --heap -c 1 --max-overhead none -o heap.json.gz "$@"
	split_values
}

split_values() {
	local value
	for value in {alloc,inuse}_{objects,space}; do
		"$EBPROF" report --no-inline --value "$value" -o "$value.folded" heap.json.gz
	done
}

# assert_blocks PATTERN SIZE ALLOCATED LIVE
assert_blocks() {
	local value totals=
	for value in {alloc,inuse}_{objects,space}; do
		totals+=" $(folded_total "$value.folded" "$1")"
	done
	assert_equal "$1:$totals" "$1: $3 $(($2 * $3)) $4 $(($2 * $4))"
}

# check_each_function COMMAND...: runs `heap_calls each`.
check_each_function() {
	local function
	record_heap -- "$@" each
	for function in malloc calloc realloc reallocarray memalign aligned_alloc posix_memalign growth; do
		assert_blocks ";with_$function\$" 1000 100 40
	done
	assert_blocks ";main;(call_each;)?before_growth\$" 10 100 0
	assert_blocks ';failing$' 0 0 0
	assert_equal "$(account .lost)" 0
}

# check_new COMMAND...: runs heap_new.
check_new() {
	local form
	record_heap -- "$@" >output
	assert_equal "$(<output)" survived
	for form in new array nothrow aligned; do
		assert_blocks ";main;shop::with_$form(;operator new[^;]*)*\$" 1024 100 40
	done
	assert_blocks ';shop::hold_until_exit(;operator new[^;]*)*$' 1024 1 1
}

# Only in a guest, because the build machines' kernels may have no kprobes.
check_kprobe() {
	local function=__x64_sys_getpgid caller='(do_syscall_64|x64_sys_call)'
	[[ $(uname -m) == x86_64 ]] || function=__arm64_sys_getpgid caller='(invoke_syscall|el0_svc_common)[^;]*'
	record -e "kprobe:$function" -- "$BIN/probe_sites" 200
	assert_orders 200 ";_*getpgid(;[^;]+_\[k\])*;${caller}_\[k\];${function}_\[k\]"
}

# check_threads CALLS [PREFIX...]. Only a kernel with full preemption switches threads inside a probe.
check_threads() {
	record -e "uprobe:$BIN/probe_sites:take_order" --group-by tid -- "${@:2}" "$BIN/probe_sites" "$1" threads
	assert_equal "$(account '.samples + .lost')" "$1"
	assert_share out.folded '(start_thread|libc[^;]*);(often|seldom);take_order$|\[incomplete\]' 100 100
	# Each thread has one caller.
	assert_equal "$(grep -E 'often|seldom' out.folded | grep -v incomplete | cut -d ';' -f 1 | uniq -d)" ''
	# A thread that shared its scratch slot would send another's record, and that one would have too many.
	assert_equal "$(awk -F '[; ]' -v part=$(($1 / 16)) '{ sum[$1] += $NF } /seldom/ { is_seldom[$1] = 1 }
		END { for (tid in sum) if (sum[tid] > (is_seldom[tid] ? 1 : 3) * part) print tid }' out.folded)" ''
}
