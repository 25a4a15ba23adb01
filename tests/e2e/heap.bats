#!/usr/bin/env bats
# --heap.

load ../lib/helpers
load ../lib/recording
load ../lib/probes

setup_file() {
	require_root
	[[ -e /sys/bus/event_source/devices/uprobe ]] || skip "this kernel has no uprobes"
	compile_workload heap_calls
	compile_workload heap_new.cc
}

@test "glibc: each function counts once and exactly, also if it calls another" {
	check_each_function "$BIN/heap_calls"
	assert_stack inuse_space.folded "^heap_calls;$ENTRY;(call_each;)?with_growth\$"
}

@test "glibc: new counts once, and a program survives an exception, a longjmp and a stack switch inside it" {
	check_new "$BIN/heap_new"
}

# bats test_tags=test-all
@test "glibc, static" {
	compile_workload --as static heap_calls -static
	check_each_function "$BIN/static"
}

@test "musl, shared and static" {
	require_command musl-gcc
	CC=musl-gcc compile_workload --as musl heap_calls
	CC=musl-gcc compile_workload --as musl_static heap_calls -static
	check_each_function "$BIN/musl"
	check_each_function "$BIN/musl_static"
}

@test "jemalloc, preloaded" {
	LD_PRELOAD=libjemalloc.so.2 check_each_function "$BIN/heap_calls"
	LD_PRELOAD=libjemalloc.so.2 check_new "$BIN/heap_new"
}

# bats test_tags=test-all
@test "tcmalloc, shared" {
	compile_workload --as tcmalloc heap_calls -Wl,--no-as-needed -ltcmalloc_minimal
	check_each_function "$BIN/tcmalloc"
	LD_PRELOAD=libtcmalloc_minimal.so.4 check_new "$BIN/heap_new"
}

# bats test_tags=test-all
@test "mimalloc, shared" {
	compile_workload --as mimalloc heap_calls -Wl,--no-as-needed -lmimalloc
	check_each_function "$BIN/mimalloc"
	LD_PRELOAD=libmimalloc.so.2 check_new "$BIN/heap_new" plain
}

# bats test_tags=test-all
@test "the latest mimalloc" {
	local prefix
	prefix=$(conda_package mimalloc)
	compile_workload --as latest heap_calls -Wl,--no-as-needed -L"$prefix/lib" -lmimalloc
	LD_LIBRARY_PATH=$prefix/lib check_each_function "$BIN/latest"
}

# fill_redis FOLDER/: records while a list grows by 1 MB, and as much is set and deleted.
fill_redis() {
	local value
	value=$(printf '%05000d' 0)
	start_background "$1redis-server" --port 0 --unixsocket redis.sock --save '' >/dev/null
	wait_until "$1redis-cli" -s redis.sock ping
	start_probing --heap -c 1 --max-overhead none -o heap.json.gz -p "$PID"
	for _ in {1..200}; do
		printf '%s\n' "set key $value" 'del key' "rpush list $value"
	done | "$1redis-cli" -s redis.sock >/dev/null
	finish_recording TERM
}

# bats test_tags=test-all
@test "in Redis a list is live, and deleted keys are not" {
	require_command redis-server
	fill_redis ''
	split_values
	assert_near "$(folded_total inuse_space.folded ';pushGenericCommand')" 1000000 5 "the list's bytes"
	assert_between "$(folded_total inuse_space.folded .)" 1000000 1500000 "the live bytes"
	assert_at_least "$(folded_total alloc_space.folded .)" 3000000 "the allocated bytes"
	assert_equal "$(account .lost)" 0
}

# bats test_tags=test-all
@test "it says so if the allocator is inlined into the program, as in conda-forge's Redis" {
	fill_redis "$(conda_package redis-server=8.8)/bin/"
	assert_matches "$(<record.log)" 'some calls may be missing: link-time optimisation'
}

# bats test_tags=test-all
@test "jemalloc and tcmalloc, linked into the program" {
	local library
	for library in jemalloc_pic tcmalloc_minimal; do
		compile_workload --as linked heap_calls "-l:lib$library.a" -lstdc++ -lm
		check_each_function "$BIN/linked"
		compile_workload --as linked heap_new.cc "-l:lib$library.a"
		check_new "$BIN/linked"
	done
}

@test "sampled by size, a leak of 1 KB has the live bytes, and a freed buffer of 64 KB none" {
	start_held "$BIN/heap_calls" leak 12000 1
	start_probing --heap --max-overhead none -o heap.json.gz -p "$PID"
	rm hold
	finish_recording
	split_values
	assert_share inuse_space.folded ";leak\$" 99 100
	# One block in 4 is sampled, so the standard deviation is 1.6%.
	assert_near "$(folded_total inuse_space.folded ';leak$')" $((12000 << 10)) 8 "the leaked bytes"
	assert_near "$(folded_total inuse_objects.folded ';leak$')" 12000 8 "the leaked blocks"
	assert_blocks ';use_buffer$' 65536 12000 0
	assert_matches "$(<record.log)" '--heap: [0-9]+ allocations a second slow the target by'
}

@test "a leak in Python has its Python stack, and each window has all that is live" {
	cat >script.py <<-'END'
		import os, time

		kept = []

		def leak():
		    kept.append(bytes(10000))

		def borrow():
		    return len(bytes(100000))

		open("ready", "w").close()
		while not os.path.exists("pause"):
		    leak()
		    borrow()
		    time.sleep(0.002)
		open("paused", "w").close()
		time.sleep(600)
	END
	start_background /usr/bin/python3 script.py
	wait_until test -e ready
	start_probing --heap --max-overhead none -p "$PID" --every 100ms -o window-%n.folded
	wait_until eval "cat window-*.folded 2>/dev/null | grep -qE '^python3;_start;.*;<module>_\[j\];leak_\[j\]'"
	touch pause
	wait_until test -e paused
	local windows=(window-*.folded)
	wait_until eval "(( \$(ls window-*.folded | wc -l) > ${#windows[@]} + 2 ))"
	finish_recording TERM
	local last
	last=$(printf '%s\n' window-*.folded | sort -V | tail -n 1)
	assert_at_least "$(folded_total "$last" ';leak_\[j\]')" 10000 "what the last window has of the leak"
	refute_stack "$last" borrow
}

@test "what Python frees only as it shuts down counts as live" {
	record_heap -- /usr/bin/python3 -S -c 'kept = bytes(30000000); len(bytes(50000000))'
	assert_between "$(folded_total inuse_space.folded .)" 30000000 35000000 "the live bytes"
}

@test "a thread counts again after an exec from its shutdown" {
	record_heap -- "$BIN/heap_calls" exec
	assert_blocks ';leak$' 1024 10 10
}

@test "a thread counts again after it has shut Python down" {
	require_command /usr/bin/python3-config
	local flags
	read -ra flags < <(/usr/bin/python3-config --includes --ldflags --embed | xargs)
	cat >embed.c <<-'END'
		#include <Python.h>

		void *volatile kept;

		int main(void)
		{
			Py_NoSiteFlag = 1;
			Py_Initialize();
			Py_FinalizeEx();
			kept = malloc(12345);
		}
	END
	cc -w -o embed embed.c "${flags[@]}"
	record --heap --max-overhead none -- ./embed
	assert_total ';main$' 12345
}

@test "a mapped file that cannot be opened is reported" {
	cp "$BIN/heap_calls" gone
	start_held ./gone each
	rm gone
	run setpriv --bounding-set -sys_admin,-checkpoint_restore "$EBPROF" --heap -p "$PID" -d 100ms -o out.folded
	[[ $status == 0 || $output != *CAP_SYS_ADMIN* ]] || skip "uprobes need CAP_SYS_ADMIN here"
	assert_matches "$output" '1 file could not be probed .*gone'
}

@test "over its budget it detaches, says what the profile covers, and leaves no breakpoint" {
	start_background "$BIN/heap_calls" busy
	wait_until test -e ready
	record --heap --max-overhead 2 -p "$PID"
	assert_matches "$(<record.log)" 'has detached: [0-9]+ allocations a second slow the target by .*, and --max-overhead is 2%'
	assert_matches "$(<record.log)" 'The profile covers the first [0-9.]+ s'
	assert_equal "$(account '.detached_after_seconds > 0')" true
	assert_equal "$(breakpoints "$PID")" 0
}

@test "a command runs on after that" {
	start_probing --heap --max-overhead 2 -- "$BIN/heap_calls" busy
	wait_until grep -q 'has detached' record.log
	wait_until has_no_breakpoints "$(pgrep -P "$RECORDER")"
	rm ready
	finish_recording
}

@test "a CPU recording beside it has whole stacks, and SIGKILL leaves no breakpoint" {
	mkdir beside
	start_background "$BIN/heap_calls" busy
	wait_until test -e ready
	start_probing --heap --max-overhead none -p "$PID"
	(cd beside && record_until_used "$PID" 500 -p "$PID" -F 999)
	assert_share beside/out.folded "^heap_calls;$ENTRY;" 99 100
	assert_share beside/out.folded "^heap_calls;$ENTRY(;churn(;|\$)|;_*(access|strcmp)|\$|;[^;]*_\[k\])|\[incomplete\]" 100 100
	assert_share beside/out.folded '_\[k\]$' 20 100
	assert_at_least "$(breakpoints "$PID")" 3 "the breakpoints"
	kill -KILL "$RECORDER"
	wait_until has_no_breakpoints "$PID"
	rm ready
	assert_exit_status "$PID" 0
}

@test "mistakes have their fix" {
	compile_workload --as stripped heap_calls -static -s
	run -1 "$EBPROF" --heap -- "$BIN/stripped" each
	assert_matches "$output" 'no malloc that ebprof can find.*--rss'
	run -2 unshare -pf --mount-proc "$EBPROF" --heap -a -d 1
	assert_matches "$output" '--heap needs a target'
	run -2 "$EBPROF" --heap --wall -- true
	assert_matches "$output" '--heap and --wall cannot be used together'
	run -2 "$EBPROF" --heap --max-overhead lots -- true
	assert_matches "$output" 'give a percentage'
	run -2 "$EBPROF" --max-overhead 5 -- true
	assert_matches "$output" 'needs --heap'
}
