#include "object/unpacker.h"

#include <zlib.h>
#include <zstd.h>

#include "base/vec.h"
#include "memory/budget.h"

#define PIECE_SIZE (16u << 10)
#define CHECKPOINT_BYTES (40u << 10) /* zlib's state and window */

/* From here, unpacking can go on again. */
struct checkpoint {
	z_stream zlib;
	uint64_t file_offset;
};

struct unpacker {
	const struct packed_stream *stream;
	z_stream zlib;
	ZSTD_DStream *zstd;
	bool is_corrupt;
	uint64_t position;                    /* of the next unpacked byte */
	uint64_t file_offset;                 /* of the next piece */
	VEC(struct checkpoint *) checkpoints; /* one for each interval so far; zlib forbids moving them */
	ZSTD_inBuffer input;                  /* over `piece`, for either codec */
	uint8_t piece[PIECE_SIZE];
};

struct unpacker *unpacker_new(const struct packed_stream *stream)
{
	struct unpacker *unpacker = NEW(struct unpacker);

	unpacker->stream = stream;
	unpacker->file_offset = stream->file_offset;
	unpacker->input.src = unpacker->piece;
	if (stream->codec == CODEC_ZSTD) {
		unpacker->zstd = ZSTD_createDStream();
		unpacker->is_corrupt = !unpacker->zstd;
	} else {
		/* The checksum comes at the end, when nearly all that it covers has been used. */
		unpacker->is_corrupt = inflateInit(&unpacker->zlib) != Z_OK ||
				       inflateValidate(&unpacker->zlib, false) != Z_OK;
	}
	return unpacker;
}

void unpacker_free(struct unpacker *unpacker)
{
	if (!unpacker)
		return;
	VEC_EACH(checkpoint, &unpacker->checkpoints) {
		inflateEnd(&(*checkpoint)->zlib);
		free(*checkpoint);
	}
	VEC_FREE(&unpacker->checkpoints);
	inflateEnd(&unpacker->zlib);
	ZSTD_freeDStream(unpacker->zstd);
	free(unpacker);
}

static bool read_piece(struct unpacker *unpacker)
{
	size_t size = MIN(unpacker->stream->file_end - unpacker->file_offset, PIECE_SIZE);

	if (!object_file_read(unpacker->stream->file, unpacker->file_offset, unpacker->piece, size))
		return false;
	unpacker->file_offset += size;
	unpacker->input.size = size;
	unpacker->input.pos = 0;
	return true;
}

/* False if the stream is broken, or has nothing more to give. */
static bool unpack_some(struct unpacker *unpacker, ZSTD_outBuffer *output)
{
	ZSTD_inBuffer *input = &unpacker->input;
	size_t progress = input->pos + output->pos;
	z_stream *zlib = &unpacker->zlib;

	if (unpacker->zstd) {
		if (ZSTD_isError(ZSTD_decompressStream(unpacker->zstd, output, input)))
			return false;
	} else {
		zlib->next_in = unpacker->piece + input->pos;
		zlib->avail_in = input->size - input->pos;
		zlib->next_out = (uint8_t *)output->dst + output->pos;
		zlib->avail_out = output->size - output->pos;
		if (inflate(zlib, Z_NO_FLUSH) < 0)
			return false;
		input->pos = input->size - zlib->avail_in;
		output->pos = output->size - zlib->avail_out;
	}
	return input->pos + output->pos > progress;
}

static bool add_checkpoint_if_due(struct unpacker *unpacker)
{
	if (!unpacker->stream->can_go_back ||
	    unpacker->position < unpacker->checkpoints.len * CHECKPOINT_INTERVAL)
		return true;
	if (!memory_budget_claim(unpacker->stream->memory, MEMORY_INLINES, CHECKPOINT_BYTES))
		return false;

	AUTO_FREE struct checkpoint *checkpoint = NEW(struct checkpoint);

	checkpoint->file_offset = unpacker->file_offset - (unpacker->input.size - unpacker->input.pos);
	if (inflateCopy(&checkpoint->zlib, &unpacker->zlib) != Z_OK)
		return false;
	VEC_PUSH(&unpacker->checkpoints, TAKE(checkpoint));
	return true;
}

/* Goes to the last checkpoint before `offset`, unless the stream stands between the two. */
static void approach(struct unpacker *unpacker, uint64_t offset)
{
	if (!unpacker->checkpoints.len)
		return;

	uint64_t index = MIN(offset / CHECKPOINT_INTERVAL, unpacker->checkpoints.len - 1);
	struct checkpoint *checkpoint = unpacker->checkpoints.items[index];

	if (unpacker->position >= index * CHECKPOINT_INTERVAL && unpacker->position <= offset)
		return;
	inflateEnd(&unpacker->zlib);
	unpacker->is_corrupt |= inflateCopy(&unpacker->zlib, &checkpoint->zlib) != Z_OK;
	unpacker->position = index * CHECKPOINT_INTERVAL;
	unpacker->file_offset = checkpoint->file_offset;
	unpacker->input.pos = unpacker->input.size;
}

/* Unpacks at most `size` bytes, and none beyond the next checkpoint's place. */
static bool advance(struct unpacker *unpacker, uint8_t *bytes, size_t size)
{
	ZSTD_outBuffer output = { bytes,
				  MIN(size, CHECKPOINT_INTERVAL - unpacker->position % CHECKPOINT_INTERVAL),
				  0 };

	if (unpacker->is_corrupt || !add_checkpoint_if_due(unpacker) ||
	    (unpacker->input.pos == unpacker->input.size && !read_piece(unpacker)))
		return false;
	unpacker->is_corrupt = !unpack_some(unpacker, &output);
	unpacker->position += output.pos;
	return !unpacker->is_corrupt;
}

bool unpacker_read(struct unpacker *unpacker, uint64_t offset, uint8_t *bytes, size_t size)
{
	approach(unpacker, offset);

	AUTO_FREE uint8_t *skipped = unpacker->position < offset ? xmalloc(CHECKPOINT_INTERVAL / 2) : NULL;

	while (unpacker->position < offset)
		if (!advance(unpacker, skipped, MIN(offset - unpacker->position, CHECKPOINT_INTERVAL / 2)))
			return false;
	while (unpacker->position < offset + size)
		if (!advance(unpacker, bytes + (unpacker->position - offset),
			     offset + size - unpacker->position))
			return false;
	return true;
}
