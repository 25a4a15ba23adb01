#!/usr/bin/env bats
# Which file a mapping means, and for how long ebprof holds it.

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_root
	compile_workload tenant
	compile_workload --as bravo.so tenant -DWORK=bravo -shared -fPIC -Wl,-Bsymbolic
	compile_workload --as bravo tenant -DWORK=bravo
	compile_workload --as padded tenant -DPADDED -g0
}

# mount_scratch NAME...: a tmpfs on each, in a mount namespace of the test's own, which in_namespace enters.
mount_scratch() {
	require_mount_namespace
	mkdir "$@"
	# shellcheck disable=SC2016 # the inner shell expands it
	start_background unshare -m sh -c 'for name; do mount -t tmpfs scratch "$name"; done; touch mounted; sleep 600' - "$@"
	wait_until test -e mounted
	in_namespace=(nsenter -m -r -w -t "$PID")
}

@test "a library is not taken for the program that has its inode number on another mount" {
	mount_scratch one two
	"${in_namespace[@]}" cp "$BIN/tenant" one/
	"${in_namespace[@]}" cp "$BIN/bravo.so" two/
	start_background "${in_namespace[@]}" one/tenant load two/bravo.so 60000
	await_cpu "$PID" 50
	# Without these two, /proc/PID/map_files is closed to it.
	setpriv --bounding-set -sys_admin,-checkpoint_restore "$EBPROF" -p "$PID" -F 999 -o out.folded -- \
		"$WORKLOADS/await-cpu.sh" "$PID" 200
	assert_share out.folded ';main;(load[^;]*;)?enter;bravo;burn' 97 100
}

@test "a library is found in a chroot of another mount namespace, with no map_files" {
	mount_scratch jail
	# shellcheck disable=SC2016
	"${in_namespace[@]}" sh -c 'cd jail && cp "$BIN/tenant" "$BIN/bravo.so" . &&
		cp -L --parents $(ldd tenant | grep -o "/[^ ]*") .'
	start_background "${in_namespace[@]}" chroot jail /tenant load /bravo.so 60000
	await_cpu "$PID" 50
	setpriv --bounding-set -sys_admin,-checkpoint_restore "$EBPROF" -p "$PID" -F 999 -o out.folded -- \
		"$WORKLOADS/await-cpu.sh" "$PID" 200
	assert_share out.folded ';_start;.*;enter;bravo;burn' 97 100
}

@test "a program that is overwritten after its run does not get the new one's names" {
	for _ in 1 2 3 4; do
		cp "$BIN/tenant" program
		record -- sh -c "./program work 30; cat '$BIN/bravo' >program"
		assert_count_at_least "$(folded_total out.folded '^program;')" 10
		refute_stack out.folded bravo
	done
}

@test "large files that differ in a single name are told apart, and their copies are not" {
	mkdir first second copy
	cp "$BIN/padded" first/
	cp "$BIN/padded" copy/
	LC_ALL=C sed 's/\x00alpha\x00/\x00bravo\x00/' "$BIN/padded" >second/padded
	chmod +x second/padded
	record -- sh -c 'first/padded work 200; second/padded work 200; copy/padded work 200'
	assert_share out.folded ';enter;alpha;' 60 73 ';enter;'
	assert_share out.folded ';enter;bravo;' 27 40 ';enter;'
}

@test "a mount is free again once its library is closed, or its program ends while a copy runs" {
	mount_scratch library program
	"${in_namespace[@]}" cp "$BIN/bravo.so" library/
	"${in_namespace[@]}" cp "$BIN/tenant" program/
	start_background "${in_namespace[@]}" sh -c "until [ -e go ]; do sleep 0.1; done
		program/tenant work 300 & sleep 0.1; '$BIN/tenant' work 600000 & '$BIN/tenant' load library/bravo.so 100 >log"
	start_recording -p "$PID" -F 999
	touch go
	wait_until grep -qs closed log
	wait_until "${in_namespace[@]}" umount -q library
	wait_until "${in_namespace[@]}" umount -q program
	finish_recording INT
	assert_stack out.folded ';enter;bravo;burn'
	assert_share out.folded ';enter;(alpha|bravo);burn' 95 100 '^tenant;'
}

@test "a daemon has whole stacks though its parent went before it could be read" {
	start_background sh -c "'$BIN/tenant' daemon 300; sleep 600"
	start_recording -p "$PID" -F 999
	touch go
	wait_until test -e 'done'
	finish_recording INT
	assert_share out.folded ';enter;alpha;burn' 90 100 '^tenant;'
}

@test "a bystander that maps without end does not fill ebprof's memory" {
	local path
	path=$(printf '%0250d/' 1 2 3 4 5 6 7 8 9 10 11 12)
	mkdir -p "$path"
	cp "$BIN/tenant" "$path"
	start_background sleep 600
	record -p "$PID" -- "$BIN/tenant" map "$path/tenant"
	assert_between "$(account .peak_rss_bytes)" 1 40000000
}
