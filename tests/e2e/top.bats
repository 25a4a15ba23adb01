#!/usr/bin/env bats
# ebprof top on a real process, driven and read through tmux.

load ../lib/helpers

setup_file() {
	compile_workload fixed_work
}

screen() {
	tmux -S "$BATS_TEST_TMPDIR/tmux" -f /dev/null "$@"
}

shows() {
	screen capture-pane -p >shown
	grep -Eq -- "$1" shown
}

await() {
	wait_until shows "$1" || fail "$(<shown)"
}

# The shell around it notes the terminal's settings before and after, and the exit status.
setup() {
	enter_test_directory
	require_root
	require_command tmux
	start_background "$BIN/fixed_work" 1000000
	cat >session <<-END
		trap : INT
		stty -g >before
		sh -c 'echo \$\$ >pid; exec "$EBPROF" top -p $PID -F 499 --refresh 200ms --window 2s'
		status=\$?
		stty -g >after
		echo "exit status \$status"
		read -r _
	END
	screen new-session -d -x 100 -y 24 sh session
	await '[0-9]%  parse +fixed_work'
}

teardown() {
	screen kill-server 2>/dev/null || true
	stop_background
}

# assert_restored STATUS
assert_restored() {
	await "exit status $1\$"
	assert_equal "$(<after)" "$(<before)"
	assert_equal "$(screen display-message -p '#{alternate_on} #{cursor_flag}')" "0 1"
}

@test "it drills from a process to a function's callers, and back" {
	screen send-keys Enter
	await '^all / fixed_work$'
	screen send-keys / s t o r e Enter
	await '^Search: store +Esc'
	await '%  store '
	refute_matches "$(<shown)" render
	screen send-keys Enter
	await '^all / fixed_work / store$'
	await '^100.0% .* main +fixed_work'
	screen send-keys Left Left
	await "fixed_work +$PID "
	screen send-keys q
	assert_restored 0
}

@test "a paused window stands still, and is what gets saved" {
	screen send-keys p
	await PAUSED
	cp shown paused
	sleep 0.5
	screen capture-pane -p | diff paused -
	screen send-keys s
	await '^Saved ebprof-.*json.gz'
	"$EBPROF" report -o saved.folded ebprof-*.json.gz
	assert_stack saved.folded '^fixed_work;_start;.*;main;parse'
	assert_matches "$(tr -d , <paused)" " $(folded_total saved.folded) samples"
}

@test "old samples leave the window" {
	kill -STOP "$PID"
	await '^No samples'
}

@test "it follows the terminal's size, however small" {
	screen resize-window -x 10 -y 2
	screen send-keys Down Tab
	screen resize-window -x 140 -y 40
	await '%  parse {80,}fixed_work'
	assert_matches "$(sed -n 40p shown)" '^q quit'
}

@test "when the target exits, its last window stays" {
	kill "$PID"
	await 'The target has exited'
	assert_matches "$(<shown)" parse
	screen send-keys C-c
	assert_restored 0
}

@test "-d ends it even if the target has exited before" {
	screen new-window "'$EBPROF' top -p $PID -d 2; echo quit with \$?; read -r _"
	await '^ebprof top|^quit with'
	kill "$PID"
	await '^quit with 0'
}

@test "SIGTERM restores the terminal" {
	kill -TERM "$(<pid)"
	assert_restored 0
}

@test "a crash restores the terminal" {
	prlimit --pid "$(<pid)" --core=0
	kill -ABRT "$(<pid)"
	assert_restored 134
}

@test "--invert is accepted, and the last row says how to see callers" {
	screen new-window "'$EBPROF' top -p $PID --invert"
	await '^--invert changes nothing here: Enter'
}

@test "without a terminal it says what to do" {
	run -1 "$EBPROF" top -p "$PID" </dev/null
	assert_matches "$output" 'needs a terminal'
}
