/*
 * Signals during a recording. A separate thread takes them, so that they work even while a write is stuck.
 * The first Ctrl-C, SIGTERM or SIGHUP stops the recording. A second one, after a pause, ends ebprof at once.
 */
#pragma once

#include "base/worker.h"

struct signal_watch {
	int fd; /* readable after each signal, until signals_clear() */
	_Atomic bool wants_stop;
	_Atomic bool wants_cut; /* SIGUSR1: end the current window now */
	/* If not NULL, the second signal only sets this, and the third ends ebprof. */
	_Atomic bool *skips_downloads;
	_Atomic bool is_closing;
	struct worker worker;
};

/* Blocks the signals in the calling thread, so call it before any other thread starts. */
struct error *signals_watch(struct signal_watch *watch, _Atomic bool *skips_downloads);
void signals_clear(struct signal_watch *watch);

/* The signals stay blocked. */
void signals_close(struct signal_watch *watch);
