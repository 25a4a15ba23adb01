/* A queue of pointers between threads, and starting a thread that leaves signals to the main one. */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "base/vec.h"

struct queue {
	pthread_mutex_t lock;
	pthread_cond_t filled;
	VEC(void *) waiting;
	size_t head;
	bool closed;
};

void queue_init(struct queue *queue);
void queue_destroy(struct queue *queue);
void queue_push(struct queue *queue, void *item);

/* Nothing more will be pushed. */
void queue_close(struct queue *queue);

/* Waits for the oldest item. NULL once the queue is closed and empty. */
void *queue_pop(struct queue *queue);

/* NULL if the queue is empty now. */
void *queue_try_pop(struct queue *queue);

struct worker {
	pthread_t thread;
	bool is_running;
};

/* `name` shows in profiles of ebprof: at most 15 bytes. */
struct error *worker_start(struct worker *worker, const char *name, void *(*run)(void *), void *argument);

/* Does nothing unless it was started. */
void worker_join(struct worker *worker);
