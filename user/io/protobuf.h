/* As much of the protocol buffer wire format as pprof and OTLP need. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

void protobuf_put_varint(struct buffer *message, uint64_t value);

/* Writes nothing for 0, because readers treat an absent number as 0. */
void protobuf_put_number(struct buffer *message, unsigned int field, uint64_t value);

/* Writes 0 too, as a member of a oneof needs. */
void protobuf_put_chosen_number(struct buffer *message, unsigned int field, uint64_t value);
void protobuf_put_fixed64(struct buffer *message, unsigned int field, uint64_t value);
void protobuf_put_bytes(struct buffer *message, unsigned int field, const void *bytes, size_t size);

/* Moves `inner` into a field of `message`, leaving it empty for the next. */
void protobuf_put_message(struct buffer *message, unsigned int field, struct buffer *inner);

struct protobuf_field {
	uint64_t number;
	uint64_t value; /* of a number; else 0 */
	/* of a string or message; of a varint, the varint, so that it reads as a packed list */
	struct cursor bytes;
	bool is_delimited;
};

/* False at the end, and on damage, which sets `message->failed`. */
bool protobuf_next(struct cursor *message, struct protobuf_field *field);
