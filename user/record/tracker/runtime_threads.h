/* Asks a process's runtimes for the full names of its threads. The kernel keeps only 15 bytes. */
#pragma once

#include "record/tracker/frames.h"
#include "record/window.h"

/* Call for each record of the window's thread `id`. */
void runtime_threads_name(struct frames *frames, const struct sample_record *record, struct window *window,
			  thread_id id);
