/* The one way to start a thread. It blocks signals, so that they reach the thread that waits for them. */
#pragma once

#include <pthread.h>

#include "base/error.h"

struct worker {
	pthread_t thread;
	bool is_running;
};

/* `name` shows in profiles of ebprof: at most 15 bytes. */
struct error *worker_start(struct worker *worker, const char *name, void *(*run)(void *), void *argument);

/* Does nothing unless it was started. */
void worker_join(struct worker *worker);
