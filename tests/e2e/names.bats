#!/usr/bin/env bats
# Names in recordings: wherever the code and its debug files are, and however little they can be trusted.
# shellcheck disable=SC2016 # the commands in single quotes are for another shell

load ../lib/helpers
load ../lib/recording
load ../lib/debug_files

CHAIN='main;exported;hidden;burn'
INLINED='main;exported;hidden;outer_\[i\];inner_\[i\];burn'

setup_file() {
	require_root
	compile_workload edges -g -DPROGRAM
	compile_workload --as static edges -g -DPROGRAM -static
	compile_workload odd_code
}

record_inlined() {
	"$EBPROF" -o out.folded "$@" 2>record.log || fail "status $?: $(<record.log)"
}

# assert_named PATTERN: of the stacks in the workload's loop, named or not, nearly all end so.
assert_named() {
	assert_share out.folded ";$1(;|\$)" 80 100
}

assert_unnamed() {
	assert_share out.folded ';\[[^;]+\+0x[0-9a-f]+\]$' 80 100
	refute_stack out.folded 'hidden|burn'
}

# start_busy COMMAND...: until it is well into its loop.
start_busy() {
	start_background "$@"
	await_cpu "$PID" 50
}

@test "each linker's layout is named, with or without PIE" {
	require_command ld.gold ld.lld ld.mold
	for flags in -fuse-ld={gold,lld,mold} "-fuse-ld=lld -no-pie" "-fuse-ld=lld -Wl,--no-rosegment" -static-pie; do
		# shellcheck disable=SC2086
		compile_workload --as linked edges -DPROGRAM $flags
		record -- "$BIN/linked"
		assert_named "$CHAIN"
	done
}

@test "functions that were folded into one are marked, and aliases are not" {
	require_command ld.gold ld.lld ld.mold
	local icf='-ffunction-sections -fno-ipa-icf -Wl,--icf=all'
	for flags in "-g -fuse-ld="{gold,lld,mold}" $icf" "-fuse-ld=lld $icf -DCXX" "-DSTATIC_TWINS"; do
		local compiler=gcc
		[[ $flags != *-DCXX ]] || compiler=g++
		# shellcheck disable=SC2086
		CC=$compiler compile_workload twins $flags
		record_inlined -F 499 -- "$BIN/twins"
		assert_share out.folded ';main;cost \[folded with price\];burn' 100 100 ';(cost|price).*;burn'
		assert_stack out.folded ';main;only(::only)?;burn'
	done
}

@test "each OpenMP region has a name of its own" {
	for flags in -g -g0; do
		compile_workload regions.cc -fopenmp "$flags"
		record_inlined -F 499 -- "$BIN/regions"
		assert_stack out.folded ';solver::solve;[^;]+;solver::solve\._omp_fn\.0;burn'
		assert_stack out.folded ';solver::solve;[^;]+;solver::solve\._omp_fn\.1;burn'
	done
}

@test "code in a second executable segment is named" {
	gcc -O2 -c -ffunction-sections -DPROGRAM "$WORKLOADS/edges.c"
	objcopy --rename-section .text.burn=.far edges.o
	gcc edges.o -Wl,--section-start=.far=0x900000 -o segments
	assert_equal "$(readelf -lW segments | grep -c 'LOAD.* R E ')" 2
	record -- ./segments
	assert_named "$CHAIN"
}

@test "inlined calls and their lines are those of the source, for gcc and clang" {
	CC=clang compile_workload --as clang edges -g -DPROGRAM
	for program in edges clang; do
		record_inlined -o saved.json -- "$BIN/$program"
		assert_named "$INLINED"
		run -0 "$EBPROF" report --lines -f folded saved.json
		assert_matches "$output" "hidden[^;]*edges.c:$(line_of hidden)[^;]*;outer[^;]*:$(line_of outer)[^;]*;inner[^;]*:$(line_of inner)"
	done
}

@test "C++ names lose their parameter lists, unless these are asked for" {
	objcopy --redefine-sym hidden=_ZN5shape4areaEl "$BIN/edges" mangled
	record -- ./mangled
	assert_named 'exported;shape::area;burn'
	record --parameters -- ./mangled
	assert_named 'exported;shape::area\(long\);burn'
}

@test "a deleted or replaced program keeps its own names, also with spaces in its path" {
	mkdir 'my programs'
	cp "$BIN/edges" 'my programs/the app'
	start_busy './my programs/the app' 60000
	rm 'my programs/the app'
	objcopy --redefine-sym hidden=impostor "$BIN/edges" 'my programs/the app'
	record_until_used "$PID" 200 -p "$PID" -F 999
	assert_named "$CHAIN"
}

@test "a program in a memfd is named" {
	record -- "$BIN/odd_code" memfd "$BIN/edges" 200
	assert_named "$CHAIN"
}

@test "two programs with one build id, path and inode number, on mounts with high numbers, keep their own names" {
	require_mount_namespace
	for name in first second; do
		compile_workload --as $name edges -DPROGRAM -Dhidden=$name -Wl,--build-id=0x0123456789abcdef
	done
	mkdir mounts
	record -- unshare -m python3 -c '
import ctypes, os, shutil, subprocess
for name in "first", "second":
    for _ in range(150):
        assert not ctypes.CDLL(None).mount(b"none", b"mounts", b"tmpfs", 0, None)
    shutil.copy(os.environ["BIN"] + "/" + name, "mounts/app")
    subprocess.run(["mounts/app", "150"])'
	assert_share out.folded ';exported;first;burn' 40 60 '^app;'
	assert_share out.folded ';exported;second;burn' 40 60 '^app;'
}

@test "a program on overlayfs is named" {
	require_mount_namespace
	mkdir lower other merged
	cp "$BIN/edges" lower
	unshare -m mount -t overlay none -o lowerdir=lower:other merged || skip "overlayfs cannot be mounted here"
	record -- unshare -m sh -c 'mount -t overlay none -o lowerdir=lower:other merged && exec merged/edges 200'
	assert_named "$CHAIN"
}

@test "a process whose main thread has exited is named, and keeps its name apart from its thread's" {
	start_background "$BIN/odd_code" no-main-thread
	wait_until grep -q zombie "/proc/$PID/status"
	record -p "$PID" -d 0.5 -F 999 --group-by process,thread
	assert_share out.folded '^odd_code;survivor;.*;outlive;burn' 95 100
}

@test "a stripped program has offsets for names, and the hint names it" {
	strip "$BIN/edges" -o bare-program
	record -- ./bare-program
	assert_unnamed
	assert_matches "$(<record.log)" 'bare-program.*--debug-dir'
}

@test "a debug file is found by build id: in the target's root, and with --debug-dir" {
	split_debug "$BIN/static" root/app "$(by_build_id "$BIN/static" root/usr/lib/debug)"
	record_inlined -- chroot root /app 200
	assert_named "$INLINED"
	mv root/usr/lib/debug folder
	record_inlined --debug-dir folder -- chroot root /app 200
	assert_named "$INLINED"
}

@test "a debuglink is followed within the target's root, and never out of it" {
	split_with_link "$BIN/static" root/app root/app.debug
	record -- chroot root /app 200
	assert_named "$CHAIN"
	mv root/app.debug outside.debug
	for target in "$PWD/outside.debug" ../outside.debug; do
		ln -sf "$target" root/app.debug
		record -- chroot root /app 200
		assert_unnamed
	done
}

@test "a FIFO in place of a debug file is passed over" {
	split_with_link "$BIN/edges" app .debug/app.debug
	mkfifo app.debug
	record -- ./app
	assert_named "$CHAIN"
}

@test "a debug file that shrinks during the recording does no harm" {
	split_with_link "$BIN/edges" app app.debug
	record_inlined -- sh -c './app 200; : >app.debug; ./app 200'
	assert_share out.folded '^app;' 80 100
}

@test "with a debug file on a mount that never answers, the profile is still written, and says why it lacks names" {
	require_mount_namespace
	[[ -w /dev/fuse ]] || skip "there is no FUSE"
	split_with_link "$BIN/edges" app .debug/app.debug
	unshare -m "$WORKLOADS/stalled-mount.py" .debug "$EBPROF" -o out.folded -- ./app 2>record.log
	assert_unnamed
	assert_matches "$(<record.log)" 'does not answer'
}

@test "the mount of a program that has exited is not kept busy" {
	require_mount_namespace
	split_with_link "$BIN/static" files/app files/app.debug
	mkdir root
	record -- unshare -m sh -c 'mount -t tmpfs none root && cp files/* root && chroot root /app 200 &&
		for _ in $(seq 300); do umount root 2>/dev/null && exit; sleep 0.1; done; exit 1'
	assert_share out.folded ";$CHAIN" 80 100 '^app;'
}

@test "a perf map is read under the inner pid, in the process's own /tmp" {
	require_mount_namespace
	record -- unshare -mpf sh -c 'exec 9<"$0" && mount -t tmpfs none /tmp && exec /proc/self/fd/9 generated' "$BIN/odd_code"
	assert_share out.folded ';made at run time_\[j\]' 95 100 ';run_generated'
}

@test "a BPF program has its name in kernel stacks" {
	[[ $(cat /proc/sys/net/core/bpf_jit_enable 2>/dev/null) != 0 ]] || skip "BPF programs are interpreted here"
	record -- "$BIN/odd_code" bpf
	assert_share out.folded ';bpf_prog_[0-9a-f]+_multiply_\[k\]' 70 100
}

# serve COMMAND...: starts a server that prints its loopback port, and points debuginfod's client at it.
serve() {
	start_background "$@" >port 2>requests
	wait_until test -s port
	DEBUGINFOD_URLS=http://127.0.0.1:$(<port)
	export DEBUGINFOD_URLS DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
}

@test "debuginfod is asked only with --debuginfod" {
	split_debug "$BIN/edges" app "served/buildid/$(build_id_of "$BIN/edges")/debuginfo"
	serve python3 -u -c '
import http.server, os
os.chdir("served")
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
print(server.server_port)
server.serve_forever()'
	record_inlined -- ./app
	assert_unnamed
	assert_equal "$(<requests)" ''
	record_inlined --debuginfod -- ./app
	assert_named "$INLINED"
}

# has_indexed PID FILE
has_indexed() {
	DEBUGINFOD_CACHE_PATH=$(mktemp -d -p .) nsenter -t "$1" -n debuginfod-find debuginfo "$(build_id_of "$2")" &>/dev/null
}

@test "elfutils' debuginfod supplies a debug file, and the file that dwz has shared out of it" {
	require_command debuginfod dwz ip
	mkdir served
	cp "$BIN/edges" served/one
	cp "$BIN/edges" served/two
	dwz -m served/shared -M /nowhere/shared served/one served/two
	strip "$BIN/edges" -o app
	# It cannot be told where to listen, so it gets a network of its own, with nothing but loopback.
	start_background env -u DEBUGINFOD_URLS unshare -n sh -c 'ip link set lo up && exec debuginfod -d :memory: -F served' &>server.log
	export DEBUGINFOD_URLS=http://127.0.0.1:8002 no_proxy=127.0.0.1
	wait_until grep -q 'started http server' server.log
	wait_until has_indexed "$PID" served/one
	wait_until has_indexed "$PID" served/shared
	DEBUGINFOD_CACHE_PATH=$PWD/cache nsenter -t "$PID" -n "$EBPROF" --debuginfod -o out.folded -- ./app
	assert_named "$INLINED"
}

@test "a debuginfod server that never answers is given up" {
	strip "$BIN/edges" -o app
	serve python3 -u -c '
import signal, socket
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1])
signal.pause()'
	record --debuginfod --debuginfod-timeout 200ms -- ./app
	assert_unnamed
	assert_matches "$(<record.log)" DEBUGINFOD_URLS
}

@test "so is a fetch in which the library never calls back" {
	strip "$BIN/edges" -o app
	mkdir -p "served/buildid/$(build_id_of app)"
	mkfifo "served/buildid/$(build_id_of app)/debuginfo"
	DEBUGINFOD_URLS=file://$PWD/served DEBUGINFOD_CACHE_PATH=$PWD/cache \
		record --debuginfod --debuginfod-timeout 200ms -- ./app
	assert_unnamed
	assert_matches "$(<record.log)" DEBUGINFOD_URLS
}

@test "--debuginfod without a server is an error that names the fix" {
	run -1 env -u DEBUGINFOD_URLS "$EBPROF" --debuginfod -- true
	assert_matches "$output" 'sudo DEBUGINFOD_URLS='
}
