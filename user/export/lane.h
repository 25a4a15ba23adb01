/*
 * Each server has a lane: its requests, and the threads that send them. Pyroscope answers only after half a
 * second, so a lane has many requests under way at once. After a failure it has one, until one gets through.
 * New requests go before repeats, so a request that always fails holds up no other.
 */
#pragma once

#include <pthread.h>

#include "base/worker.h"
#include "export/push_config.h"
#include "export/request.h"
#include "export/server.h"

#define MAX_SENDERS 32
#define NEVER UINT64_MAX

/* What all lanes share. */
struct push_shared {
	pthread_mutex_t lock; /* for all of this, and the lanes */
	struct push_config config;
	uint64_t sent, pending;   /* windows */
	uint64_t interval_ns;     /* between the last two windows; NEVER after the first */
	bool has_dropped;         /* since the latest window was queued */
	uint64_t finish_start_ns; /* 0 until then */
};

struct backoff {
	unsigned int failures; /* in a row */
	uint64_t failure_ns;   /* the time of the last */
	uint64_t delay_ns;
};

struct queued_window {
	size_t pending; /* requests */
	uint64_t queued_ns;
	bool has_lost_request;
};

struct job {
	struct push_request request;
	struct queued_window *window;
	struct backoff backoff;
	unsigned int failed, throttled; /* attempts */
};

struct sender {
	struct lane *lane;
	struct worker worker;
	struct http_client *client;
	uint64_t attempt_start_ns;
};

struct lane {
	struct push_shared *shared;
	struct push_server server;
	pthread_cond_t changed;
	VEC(struct job) jobs; /* not those under way */
	size_t queued_bytes;

	struct sender senders[MAX_SENDERS];
	size_t sender_count, busy_count;
	size_t bytes_under_way;
	uint64_t latency_ns; /* of the last request that got through */

	struct backoff backoff;
	uint64_t progress_ns; /* when a request was last settled by an answer; 0 before the first */
	unsigned int failures_at_exit;
	struct error *problem;
	char *last_message;
	bool has_overflowed, is_lagging;
};

/* Call all of these but lane_free() with the lock held. */

/* `lane` must be zero. Takes the server, and leaves it zeroed. */
void lane_init(struct lane *lane, struct push_shared *shared, struct push_server *server);

/* Starts the first sender. */
struct error *lane_start(struct lane *lane);

/* Takes the requests, and counts them in `window`. The lane that ends its last request frees the window. */
void lane_submit(struct lane *lane, push_requests *requests, struct queued_window *window);

/* Whether a request of a window other than `newest` is waiting. */
bool lane_has_older(const struct lane *lane, const struct queued_window *newest);

/* Drops the waiting requests of the oldest window. Only if lane_has_older(). */
void lane_drop_oldest(struct lane *lane, const struct queued_window *newest);

/*
 * Once `finish_start_ns` is set and `changed` is signalled, waits for the senders, and releases the lock
 * meanwhile. Returns false if a thread is stuck: a DNS lookup cannot be interrupted.
 */
bool lane_finish(struct lane *lane);

void lane_free(struct lane *lane);
