/* Sends profiles to a Pyroscope server from a thread of its own, so that no server can stall the caller. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct push_label {
	char *name;
	char *value;
};

/* Copied by push_start(). Texts may be NULL, but for `url`. */
struct push_config {
	const char *url; /* the server's base */
	const struct push_label *labels;
	size_t label_count;
	const char *token; /* a bearer token */
	const char *user;  /* for basic authentication */
	const char *password;
	const char *tenant;
	const char *ca_file;

	/* Zero takes the default. */
	size_t queue_bytes;        /* past this the oldest windows are dropped: 16 MiB */
	uint64_t timeout_ns;       /* of one attempt: 10 s */
	uint64_t first_backoff_ns; /* 0.5 s; it doubles up to 64 times that */
	uint64_t finish_ns;        /* for the last attempts, together: 5 s */
};

/* Windows. An empty one is not sent, and is not counted. */
struct push_counts {
	uint64_t sent;
	uint64_t dropped;
};

struct pusher;

/* Loads libcurl and checks the configuration. Contacts no server. The new thread blocks all signals. */
struct error *push_start(const struct push_config *config, struct pusher **pusher);

/* Encodes and queues a window, and never waits for the network. */
void push_submit(struct pusher *pusher, const struct profile *profile);

/* The latest failure, once, and only if it differs from the one before. NULL if there is none. */
struct error *push_take_problem(struct pusher *pusher);

/* Makes a last attempt at what is queued, and frees the pusher. Returns as push_take_problem() does. */
struct error *push_finish(struct pusher *pusher, struct push_counts *counts);
