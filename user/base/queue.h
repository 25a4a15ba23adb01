/* A queue of pointers between threads. */
#pragma once

#include <pthread.h>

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
