/* Reads a stream in pieces, through zlib if it starts as gzip does, and from UTF-16 if it has that mark. */
#include "io/input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define PIECE_BYTES 262144
#define GZIP_FRAMING 16 /* added to the window's bits */

static struct error *too_large(void)
{
	return error_new("it is larger than the limit of %llu GiB", INPUT_MAX_BYTES >> 30);
}

static void drop_front(struct buffer *buffer, size_t size)
{
	if (!size)
		return;
	memmove(buffer->data, buffer->data + size, buffer->len - size);
	buffer_truncate(buffer, buffer->len - size);
}

/* Refills `raw` once it is used up. It stays empty at the end of the stream. */
static struct error *read_raw(struct input *in)
{
	if (in->raw_len || in->fd < 0)
		return NULL;
	in->raw = in->raw_space;
	while (in->raw_len < PIECE_BYTES) {
		ssize_t got = read(in->fd, in->raw_space + in->raw_len, PIECE_BYTES - in->raw_len);

		if (got < 0 && errno != EINTR)
			return error_errno(errno, "cannot read it");
		if (got == 0) {
			close_indirect(&in->fd);
			break;
		}
		in->raw_len += MAX(got, 0);
	}
	return NULL;
}

/* Several gzip members in a row, as `cat` makes them, are one stream. */
static struct error *inflate_piece(struct input *in)
{
	z_stream *gzip = in->gzip;
	size_t offered = MIN(in->raw_len, PIECE_BYTES);

	gzip->next_in = (Bytef *)in->raw;
	gzip->avail_in = offered;
	gzip->next_out = buffer_extend(&in->text, PIECE_BYTES);
	gzip->avail_out = PIECE_BYTES;

	int result = inflate(gzip, Z_NO_FLUSH);

	buffer_truncate(&in->text, in->text.len - gzip->avail_out);
	in->stored += offered - gzip->avail_in;
	in->raw += offered - gzip->avail_in;
	in->raw_len -= offered - gzip->avail_in;
	in->is_inside_gzip = result != Z_STREAM_END;
	if (result == Z_STREAM_END)
		inflateReset(gzip);
	else if (result == Z_BUF_ERROR)
		return error_hint(error_new("its gzip data is cut short"), "copy or record it again");
	else if (result != Z_OK)
		return error_new("its gzip data is damaged: %s", gzip->msg ? gzip->msg : "no cause given");
	return NULL;
}

static uint32_t utf16_unit(const struct input *in, size_t at)
{
	const uint8_t *bytes = (const uint8_t *)in->wide.data + at;

	return in->is_big_endian ? bytes[0] << 8 | bytes[1] : bytes[1] << 8 | bytes[0];
}

static void append_utf8(struct buffer *text, uint32_t code_point)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);

	buffer_putc(text, (char)(leads[more] | code_point >> 6 * more));
	while (more--)
		buffer_putc(text, (char)(0x80 | (code_point >> 6 * more & 0x3f)));
}

/* Turns the text after `from` into UTF-8. A character that is not yet whole waits in `wide`. */
static struct error *narrow(struct input *in, size_t from)
{
	size_t at = 0;

	buffer_append(&in->wide, in->text.data + from, in->text.len - from);
	buffer_truncate(&in->text, from);
	while (at + 2 <= in->wide.len) {
		uint32_t unit = utf16_unit(in, at);

		if ((unit & 0xfc00) == 0xd800) {
			if (at + 4 > in->wide.len)
				break;
			at += 2;
			unit = 0x10000 + ((unit & 0x3ff) << 10 | (utf16_unit(in, at) & 0x3ff));
		}
		at += 2;
		append_utf8(&in->text, unit);
	}
	drop_front(&in->wide, at);
	return in->has_ended && in->wide.len ? error_new("its UTF-16 text is cut short") : NULL;
}

static struct error *fill_bytes(struct input *in)
{
	size_t before = in->text.len;

	while (!in->has_ended && in->text.len - before < PIECE_BYTES) {
		TRY(read_raw(in));
		if (!in->raw_len && !in->is_inside_gzip) {
			in->has_ended = true;
		} else if (in->gzip) {
			TRY(inflate_piece(in));
		} else {
			size_t size = MIN(in->raw_len, PIECE_BYTES);

			buffer_append(&in->text, in->raw, size);
			in->stored += size;
			in->raw += size;
			in->raw_len -= size;
		}
	}
	in->total += in->text.len - before;
	return in->total > INPUT_MAX_BYTES
		       ? too_large()
		       : input_check_growth(in, in->total - MIN(in->total, INPUT_FREE_BYTES));
}

struct error *input_fill(struct input *in)
{
	size_t before = in->text.len;

	TRY(fill_bytes(in));
	return in->is_utf16 ? narrow(in, before) : NULL;
}

static struct error *start(struct input *in)
{
	buffer_extend(&in->text, 0);
	TRY(read_raw(in));
	if (in->raw_len >= 2 && in->raw[0] == 0x1f && in->raw[1] == 0x8b) {
		in->gzip = NEW(z_stream);
		if (inflateInit2(in->gzip, MAX_WBITS + GZIP_FRAMING))
			return error_errno(ENOMEM, "cannot gunzip it");
	}
	TRY(fill_bytes(in));

	/* Windows PowerShell saves redirected text as UTF-16. */
	in->is_big_endian = !strncmp(in->text.data, "\xfe\xff", 2);
	in->is_utf16 = in->is_big_endian || !strncmp(in->text.data, "\xff\xfe", 2);
	return in->is_utf16 ? narrow(in, 0) : NULL;
}

struct error *input_open(struct input *in, const char *path)
{
	bool is_standard = !strcmp(path, "-");
	struct stat status;

	*in = (struct input){ .name = is_standard ? "standard input" : path };
	in->fd = is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
	if (in->fd < 0 || fstat(in->fd, &status))
		return error_errno(errno, "cannot open it");
	if (S_ISDIR(status.st_mode))
		return error_hint(error_new("it is a directory"), "give the profile files in it instead");
	if (S_ISREG(status.st_mode) && (uint64_t)status.st_size > INPUT_MAX_BYTES)
		return too_large();
	in->raw_space = xmalloc(PIECE_BYTES);
	return start(in);
}

struct error *input_open_memory(struct input *in, const void *bytes, size_t size)
{
	*in = (struct input){ .name = "profile", .fd = -1, .raw = bytes, .raw_len = size };
	return start(in);
}

void input_consume(struct input *in, size_t size)
{
	drop_front(&in->text, size);
}

void input_close(struct input *in)
{
	if (in->gzip)
		inflateEnd(in->gzip);
	free(in->gzip);
	free(in->raw_space);
	close_indirect(&in->fd);
	buffer_free(&in->text);
	buffer_free(&in->wide);
}

void input_warn(struct input *in, const char *format, ...)
{
	va_list args;

	if (!in->warnings)
		return;
	buffer_printf(in->warnings, "%s: ", in->name);
	va_start(args, format);
	buffer_vprintf(in->warnings, format, args);
	va_end(args);
	buffer_putc(in->warnings, '\n');
}

size_t input_bom_len(const char *text, size_t len)
{
	return len >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0;
}

struct error *input_check_growth(const struct input *in, uint64_t bytes)
{
	if (bytes <= MAX(INPUT_FREE_BYTES, INPUT_MAX_EXPANSION * in->stored))
		return NULL;

	struct error *error =
		error_new("it expands beyond the limit of %d times its size", INPUT_MAX_EXPANSION);

	return in->gzip ? error_hint(error, "if you trust it, pipe it in: zcat FILE | ebprof report -")
			: error;
}

struct error *input_check_depth(size_t frames)
{
	if (frames <= INPUT_MAX_FRAMES)
		return NULL;
	return error_new("a stack is deeper than the limit of %d frames", INPUT_MAX_FRAMES);
}

struct error *input_check_limit(size_t count, size_t limit, const char *things)
{
	return count <= limit ? NULL : error_new("a sample has more than the limit of %zu %s", limit, things);
}
