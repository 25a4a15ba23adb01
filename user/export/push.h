/* Sends requests to a Pyroscope server from a thread of its own, so that no server can stall the caller. */
#pragma once

#include "export/curl.h"

struct push_config {
	struct poster_config server; /* `url` is the server's base URL; the pusher sets the callback */

	/* Zero takes the default. */
	size_t queue_bytes;        /* past this the oldest windows are dropped: 16 MiB */
	uint64_t timeout_ns;       /* of one attempt: 10 s */
	uint64_t first_backoff_ns; /* 0.5 s; it doubles up to 64 times that */
	uint64_t finish_ns;        /* for the last attempts, together: 6 s */
};

/* Windows. */
struct push_counts {
	uint64_t sent;
	uint64_t dropped;
	bool is_up_to_date; /* as push_is_up_to_date() says at the end */
};

struct pusher;

/* Loads libcurl, checks the configuration and starts the thread. Contacts no server. */
struct error *push_start(const struct push_config *config, struct pusher **started);

/* Queues a window's request, taking its bytes. Never waits for the network. */
void push_submit(struct pusher *pusher, struct buffer *body);

/* Lowers `queue_bytes`, from the next window on. */
void push_limit_queue(struct pusher *pusher, size_t bytes);

/* Whether the server has accepted the latest window, or there has been none. */
bool push_is_up_to_date(struct pusher *pusher);

/* Returns the latest failure once, or NULL. A failure that repeats the previous one is not returned. */
struct error *push_take_problem(struct pusher *pusher);

/* Makes the last attempts at what is queued, and frees the pusher. Returns as push_take_problem() does. */
struct error *push_finish(struct pusher *pusher, struct push_counts *counts);
