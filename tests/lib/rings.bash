# shellcheck shell=bash

# The BPF ring buffers, which are maps of type 27, that start_recording's ebprof has.
ring_count() {
	cat "/proc/$RECORDER"/fdinfo/* 2>/dev/null | grep -c '^map_type:.27$'
}

some_window_has() {
	grep -Eqs "$1" out.*.folded
}
