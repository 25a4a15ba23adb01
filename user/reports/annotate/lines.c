/* Lists the source lines of a section, each with the calls that took its time. */
#include "reports/annotate/listing.h"

#include "reports/readable.h"

#define CONTEXT_LINES 3
#define MAX_CALLEES 3
#define MIN_CALLEE_SHARE 0.01
#define CALLEE_COLUMNS 70

/* The weight of one line with one function that it calls. */
struct call {
	uint32_t line;
	string_id callee; /* 0 for the line's own code */
	bool is_inlined;
	double weight;
};

typedef VEC(struct call) call_list;

static int by_line_and_callee(const void *left, const void *right)
{
	const struct call *a = left, *b = right;

	return COMPARE(a->line, b->line) ?: COMPARE(a->callee, b->callee) ?: COMPARE(a->is_inlined, b->is_inlined);
}

static int by_line_and_weight(const void *left, const void *right)
{
	const struct call *a = left, *b = right;

	return COMPARE(a->line, b->line) ?: COMPARE(b->weight, a->weight) ?: by_line_and_callee(a, b);
}

static call_list find_calls(const struct profile *profile, const struct section *section)
{
	call_list calls = { 0 };
	size_t kept = 0;

	VEC_EACH(cost, &section->costs) {
		struct call call = { .line = profile->frames.items[cost->frame].line,
				     .weight = cost->weight };

		if (cost->callee) {
			const struct profile_frame *callee = &profile->frames.items[cost->callee - 1];

			call.callee = profile->functions.items[callee->function].name;
			call.is_inlined = callee->inline_depth;
		}
		VEC_PUSH(&calls, call);
	}
	VEC_SORT(&calls, by_line_and_callee);
	VEC_EACH(call, &calls) {
		if (kept && !by_line_and_callee(call, &calls.items[kept - 1]))
			calls.items[kept - 1].weight += call->weight;
		else
			calls.items[kept++] = *call;
	}
	calls.len = kept;
	VEC_SORT(&calls, by_line_and_weight);
	return calls;
}

static void write_line(const struct listing *listing, const struct source *source, uint64_t line,
		       double total, double self)
{
	CLEANUP(buffer_free) struct buffer rest = { 0 };

	if (line)
		buffer_printf(&rest, "%5llu  ", (unsigned long long)line);
	else
		buffer_puts(&rest, "    ?  (no line is known)");
	source_text_append_line(&source->text, line, &rest);
	listing_row(listing, total, self, rest.data);
}

static void write_callee(const struct listing *listing, const struct call *call)
{
	CLEANUP(buffer_free) struct buffer rest = { 0 };

	buffer_printf(&rest, "%7s-> %s in ", "", readable_share(call->weight, listing->whole).text);
	readable_append_name(&rest, profile_text(listing->profile, call->callee), CALLEE_COLUMNS);
	buffer_puts(&rest, call->is_inlined ? " (inlined)" : "");
	listing_row(listing, 0, 0, rest.data);
}

/* Writes the line of `first`, and returns the first call of the next line. */
static const struct call *write_sampled_line(const struct listing *listing, const struct source *source,
					     const struct call *first, const struct call *end)
{
	const struct call *next = first;
	double total = 0, self = 0;
	size_t shown = 0;

	for (; next < end && next->line == first->line; next++) {
		total += next->weight;
		self += next->callee ? 0 : next->weight;
	}
	write_line(listing, source, first->line, total, self);
	for (const struct call *call = first; call < next; call++)
		if (call->callee && call->weight >= MIN_CALLEE_SHARE * listing->whole &&
		    shown++ < MAX_CALLEES)
			write_callee(listing, call);
	return next;
}

/*
 * Writes the lines around two sampled ones. `after` is 0 before the first, and `before` is 0 after the last.
 */
static void write_context(const struct listing *listing, const struct source *source, uint64_t after,
			  uint64_t before)
{
	uint64_t count = source->text.starts.len, line = after + 1;

	for (; after && line <= MIN(after + CONTEXT_LINES, count) && line != before; line++)
		write_line(listing, source, line, 0, 0);
	if (!count)
		return;
	if (line + CONTEXT_LINES + 1 < before) {
		if (after)
			listing_row(listing, 0, 0, "  ...");
		line = before - CONTEXT_LINES;
	}
	for (; line < before; line++)
		write_line(listing, source, line, 0, 0);
}

void listing_lines(const struct listing *listing, const struct section *section)
{
	const char *path = profile_text(listing->profile, section->file);
	call_list calls = find_calls(listing->profile, section);
	CLEANUP(source_free) struct source source = { 0 };
	const struct call *end = calls.items + calls.len;
	uint32_t previous = 0, last_line = calls.len ? VEC_LAST(&calls).line : 0;

	if (*path && last_line)
		source = listing_source(listing, section, path, last_line);
	if (source.is_in_folder && source.path)
		listing_note(listing, "Source: %s", source.path);
	buffer_puts(listing->text, " Total   Self   Line\n");
	for (const struct call *call = calls.items; call < end;) {
		write_context(listing, &source, previous, call->line);
		previous = call->line;
		call = write_sampled_line(listing, &source, call, end);
	}
	write_context(listing, &source, previous, 0);
	VEC_FREE(&calls);
}
