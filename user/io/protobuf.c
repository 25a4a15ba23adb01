/* Encodes and decodes fields. */
#include "io/protobuf.h"

#include <endian.h>

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_64_BITS = 1,
	WIRE_DELIMITED = 2,
	WIRE_32_BITS = 5,
};

#define WIRE_TYPE_BITS 3

void protobuf_put_varint(struct buffer *message, uint64_t value)
{
	char bytes[10];
	size_t len = 0;

	for (; value >= 0x80; value >>= 7)
		bytes[len++] = (char)(value | 0x80);
	bytes[len++] = (char)value;
	buffer_append(message, bytes, len);
}

void protobuf_put_number(struct buffer *message, unsigned int field, uint64_t value)
{
	if (value)
		protobuf_put_chosen_number(message, field, value);
}

void protobuf_put_chosen_number(struct buffer *message, unsigned int field, uint64_t value)
{
	protobuf_put_varint(message, field << WIRE_TYPE_BITS | WIRE_VARINT);
	protobuf_put_varint(message, value);
}

void protobuf_put_fixed64(struct buffer *message, unsigned int field, uint64_t value)
{
	uint64_t bytes = htole64(value);

	protobuf_put_varint(message, field << WIRE_TYPE_BITS | WIRE_64_BITS);
	buffer_append(message, &bytes, sizeof(bytes));
}

void protobuf_put_bytes(struct buffer *message, unsigned int field, const void *bytes, size_t size)
{
	protobuf_put_varint(message, field << WIRE_TYPE_BITS | WIRE_DELIMITED);
	protobuf_put_varint(message, size);
	buffer_append(message, bytes, size);
}

void protobuf_put_message(struct buffer *message, unsigned int field, struct buffer *inner)
{
	protobuf_put_bytes(message, field, inner->data, inner->len);
	buffer_truncate(inner, 0);
}

bool protobuf_next(struct cursor *message, struct protobuf_field *field)
{
	if (!cursor_left(message))
		return false;

	uint64_t tag = cursor_uleb(message);
	const uint8_t *start = message->at;

	*field = (struct protobuf_field){ .number = tag >> WIRE_TYPE_BITS, .bytes = cursor_over(NULL, 0) };
	switch (tag & ((1 << WIRE_TYPE_BITS) - 1)) {
	case WIRE_VARINT:
		field->value = cursor_uleb(message);
		field->bytes = cursor_over(start, message->at - start);
		break;
	case WIRE_DELIMITED:
		field->bytes = cursor_split(message, cursor_uleb(message));
		field->is_delimited = true;
		break;
	case WIRE_64_BITS:
		field->value = cursor_u64(message);
		break;
	case WIRE_32_BITS:
		field->value = cursor_u32(message);
		break;
	default:
		cursor_fail(message);
	}
	if (!field->number)
		cursor_fail(message);
	return !message->failed;
}
