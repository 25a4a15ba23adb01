#!/usr/bin/env bats
# How outputs reach their place: whole or not at all, and never through what another user planted.

load ../lib/helpers

OTHER=54321

setup() {
	enter_test_directory
	echo 'main;work 3' >in.folded
	mkdir out
}

many_stacks() {
	seq -f 'main;function_%.0f 1' 40000 >in.folded
}

@test "a file is replaced in one step, keeps its mode, and leaves nothing beside it" {
	echo old >out/a.folded
	chmod 600 out/a.folded
	ln out/a.folded before
	"$EBPROF" report in.folded -o out/a.folded -o out/b.folded.gz
	cmp in.folded out/a.folded
	gzip -dc out/b.folded.gz | cmp in.folded
	assert_equal "$(cat before) $(stat -c %a out/a.folded)" 'old 600'
	assert_equal "$(find out -type f | sort | xargs)" 'out/a.folded out/b.folded.gz'
}

@test "a bad path fails before anything is read or written" {
	run -1 "$EBPROF" report absent -o out/a.folded -o missing/b.folded
	assert_matches "$output" 'cannot write missing/b.folded: no such file'
	run -1 "$EBPROF" report in.folded -o out -f folded
	assert_matches "$output" 'is a directory'
	assert_equal "$(ls -A out)" ''
}

@test "a write that fails keeps the old file, and the other outputs are still written" {
	many_stacks
	echo old >out/big.folded
	run -1 prlimit --fsize=8192 "$EBPROF" report in.folded -o out/big.folded -o /dev/full -o out/small.txt
	assert_matches "$output" 'cannot write out/big.folded: file too large'
	assert_matches "$output" 'cannot write /dev/full: no space left'
	assert_equal "$(cat out/big.folded)" old
	assert_equal "$(find out -type f | sort | xargs)" 'out/big.folded out/small.txt'
}

@test "a closed pipe is an error, not a signal" {
	many_stacks
	{ "$EBPROF" report in.folded -o - -o out/a.folded 2>errors || echo $? >status; } | true
	assert_equal "$(cat status)" 1
	assert_matches "$(cat errors)" 'cannot write standard output: broken pipe'
	assert_equal "$(folded_total out/a.folded)" 40000
}

@test "FIFOs, devices and descriptors are written in place" {
	mkfifo pipe
	start_background cp pipe copy
	{
		echo first
		"$EBPROF" report in.folded -o pipe -o /dev/null -o /dev/stdout -o /dev/fd/7 7>seven
		echo last
	} >log
	wait "$PID"
	cmp in.folded copy
	cmp in.folded seven
	assert_equal "$(xargs <log)" 'first main;work 3 last'
	[[ -p pipe && -c /dev/null ]]
}

@test "a link is replaced, and what it points to is left alone" {
	echo precious >kept
	ln -s ../kept out/a.folded
	ln -s ../absent out/b.folded
	ln -s out shortcut
	"$EBPROF" report in.folded -o out/a.folded -o shortcut/b.folded
	assert_equal "$(cat kept)" precious
	cmp in.folded out/a.folded
	cmp in.folded out/b.folded
	[[ ! -e absent && ! -L out/a.folded ]]
}

@test "root refuses another user's FIFO, and their link to a folder that is not theirs" {
	require_root
	ln -s out planted
	mkfifo pipe
	chown -h "$OTHER" planted pipe
	run -1 "$EBPROF" report in.folded -o planted/a.folded
	assert_matches "$output" 'link or FIFO of another user'
	run -1 "$EBPROF" report in.folded -o pipe
	assert_matches "$output" 'link or FIFO of another user'
	assert_equal "$(ls -A out)" ''
}

@test "under sudo a file belongs to the invoking user" {
	require_root
	SUDO_UID=$OTHER SUDO_GID=$OTHER "$EBPROF" report in.folded -o out/a.folded
	assert_equal "$(stat -c %u:%g out/a.folded)" "$OTHER:$OTHER"
}
