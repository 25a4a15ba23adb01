/* The queue of requests for all servers. Threads of its own send them, so no server can stall the caller. */
#pragma once

#include "export/push_config.h"
#include "export/request.h"
#include "export/server.h"

#define MAX_PUSH_SERVERS 2

/* Windows. One is sent once every server has accepted all of it. */
struct push_counts {
	uint64_t sent;
	uint64_t dropped;
	bool is_up_to_date; /* as push_is_up_to_date() says at the end */
};

struct pusher;

/* Takes the servers whatever the result, and leaves them zeroed. Contacts none. */
struct error *push_start(const struct push_config *config, struct push_server *servers, size_t count,
			 struct pusher **started);

/* Queues a window: a list of requests for each server. Takes them, and never waits for the network. */
void push_submit(struct pusher *pusher, push_requests *requests);

/* Lowers `queue_bytes`, from the next window on. */
void push_limit_queue(struct pusher *pusher, size_t bytes);

/* Whether nothing waits to be sent, and nothing was dropped since the latest window was queued. */
bool push_is_up_to_date(struct pusher *pusher);

/*
 * Returns a server's latest failure once, or NULL. A failure that repeats the previous one is not returned.
 */
struct error *push_take_problem(struct pusher *pusher);

/* Sends what is queued, for as long as that makes progress. Only problems can be taken afterwards. */
struct push_counts push_finish(struct pusher *pusher);

/* Call push_finish() first. */
void push_free(struct pusher *pusher);
