/* HTTP POST through libcurl, which is loaded only when asked for. One thread at a time may use a client. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* All strings except `url` may be NULL. They are needed only during poster_open(). */
struct poster_config {
	const char *url;
	const char *token; /* a bearer token */
	const char *user;  /* for basic authentication */
	const char *password;
	const char *tenant;
	const char *ca_file;

	/* Called about once a second during a request. Returning true cancels the request. */
	bool (*gives_up)(void *context);
	void *context;
};

struct poster_answer {
	long status; /* 0 if no answer came */
	uint64_t retry_after_ns;
	struct error *error; /* NULL for a 2xx. It never holds a secret */
};

struct poster;

/* Contacts no server. */
struct error *poster_open(const struct poster_config *config, struct poster **opened);
struct poster_answer poster_send_json(struct poster *poster, const struct buffer *body, uint64_t timeout_ns);
void poster_close(struct poster *poster);
