#!/usr/bin/env bats
# When an output fails, older profiles stay, and the new one goes to a second place.

load ../lib/helpers
load ../lib/recording

setup_file() {
	require_root
	compile_workload split
}

setup() {
	enter_test_directory
	mkdir disk spare
	export TMPDIR=$PWD/spare
}

# on_small_disk SCRIPT: runs the script in the folder "disk", on a file system of its own. `fill` fills that.
on_small_disk() {
	unshare --mount bash -ec "mount -t tmpfs -o size=256k none disk; cd disk
		fill() { cat /dev/zero >>filler 2>/dev/null || true; }
		$1"
}

# assert_rescued: $output names one private file in the spare folder, with the workload's samples.
assert_rescued() {
	local saved=(spare/*)
	assert_equal ${#saved[@]} 1
	assert_matches "$output" "saved the .* in $PWD/${saved[0]} instead"
	assert_equal "$(stat -c %a "${saved[0]}")" 600
	"$EBPROF" report "${saved[0]}" -o rescued.folded
	assert_at_least "$(folded_total rescued.folded ';main;work;')" 1
	rm "${saved[0]}"
}

@test "a default save on a full disk keeps both older profiles" {
	# shellcheck disable=SC2016
	run -1 on_small_disk 'echo newer >ebprof.json.gz; echo older >ebprof.old.json.gz; fill
		trap "cat ebprof*; ls -A | xargs" EXIT
		"$EBPROF" -- "$BIN/split" 100'
	assert_matches "$output" $'no space left.*\nnewer\nolder\nebprof.json.gz ebprof.old.json.gz filler$'
	refute_matches "$output" 'ebprof report -o'
	assert_rescued
}

@test "the new file and its name are synced before an older profile is replaced or removed" {
	require_command strace
	trace() {
		strace -qq -y -o trace -e trace=fsync,linkat,renameat,renameat2,unlink,unlinkat "$EBPROF" "$@"
		sed -nE "s|^fsync\([0-9]+<$PWD>.*|folder|p; s|^fsync.*|file|p; s/^(link|rename|unlink).*= 0$/\1/p" trace | xargs >calls
	}
	echo newer >ebprof.json.gz
	echo older >ebprof.old.json.gz
	trace -- true
	assert_matches "$(<calls)" '^file (link )?folder rename rename folder$'
	assert_equal "$(<ebprof.old.json.gz)" newer
	trace --repeat 2 --keep 1 -o '%n.folded' -- true
	assert_matches "$(<calls)" '^(file (link|rename) folder ){2}unlink$'
}

@test "--keep counts each output's own windows, also after a gap" {
	mkdir -p a/{3,4,5,6}.folded b
	run -1 "$EBPROF" --repeat 7 --keep 2 -o 'a/%n.folded' -o 'b/%n.folded' -- true
	assert_equal "$(find a b spare -type f | sort | xargs)" 'a/2.folded a/7.folded b/6.folded b/7.folded'
}

@test "the profile is rescued from a disk that turns read-only, and from a folder that is removed" {
	# shellcheck disable=SC2016
	run -1 on_small_disk '"$EBPROF" -o out.svg -- sh -c "$BIN/split 100; mount -o remount,ro $PWD"'
	assert_matches "$output" 'read-only file system'
	assert_rescued
	run -1 "$EBPROF" -o disk/out.svg -- sh -c "$BIN/split 100; rmdir disk"
	assert_matches "$output" 'no such file'
	assert_rescued
}

@test "past the file size limit, a log does not end ebprof, and the compressed profile may still fit" {
	head -c 16384 /dev/zero >log
	run -1 prlimit --fsize=16384 bash -c '"$@" &>>log' - "$EBPROF" -o - -- "$BIN/split" 100
	"$EBPROF" report spare/*.json.gz -o rescued.folded
	assert_at_least "$(folded_total rescued.folded ';main;work;')" 1
	run -1 prlimit --fsize=64 "$EBPROF" -o out.html -- true
	assert_matches "$output" 'ulimit -f.*the profile is lost'
	assert_equal "$(find spare -type f | wc -l)" 1
}

@test "the last windows are rescued together, with every sample" {
	run -1 "$EBPROF" --every 50ms -o /dev/full -f firefox --stats stats.json -- "$BIN/split" 300
	assert_matches "$output" 'saved the last [0-9]+ windows'
	assert_rescued
	assert_equal "$(folded_total rescued.folded)" "$(account .samples)"
}

@test "nothing is rescued if another output has the profile" {
	run -1 "$EBPROF" -o /dev/full -o out.folded -- "$BIN/split" 50
	assert_equal "$(ls -A spare)" ''
}

@test "a series stops when its only reader has gone, even if it has nothing to write" {
	start_background sleep 600
	for mode in --wall --no-inline; do
		{ timeout 60 "$EBPROF" -p "$PID" "$mode" --every 1h -o - 2>log || echo $? >status; } | true
		assert_matches "$(<log)" 'nothing reads the output any more'
		[[ ! -e status || $(<status) == 1 ]]
	done
}

@test "a closed pipe beside a file is reported once, and the file's series goes on" {
	# shellcheck disable=SC2016
	{ "$EBPROF" --every 20ms -o - -f summary -o '%n.folded' -- \
		sh -c 'until [ -e closed ]; do sleep 0.01; done; last=$(($(ls | wc -l) + 4))
			until [ -e $last.folded ]; do sleep 0.01; done' 2>log || echo $? >status; } | {
		exec <&-
		touch closed
	}
	assert_equal "$(<status) $(grep -c 'broken pipe' log)" '1 1'
	assert_equal "$(ls -A spare)" ''
}

@test "when the terminal closes, the profile that was meant for it is rescued" {
	require_command python3
	start_background "$BIN/split" 600000
	busy=$PID
	mkfifo hang_up
	start_background python3 -c '
import os, pty, sys
pid, terminal = pty.fork()
if not pid:
    os.execv(sys.argv[1], sys.argv[1:])
open("hang_up").read()
os.close(terminal)
os.waitpid(pid, 0)' "$EBPROF" -p "$busy" -F 999 -o -
	wait_until pgrep -x -P "$PID" ebprof
	wait_until has_perf_events "$(pgrep -P "$PID")"
	await_cpu "$busy" 300
	: >hang_up
	wait "$PID"
	"$EBPROF" report spare/*.json.gz -o rescued.folded
	assert_at_least "$(folded_total rescued.folded ';main;work;')" 1
}
