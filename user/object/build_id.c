#include "object/build_id.h"

#include <elf.h>

#include "base/buffer.h"

#define MAX_BUILD_ID 64

char *build_id_from_bytes(struct cursor bytes)
{
	struct buffer hex = { 0 };

	if (!cursor_left(&bytes) || cursor_left(&bytes) > MAX_BUILD_ID)
		return NULL;
	while (cursor_left(&bytes))
		buffer_printf(&hex, "%02x", cursor_u8(&bytes));
	return buffer_take(&hex);
}

char *build_id_in_notes(struct cursor notes, uint64_t alignment)
{
	const uint8_t *start = notes.at;
	size_t mask = alignment == 8 ? 7 : 3;

	while (cursor_left(&notes)) {
		uint32_t name_size = cursor_u32(&notes);
		uint32_t content_size = cursor_u32(&notes);
		uint32_t type = cursor_u32(&notes);
		const uint8_t *name = cursor_take(&notes, name_size);

		cursor_take(&notes, (size_t)(start - notes.at) & mask);
		struct cursor content = cursor_split(&notes, content_size);

		if (name && type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4))
			return build_id_from_bytes(content);
		cursor_take(&notes, (size_t)(start - notes.at) & mask);
	}
	return NULL;
}
