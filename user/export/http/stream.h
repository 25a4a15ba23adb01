/* The static binary's connections: TCP, or TLS over that. Their calls block. */
#pragma once

#include "export/http/client.h"

#define MAX_ADDRESS_BYTES 16

/* Once the timeout has passed, a call fails with the code ETIMEDOUT. */
struct stream {
	/* Waits for at least one byte. `*got` is 0 at the end. */
	struct error *(*read)(struct stream *stream, void *bytes, size_t size, size_t *got);
	struct error *(*write)(struct stream *stream, const void *bytes, size_t size); /* all of them */
	void (*close)(struct stream *stream); /* frees it, and the stream below it */
};

/* Tries each address of the host. */
struct error *stream_connect(const char *host, uint16_t port, struct http_timeout timeout,
			     struct stream **connected);

/* Does nothing to NULL, and leaves NULL. */
void stream_close(struct stream **stream);

/* Stores the 4 or 16 bytes of an IP address, and returns their number. Returns 0 for a name. */
size_t parse_address(const char *host, uint8_t address[static MAX_ADDRESS_BYTES]);
