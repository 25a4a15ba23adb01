/* Where a reader's bytes come from: a file, standard input or memory, gunzipped as they are read. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define INPUT_MAX_BYTES (4ULL << 30) /* after gunzip */
#define INPUT_MAX_FRAMES 65536       /* in one stack */
#define INPUT_MAX_WEIGHT 1e19        /* of one sample, so that no sum overflows */

/* So that a small file cannot take much time or memory. Real profiles expand about 10 to 50 times. */
#define INPUT_MAX_EXPANSION 256
#define INPUT_FREE_BYTES (64 << 20) /* that any file may expand to */

struct input {
	const char *name;   /* for messages */
	struct buffer text; /* read, but not yet consumed */
	bool has_ended;     /* `text` is all that is left */
	uint64_t total;
	uint64_t stored;         /* the bytes of the file that `total` came from */
	size_t failed_line;      /* set by a reader whose error is about one line */
	struct buffer *warnings; /* where input_warn() appends its lines, or NULL */

	int fd; /* -1 for memory */
	const uint8_t *raw;
	size_t raw_len;
	uint8_t *raw_space;
	struct z_stream_s *gzip;
	bool is_inside_gzip;
	bool is_utf16;
	bool is_big_endian;
	struct buffer wide;
};

/* "-" is standard input. Both read the first piece into `text`. Close the input whatever the result. */
struct error *input_open(struct input *in, const char *path);
struct error *input_open_memory(struct input *in, const void *bytes, size_t size);

/* Appends the next piece to `text`, or sets `has_ended`. */
struct error *input_fill(struct input *in);

/* Removes the first `size` bytes of `text`. */
void input_consume(struct input *in, size_t size);
void input_close(struct input *in);

/* Tells the user of something that a reader left out. */
PRINTF_LIKE(2, 3) void input_warn(struct input *in, const char *format, ...);

/* The length of the UTF-8 byte order mark that `text` starts with, or 0. */
size_t input_bom_len(const char *text, size_t len);

/* Refuses a file whose part read so far has cost too many `bytes`, of memory or of work, for its size. */
struct error *input_check_growth(const struct input *in, uint64_t bytes);

/* Refuses a stack of more than INPUT_MAX_FRAMES. */
struct error *input_check_depth(size_t frames);

/* Refuses a sample that has more than `limit` of `things`, such as "labels". */
struct error *input_check_limit(size_t count, size_t limit, const char *things);
