#include "export/request.h"

#include <sys/random.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/hash.h"

#define GZIP_FRAMING 16 /* added to the window's bits */
#define ZLIB_MEMORY_LEVEL 8

void push_requests_add(push_requests *requests, const struct buffer *body, size_t plain_bytes)
{
	struct buffer tight = { xmemdup(buffer_text(body), body->len + 1), body->len, body->len + 1 };

	VEC_PUSH(requests, (struct push_request){ tight, plain_bytes });
}

void push_requests_free(push_requests *requests)
{
	VEC_EACH(request, requests)
		buffer_free(&request->body);
	VEC_FREE(requests);
}

static void *allocate(void *context, unsigned int count, unsigned int size)
{
	(void)context;
	return xreallocarray(NULL, count, size);
}

/* With room for the worst case and an allocator that cannot fail, neither can zlib. */
void request_append_gzip(struct buffer *packed, const struct buffer *plain)
{
	z_stream stream = { .next_in = (Bytef *)plain->data, .avail_in = plain->len, .zalloc = allocate };

	deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + GZIP_FRAMING, ZLIB_MEMORY_LEVEL,
		     Z_DEFAULT_STRATEGY);
	stream.avail_out = deflateBound(&stream, plain->len);
	stream.next_out = buffer_extend(packed, stream.avail_out);
	deflate(&stream, Z_FINISH);
	buffer_truncate(packed, packed->len - stream.avail_out);
	deflateEnd(&stream);
}

void request_make_id(uint8_t id[static REQUEST_ID_BYTES])
{
	if (getrandom(id, REQUEST_ID_BYTES, GRND_NONBLOCK) != REQUEST_ID_BYTES)
		memcpy(id, (uint64_t[]){ hash_word(monotonic_ns()), hash_word(clock_ns(CLOCK_REALTIME)) },
		       REQUEST_ID_BYTES);
	id[6] = 0x40 | (id[6] & 0x0f); /* version 4 */
	id[8] = 0x80 | (id[8] & 0x3f);
}
