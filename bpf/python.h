/* CPython's frames, read as the sample is taken. */
#pragma once

#include "bpf/runtime_host.h"
#include "include/python_walk.h"

WALK_FUNCTION(seek_python_thread, scratch)
{
	return !python_seek_thread_body(scratch);
}

WALK_FUNCTION(walk_python_frame, scratch)
{
	return !python_step_body(scratch);
}

WALK_LOOP(seek_python_threads, seek_python_thread, PYTHON_MAX_THREADS);
WALK_LOOP(walk_python_frames, walk_python_frame, MAX_INTERPRETED_STEPS);

WALK_FUNCTION(add_python_frames, scratch)
{
	if (python_start(scratch))
		seek_python_threads(scratch);
	if (scratch->python.frame)
		walk_python_frames(scratch);
	return 0;
}
