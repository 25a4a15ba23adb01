# shellcheck shell=bash
# What the suites about Java and Node share. Load it after recording.

# A second and a fifth at this rate make 3 points five standard deviations of a share.
# shellcheck disable=SC2034 # for the suites
SPLIT_HZ=6007 SPLIT_MS=1200

# assert_sixty_thirty_ten BEFORE AFTER AMONG: in out.folded, within 3 points. The patterns go around the three names.
assert_sixty_thirty_ten() {
	assert_count_at_least "$(folded_total out.folded "$3")" 3000 "the samples in the split"
	assert_share out.folded "${1}sixty$2" 57 63 "$3"
	assert_share out.folded "${1}thirty$2" 27 33 "$3"
	assert_share out.folded "${1}ten$2" 7 13 "$3"
}

# repeat_until_seen COMMAND PATTERN...: for code that may be gone before its name is read. The command writes
# out.folded, and checks what must hold every time. Each pattern must match in one of at most eight runs.
repeat_until_seen() {
	local try pattern
	for ((try = 0; try < 8; try++)); do
		"$1"
		cat out.folded >>seen.folded
		for pattern in "${@:2}"; do
			(($(folded_total seen.folded "$pattern"))) || continue 2
		done
		rm seen.folded
		return
	done
	assert_stack seen.folded "$pattern"
}

# assert_top_shows PATTERN: on the screen of `ebprof top` for PID. It ends both.
assert_top_shows() {
	local status=0
	require_command tmux
	tmux -S tmux -f /dev/null new-session -d -x 120 -y 24 "$EBPROF" top -p "$PID" --refresh 200ms
	wait_until screen_has "$1" || status=$?
	tmux -S tmux kill-server
	kill -KILL "$PID"
	((status == 0)) || fail "$(<screen)"
}

screen_has() {
	tmux -S tmux capture-pane -p >screen
	grep -Eq -- "$1" screen
}

# assert_real_program NAME FILE: the folded stacks are 99% whole and named. It prints both shares.
assert_real_program() {
	local whole unnamed
	whole=$(folded_share "$2" '\[incomplete\]' | awk '{ print 100 - $1 }')
	unnamed=$(folded_share "$2" '\[(jit|java|javascript)\]')
	show "$(printf '%s: %.2f%% whole, %.2f%% with an unnamed frame, of %d' "$1" "$whole" "$unnamed" "$(folded_total "$2")")"
	assert_between "$whole" 99 100 "the share that is whole"
	assert_between "$unnamed" 0 1 "the share with an unnamed frame"
}

# record_in_guest ARG...: records PID and ends it. Most stacks must be walked in the kernel, so the process rests while
# ebprof builds the tables of its large libraries. With --steady, the guest's clock skips that idle time.
record_in_guest() {
	# shellcheck disable=SC2016 # for the inner shell
	"$EBPROF" -U -p "$PID" --stats stats.json "$@" -- sh -c \
		'"$0" $1 100 && kill -STOP $1 && sleep 30 && kill -CONT $1 && "$0" $1 1500' "$WORKLOADS/await-cpu.sh" "$PID"
	kill -KILL "$PID"
	assert_at_least "$(account '100 * .unwound_in_kernel / .samples')" 50 "the share that was walked in the kernel"
}
