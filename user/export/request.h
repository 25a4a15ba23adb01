/* A request that is ready to be sent, and what both protocols need to make one. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

#define REQUEST_ID_BYTES 16

struct push_request {
	struct buffer body;
	size_t plain_bytes; /* before compression, as a server's rate limit counts them */
};

typedef VEC(struct push_request) push_requests;

/* Copies the body, without spare capacity: so the queue's limit bounds the memory that is really used. */
void push_requests_add(push_requests *requests, const struct buffer *body, size_t plain_bytes);
void push_requests_free(push_requests *requests);

void request_append_gzip(struct buffer *packed, const struct buffer *plain);

/* A random UUID. */
void request_make_id(uint8_t id[static REQUEST_ID_BYTES]);
