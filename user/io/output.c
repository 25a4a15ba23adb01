/* Buffering and compression for outputs. */
#include "io/output.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "io/output_file.h"

#define SPILL_BYTES 65536
#define GZIP_LEVEL 4
#define GZIP_FRAMING 16 /* added to the window's bits */

static void start_gzip(struct output *out)
{
	out->gzip = NEW(z_stream);
	if (deflateInit2(out->gzip, GZIP_LEVEL, Z_DEFLATED, MAX_WBITS + GZIP_FRAMING, 8, Z_DEFAULT_STRATEGY))
		out->failure = ENOMEM;
}

struct error *output_open(struct output *out, const char *path, bool gzip)
{
	*out = (struct output){ 0 };
	TRY(output_file_open(path, false, &out->file));
	if (gzip)
		start_gzip(out);
	return NULL;
}

void output_keep_previous(struct output *out, const char *name)
{
	out->file->previous_name = name ? xstrdup(name) : NULL;
}

void output_open_memory(struct output *out, struct buffer *memory, bool gzip)
{
	*out = (struct output){ .memory = memory };
	if (gzip)
		start_gzip(out);
}

struct error *output_check(const char *path)
{
	struct output_file *file = NULL;

	TRY(output_file_open(path, true, &file));
	output_file_free(file);
	return NULL;
}

static void deliver(struct output *out, const void *bytes, size_t size)
{
	if (out->memory)
		buffer_append(out->memory, bytes, size);
	else if (!out->failure)
		out->failure = output_file_write(out->file, bytes, size);
}

static void deflate_piece(struct output *out, const char *bytes, size_t size, int flush)
{
	uint8_t packed[SPILL_BYTES / 2];

	out->gzip->next_in = (Bytef *)bytes;
	out->gzip->avail_in = size;
	do {
		out->gzip->next_out = packed;
		out->gzip->avail_out = sizeof(packed);
		deflate(out->gzip, flush);
		deliver(out, packed, sizeof(packed) - out->gzip->avail_out);
	} while (!out->gzip->avail_out);
}

static void pass_on(struct output *out)
{
	for (size_t at = 0; at < out->pending.len && !out->failure; at += SPILL_BYTES) {
		size_t size = MIN(out->pending.len - at, SPILL_BYTES);

		if (out->gzip)
			deflate_piece(out, out->pending.data + at, size, Z_NO_FLUSH);
		else
			deliver(out, out->pending.data + at, size);
	}
	buffer_truncate(&out->pending, 0);
}

void output_spill(struct output *out)
{
	if (out->pending.len >= SPILL_BYTES)
		pass_on(out);
}

void output_write(struct output *out, const void *bytes, size_t size)
{
	buffer_append(&out->pending, bytes, size);
	output_spill(out);
}

void output_puts(struct output *out, const char *text)
{
	output_write(out, text, strlen(text));
}

void output_putc(struct output *out, char byte)
{
	buffer_putc(&out->pending, byte);
	output_spill(out);
}

void output_printf(struct output *out, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	buffer_vprintf(&out->pending, format, args);
	va_end(args);
	output_spill(out);
}

void output_decimal(struct output *out, int64_t scaled, unsigned int decimals)
{
	char digits[48];
	char *end = digits + sizeof(digits), *at = end;
	uint64_t rest = scaled < 0 ? -(uint64_t)scaled : (uint64_t)scaled;

	for (; decimals && rest % 10 == 0; decimals--)
		rest /= 10;
	for (unsigned int place = 0; rest || place <= decimals; place++, rest /= 10) {
		if (place && place == decimals)
			*--at = '.';
		*--at = (char)('0' + rest % 10);
	}
	if (scaled < 0)
		*--at = '-';
	output_write(out, at, end - at);
}

void output_integer(struct output *out, int64_t number)
{
	output_decimal(out, number, 0);
}

void output_real(struct output *out, double number)
{
	char text[400];

	if (!isfinite(number))
		number = 0;
	if (fabs(number) < 0x1p62 && number == (double)(int64_t)number) {
		output_integer(out, (int64_t)number);
		return;
	}
	if (fabs(number) < 1e9 && round(number * 1e6) / 1e6 == number) {
		output_decimal(out, llround(number * 1e6), 6);
		return;
	}

	int whole_digits = (int)floor(log10(fabs(number))) + 1;

	for (int digits = 15; digits <= 18; digits++) {
		snprintf(text, sizeof(text), "%.*f", MAX(digits - whole_digits, 0), number);
		if (strtod(text, NULL) == number)
			break;
	}

	size_t len = strlen(text);

	while (strchr(text, '.') && text[len - 1] == '0')
		len--;
	output_write(out, text, len);
}

struct error *output_commit(struct output *out)
{
	struct error *error = NULL;

	pass_on(out);
	if (out->gzip && !out->failure)
		deflate_piece(out, "", 0, Z_FINISH);
	if (out->file && !out->failure)
		out->failure = output_file_publish(out->file);
	if (out->failure)
		error = out->file ? output_file_error(out->file, out->failure)
				  : error_errno(out->failure, "cannot compress the profile");
	output_abandon(out);
	return error;
}

void output_abandon(struct output *out)
{
	if (out->gzip)
		deflateEnd(out->gzip);
	free(out->gzip);
	output_file_free(out->file);
	buffer_free(&out->pending);
	*out = (struct output){ 0 };
}
