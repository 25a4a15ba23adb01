/* For a walk that sends the text of its functions, because their addresses soon serve others. */
#pragma once

#include "runtimes/text.h"
#include "runtimes/walk.h"

/* The options of runtime_read_text(), beside the text's index in the attachment. */
#define TEXT_KEEP_END 0x10 /* cut a long text at its start, as suits a path */
#define TEXT_WIDTH(bytes) ((bytes) << 8)

/*
 * Reads `size` bytes at `address` into one of the texts that `attachment_bytes` begins with. `options` is its
 * index, with those above. Returns a hash of the text, or 0 if it cannot be read. An empty text always can.
 */
WALK_FUNCTION(runtime_read_text, host, options, address, size)
{
	__u64 index = options;
	__u64 hash = runtime_mix(size, 1);

	OPAQUE(index);

	struct runtime_text *text = (struct runtime_text *)host->attachment_bytes + index % MAX_RUNTIME_TEXTS;

	OPAQUE(size);
	if (size > RUNTIME_TEXT_SIZE) {
		address += options & TEXT_KEEP_END ? size - RUNTIME_TEXT_SIZE : 0;
		size = RUNTIME_TEXT_SIZE;
	}
	text->size = size;
	text->width = options / TEXT_WIDTH(1);
	text->words[size / 8 % (RUNTIME_TEXT_SIZE / 8)] = 0;
	if (size && !host_read(host, text->words, size, address))
		return 0;
	for (__u64 i = 0; i < RUNTIME_TEXT_SIZE / 8 && i * 8 < *(volatile __u32 *)&text->size; i++)
		hash = runtime_mix(hash, text->words[i]);
	return hash | 1;
}
