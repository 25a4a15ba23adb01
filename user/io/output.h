/*
 * Where a writer's bytes go: buffered, gzipped on request, and in place only once they are whole.
 *
 *	CLEANUP(output_abandon) struct output out = { 0 };
 *
 *	TRY(output_open(&out, path, false));
 *	output_puts(&out, "...");
 *	return output_commit(&out);
 *
 * Writing reports nothing: the first failure is kept, later bytes are dropped, and output_commit() returns
 *it.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct output {
	struct buffer pending; /* not yet passed on; a writer may append to it, then call output_spill() */
	struct buffer *memory;
	struct output_file *file;
	struct z_stream_s *gzip;
	int failure; /* an errno */
};

/*
 * "-" is standard output. A FIFO or a device, /dev/stdout included, is written in place. Anything else is
 * replaced in one step at the commit, once the new bytes are on the disk (a symbolic link too: it is never
 * written through), and under sudo belongs to the invoking user.
 */
struct error *output_open(struct output *out, const char *path, bool gzip);

/* The commit will rename the file that it replaces to `name`, in the same folder. NULL does nothing. */
void output_keep_previous(struct output *out, const char *name);

/* Appends to `memory`, which is complete after the commit. */
void output_open_memory(struct output *out, struct buffer *memory, bool gzip);

/* Says whether output_open() and the commit would work, and changes nothing. Never waits for a FIFO. */
struct error *output_check(const char *path);

void output_write(struct output *out, const void *bytes, size_t size);
void output_puts(struct output *out, const char *text);
void output_putc(struct output *out, char byte);
PRINTF_LIKE(2, 3) void output_printf(struct output *out, const char *format, ...);

/* Fast decimal forms. A real number is written without an exponent, and so that it reads back the same. */
void output_integer(struct output *out, int64_t number);
void output_real(struct output *out, double number);

/* `scaled` divided by 10 to the power of `decimals` (at most 18), without trailing zeros. */
void output_decimal(struct output *out, int64_t scaled, unsigned int decimals);

/* Passes `pending` on if it has grown large. */
void output_spill(struct output *out);

/* Finishes and releases the output, whatever the result. A closed pipe gives an error with code EPIPE. */
struct error *output_commit(struct output *out);

/* Releases the output, leaving no file. Does nothing to a zeroed or committed one. */
void output_abandon(struct output *out);
