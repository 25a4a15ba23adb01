/* A server that takes profiles: one attempt to send it a request, and what its answer means. */
#pragma once

#include "export/http/client.h"

/* How a protocol's answers differ. */
struct push_protocol {
	const char *failure;  /* how its warnings begin */
	bool retries_any_5xx; /* otherwise only 502, 503 and 504 */
	const char *url_hint, *credentials_hint, *authority_hint;

	/* Appends the reason that the answer gives, if any. Returns true if a 2xx rejects profiles all the
	 * same. */
	bool (*read_answer)(const struct http_response *response, struct buffer *reason);
};

struct push_server {
	const struct push_protocol *protocol;
	struct http_endpoint endpoint;
	VEC(char *) secrets; /* an answer that holds one is not quoted */
	uint64_t timeout_ns; /* of one attempt; 0 for 10 s */
};

enum push_verdict {
	PUSH_ACCEPTED,
	PUSH_REFUSED,     /* a repeat would be refused too, or would store something twice */
	PUSH_UNAVAILABLE, /* the request has not reached the server, so repeats are harmless */
	PUSH_THROTTLED,   /* by a rate limit, which this request may never pass */
	PUSH_FAILED,      /* perhaps because of this request, and perhaps after it was stored */
};

struct push_answer {
	enum push_verdict verdict;
	uint64_t retry_after_ns;
	struct error *error; /* NULL if it was accepted. It never holds a secret */
};

/* `client` is one of the server's endpoint. */
struct push_answer push_server_send(const struct push_server *server, struct http_client *client,
				    const struct buffer *body);
void push_server_free(struct push_server *server);

/*
 * Appends `path` to an http or https URL, unless it ends that way. The error names `origin`, a flag or a
 * variable, and never quotes the URL, which may contain a password.
 */
struct error *push_make_url(const struct push_protocol *protocol, const char *origin, const char *base,
			    const char *path, char **url);

bool fits_http_header(const char *text, size_t len);
