#!/usr/bin/env bats
# Which file a mapping means, and for how long ebprof holds it.

load ../lib/helpers
load ../lib/recording
load ../lib/debug_files

setup_file() {
	require_root
	compile_workload tenant
	compile_workload --as bravo.so tenant -DWORK=bravo -shared -fPIC -Wl,-Bsymbolic
	compile_workload --as bravo tenant -DWORK=bravo
	compile_workload --as padded tenant -DPADDED -g0
	compile_workload rewritten -g0
	compile_workload --as rewritten.so rewritten -g0 -shared -fPIC
	compile_workload odd_code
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

@test "a program or a library that is rewritten every millisecond never gets another version's names" {
	# shellcheck disable=SC2016 # the inner shell expands it
	record -F "$FINE_HZ" -- sh -c 'for how in overwrite preserve delete rename; do
			"$BIN/rewritten" $how 60 500 "$BIN/rewritten" && "$BIN/rewritten" $how 2 30000 "$BIN/rewritten" || exit
		done
		"$BIN/rewritten" library 150 500 "$BIN/rewritten.so" && "$BIN/rewritten" library 1 100000 "$BIN/rewritten.so"'
	refute_stack out.folded ';(even;version_[0-9]*[13579]|odd;version_[0-9]*[02468])(;|$)'
	assert_stack out.folded '^rewritten;_start;.*;even;version_00000'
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

@test "code in a file that is not ELF, or has no segments, is walked and named as generated code" {
	for kind in raw-file elf-file; do
		# shellcheck disable=SC2016
		record -- sh -c 'echo $$ >pid && exec "$BIN/odd_code" "$0"' $kind
		rm "/tmp/perf-$(<pid).map"
		assert_share out.folded '^odd_code;_start;.*;made at run time_\[j\]' 95 100 ';run_generated'
	done
}

# mount_as_user FILE...: a squashfs image of them on mnt, as fusermount would mount it for the user nobody.
mount_as_user() {
	require_mount_namespace
	require_command squashfuse mksquashfs
	[[ -w /dev/fuse ]] || skip "there is no FUSE"
	mksquashfs "$@" image -quiet -no-progress
	chmod a+r image
	mkdir mnt
	# With the newer system calls, mount looks into the new mount, which refuses root.
	start_background env LIBMOUNT_FORCE_MOUNT2=always unshare -m sh -c 'exec 7<>/dev/fuse &&
		mount -i -t fuse -o fd=7,rootmode=40000,user_id=65534,group_id=65534 image mnt && touch mounted &&
		exec setpriv --reuid 65534 --regid 65534 --clear-groups squashfuse -f image /dev/fd/7'
	SERVER=$PID
	wait_until test -e mounted
	as_user=(nsenter -m -t "$SERVER" env -C "$PWD" setpriv --reuid 65534 --regid 65534 --clear-groups)
}

@test "a FUSE mount that refuses root is read as its user, or the hint says what that takes" {
	enter_public_directory
	mount_as_user "$BIN/padded" "$BIN/bravo.so"
	start_background "${as_user[@]}" mnt/padded load mnt/bravo.so 60000
	await_cpu "$PID" 50
	record_until_used "$PID" 200 -p "$PID" -F 999
	assert_share out.folded '^padded;_start;.*;main;(load[^;]*;)?enter;bravo;burn' 97 100
	setpriv --bounding-set -setuid "$EBPROF" -p "$PID" -F 999 -o out.folded -- "$WORKLOADS/await-cpu.sh" "$PID" 50 2>record.log
	assert_matches "$(<record.log)" 'only be read by its own user.*CAP_SETUID'
}

@test "a user's FUSE server that stops cannot keep ebprof from ending, and names come once it goes on" {
	enter_public_directory
	mount_as_user "$BIN/padded"
	start_background "${as_user[@]}" mnt/padded work 600000
	await_cpu "$PID" 50
	kill -STOP "$SERVER"
	mkdir windows
	start_background "$EBPROF" -p "$PID" -F 999 --every 1 -o 'windows/%n.folded' 2>record.log
	RECORDER=$PID
	wait_until grep -rqs 'padded+0x' windows
	kill -CONT "$SERVER"
	wait_until grep -rqs '^padded;_start;.*;enter;alpha;burn' windows
	kill -STOP "$SERVER"
	finish_recording INT
}

@test "with too few descriptors for all their files, programs take turns, and every window is written" {
	local i
	for i in $(seq 40); do cp "$BIN/padded" "p$i"; done
	mkdir windows
	# shellcheck disable=SC2016
	start_background sh -c 'until [ -e go ]; do sleep 0.1; done; for program in ./p[0-9]*; do "$program" pulse 2 & done; wait'
	start_background "$EBPROF" -p "$PID" -F 999 --every 0.5 -o 'windows/%n.folded' 2>record.log
	RECORDER=$PID
	wait_until test -e windows/1.folded
	prlimit --pid "$RECORDER" --nofile=$((($(find "/proc/$RECORDER/fd" -type l | wc -l) + 12) * 8 / 7))
	touch go
	wait_until are_named 40
	finish_recording INT
	refute_matches "$(<record.log)" 'cannot write'
}

# are_named COUNT: so many programs have a whole stack in some window.
are_named() {
	(($(grep -rh '^p[0-9]*;_start;.*;enter;alpha;' windows | cut -d';' -f1 | sort -u | wc -l) == $1))
}

# slow_download COMMAND: COMMAND follows a run of a stripped program, whose mount must go before the server answers.
slow_download() {
	mount_scratch scratch
	split_debug "$BIN/tenant" stripped debuginfo
	"${in_namespace[@]}" cp stripped scratch/
	start_background python3 -u -c '
import http.server, os, time
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        while not os.path.exists("answer"):
            time.sleep(0.05)
        data = open("debuginfo", "rb").read()
        self.send_response(200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port)
server.serve_forever()' >port 2>requests
	wait_until test -s port
	export DEBUGINFOD_URLS DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
	DEBUGINFOD_URLS=http://127.0.0.1:$(<port)
	# shellcheck disable=SC2016
	start_recording --debuginfod --debuginfod-timeout 600 -F 999 -- \
		"${in_namespace[@]}" sh -c 'scratch/stripped work 200 && touch ran && eval "$0"' "$1"
	wait_until test -e ran
	wait_until "${in_namespace[@]}" umount -q scratch
	touch answer
	finish_recording
	assert_share out.folded ';enter;alpha;burn' 90 100 '^stripped;'
}

@test "a download keeps no mount busy during a recording, and its names still come" {
	slow_download 'until [ -e answer ]; do sleep 0.1; done'
}

@test "nor does it after the last sample" {
	slow_download true
}
