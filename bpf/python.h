/* CPython's frames, read as the sample is taken. */
#pragma once

#include "bpf/runtime_host.h"
#include "include/python_walk.h"

static long seek_python_thread(__u32 index __attribute__((unused)), struct scratch **scratch)
{
	return python_seek_thread(*scratch) != 0;
}

static long walk_python_frame(__u32 index __attribute__((unused)), struct scratch **scratch)
{
	return python_step(*scratch) != 0;
}

VERIFIED_ALONE int add_python_frames(struct scratch *scratch)
{
	if (!scratch)
		return 0;
	if (python_start(scratch))
		bpf_loop(PYTHON_MAX_THREADS, seek_python_thread, &scratch, 0);
	if (scratch->python.frame)
		bpf_loop(MAX_INTERPRETED_STEPS, walk_python_frame, &scratch, 0);
	return 0;
}
