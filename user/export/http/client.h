/*
 * POST requests to one URL. Certificates are verified, and no redirect is followed. The usual build has
 * curl.c behind this interface. libcurl is too large for the static binary, which has the other files of this
 * folder.
 */
#pragma once

#include <errno.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"

#define MAX_RESPONSE_BODY_BYTES 4096

typedef VEC(char *) http_headers; /* "Name: value" */

/* Its maker owns the strings, which must outlast the clients. */
struct http_endpoint {
	char *url;
	http_headers headers;

	/* PEM files. Each may be NULL. */
	const char *authorities; /* to trust instead of the system's */
	const char *certificate; /* the client's own */
	const char *key;         /* of that certificate */
};

/*
 * Asked at least once a second during a request, except while a name is looked up. True cancels the request.
 */
struct http_timeout {
	bool (*has_passed)(void *context);
	void *context;
};

struct http_response {
	unsigned int status;
	int64_t retry_after_seconds;
	struct buffer body; /* its first MAX_RESPONSE_BODY_BYTES. The caller frees it */
};

/* It keeps a connection open between requests. One thread at a time may use it. */
struct http_client;

/*
 * Contacts no server. `first` is NULL, or a client of the same endpoint that will be closed after this one.
 */
struct error *http_open(const struct http_endpoint *endpoint, struct http_timeout timeout,
			const struct http_client *first, struct http_client **opened);

/*
 * Fails only if no status arrives: that decides the result, even if the rest of the answer is lost. The
 * error's code is ETIMEDOUT if the server may have the request, and EKEYREJECTED if its certificate was not
 * accepted.
 */
struct error *http_post(struct http_client *client, const struct buffer *body,
			struct http_response *response);
void http_close(struct http_client *client);

static inline NEVER_NULL struct error *http_error(int code, struct error *error)
{
	error->code = code;
	return error;
}

static inline void http_keep_body(struct http_response *response, const char *bytes, size_t size)
{
	buffer_append(&response->body, bytes, MIN(size, MAX_RESPONSE_BODY_BYTES - response->body.len));
}
