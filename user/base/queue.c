#include "base/queue.h"

void queue_init(struct queue *queue)
{
	*queue = (struct queue){ .lock = PTHREAD_MUTEX_INITIALIZER, .filled = PTHREAD_COND_INITIALIZER };
}

void queue_destroy(struct queue *queue)
{
	VEC_FREE(&queue->waiting);
}

void queue_push(struct queue *queue, void *item)
{
	pthread_mutex_lock(&queue->lock);
	VEC_PUSH(&queue->waiting, item);
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->filled);
}

void queue_close(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->closed = true;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_broadcast(&queue->filled);
}

static void *pop(struct queue *queue, bool waits)
{
	void *item = NULL;

	pthread_mutex_lock(&queue->lock);
	while (waits && !queue->waiting.len && !queue->closed)
		pthread_cond_wait(&queue->filled, &queue->lock);
	if (queue->waiting.len) {
		item = queue->waiting.items[queue->head++];
		if (queue->head * 2 >= queue->waiting.len) {
			queue->waiting.len -= queue->head;
			memmove(queue->waiting.items, queue->waiting.items + queue->head,
				queue->waiting.len * sizeof(item));
			queue->head = 0;
		}
	}
	pthread_mutex_unlock(&queue->lock);
	return item;
}

void *queue_pop(struct queue *queue)
{
	return pop(queue, true);
}

void *queue_try_pop(struct queue *queue)
{
	return pop(queue, false);
}
