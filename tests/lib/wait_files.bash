# shellcheck shell=bash
# What the suites about the files of waits share. Load it after recording.

# Records the workload wait_files into files.json, and sets PORT to its server's.
record_wait_files() {
	start_background "$BIN/wait_files"
	wait_until test -e ready
	record --off-cpu -p "$PID" -d 1 -o files.json -o files.pb.gz
	kill "$PID"
	PORT=$(<ready)
	export PORT
}

# assert_row FUNCTION ENDING: in the summary of the saved profile, the row of that function's sleeps ends so.
assert_row() {
	local summary
	summary=$("$EBPROF" report files.json -f summary --focus "^$1\$")
	# A name that does not fit is on a line of its own.
	summary=$(awk '{ printf "%s%s", /^ +\(/ ? "" : "\n", $0 }' <<<"$summary")
	grep -Eq "(sleeping|idle) .* $1 .*$2\$" <<<"$summary" || fail "no row of $1 ends in /$2/: $summary"
}

assert_files_of_sleepers() {
	assert_row stuck_on_pipe '[( ]pipe\)'
	assert_row stuck_on_lock '[( ]held\.lock\)'
	assert_row stuck_on_server "[( ]127\.0\.0\.1:$PORT\)"
	assert_row stuck_on_client '[( ]client 127\.0\.0\.1\)'
	assert_row stuck_in_accept "[( ]port $PORT\)"
	assert_row stuck_in_poll "[( ]127\.0\.0\.1:$PORT\)"
}

assert_files_of_short_waits() {
	assert_row polls_server "[( ]127\.0\.0\.1:$PORT\)"
	assert_row reads_unix '[( ]db\.sock\)'
	assert_row reads_fifo '[( ]jobs\.fifo\)'
	assert_row polls_two 'poll\)?'
}

assert_no_name_from_a_reused_descriptor() {
	assert_row stuck_on_decoy '[( ]decoy\.fifo\)'
	assert_row stuck_on_closed 'read\)?'
	assert_row stuck_polling_closed '[( ]first\.fifo\)'
}
