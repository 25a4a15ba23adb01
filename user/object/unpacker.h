/* Reads parts of a zlib or zstd stream in a file. Not thread-safe. */
#pragma once

#include "object/file.h"

/* Going back starts from a multiple of this. */
#define CHECKPOINT_INTERVAL (128u << 10)

struct memory_budget;

/* The numbers of ELF's compression header. */
enum codec {
	CODEC_NONE,
	CODEC_ZLIB,
	CODEC_ZSTD
};

struct packed_stream {
	struct object_file *file;
	enum codec codec;
	uint64_t file_offset;
	uint64_t file_end;
	bool can_go_back; /* only for zlib. It costs a third of the bytes that are skipped, in memory */
	struct memory_budget *memory; /* may be NULL */
};

struct unpacker;

/* `stream` must outlive it. */
NEVER_NULL struct unpacker *unpacker_new(const struct packed_stream *stream);
void unpacker_free(struct unpacker *unpacker);

/*
 * `offset` counts unpacked bytes. Unless the stream can go back, it must be where the last successful read
 * ended, and `bytes` must still hold what a failed read from there has written.
 */
bool unpacker_read(struct unpacker *unpacker, uint64_t offset, uint8_t *bytes, size_t size);
