/* Writes folded stacks, sorted frame by frame, so that equal profiles give equal files. */
#include <ctype.h>
#include <math.h>

#include "formats/folded/folded.h"
#include "formats/frame_marks.h"
#include "formats/whole_counts.h"
#include "io/input_lines.h"
#include "io/json_read.h"
#include "profile/branches.h"
#include "profile/measure.h"

struct folder {
	struct output *out;
	struct interner texts;
	uint32_t *sorted_texts; /* their ids, in alphabetical order */
	uint32_t *frame_ranks;  /* by frame: the position of its text in that order */
	VEC(uint32_t) path;
	struct buffer line;
	bool rounds;
	double carried;
};

static uint32_t add_text(struct folder *folder, const struct profile *names, frame_id id)
{
	const struct profile_frame *frame = &names->frames.items[id];
	enum code_kind kind = names->functions.items[frame->function].kind;
	struct buffer *text = &folder->line;

	buffer_truncate(text, 0);
	view_append_frame_name(text, names, id);
	for (char *at = text->data; (at = strchr(at, ';'));)
		*at = ':';
	buffer_puts(text, frame_marks_suffix(kind, frame->inline_depth));
	return interner_add(&folder->texts, text->data);
}

static int compare_texts(const void *left, const void *right, void *texts)
{
	return strcmp(interner_text(texts, *(const uint32_t *)left),
		      interner_text(texts, *(const uint32_t *)right));
}

static void rank_frames(struct folder *folder, const struct profile *names)
{
	folder->frame_ranks = xcalloc(names->frames.len, sizeof(uint32_t));
	for (frame_id id = 0; id < names->frames.len; id++)
		folder->frame_ranks[id] = add_text(folder, names, id);

	size_t count = folder->texts.strings.len;
	AUTO_FREE uint32_t *ranks = xcalloc(count, sizeof(*ranks));

	folder->sorted_texts = xcalloc(count, sizeof(uint32_t));
	for (size_t i = 0; i < count; i++)
		folder->sorted_texts[i] = i;
	qsort_r(folder->sorted_texts, count, sizeof(uint32_t), compare_texts, &folder->texts);
	for (size_t i = 0; i < count; i++)
		ranks[folder->sorted_texts[i]] = i;
	for (frame_id id = 0; id < names->frames.len; id++)
		folder->frame_ranks[id] = ranks[folder->frame_ranks[id]];
}

/* From here on, a stack's frame is the rank of its text. So static functions of one name become one. */
static stack_id use_rank(void *folder, struct profile *names, stack_id parent, frame_id frame)
{
	return profile_stack(names, parent, ((const struct folder *)folder)->frame_ranks[frame]);
}

bool folded_ends_in_number(const char *text, size_t len, size_t *blank_at)
{
	size_t start = len;

	while (start && (isdigit((unsigned char)text[start - 1]) || text[start - 1] == '.'))
		start--;
	if (!start || start == len || !isdigit((unsigned char)text[start]))
		return false;
	*blank_at = start - 1;
	return isblank((unsigned char)text[start - 1]);
}

/*
 * Times are rounded to whole counts, which every reader accepts, unless many are below 1. Other fractions are
 * kept, without the rounding errors of floating-point sums.
 */
static double printed_count(struct folder *folder, double weight)
{
	if (folder->rounds)
		return round_to_count(weight, &folder->carried);
	if (weight == floor(weight) || weight < 1e-9)
		return weight;

	double scale = pow(10, MAX(11 - floor(log10(weight)), 1));

	return round(weight * scale) / scale;
}

/*
 * Writes the start of a stack that would be read as a comment or as JSON, escaped. Returns its length, or 0.
 */
static size_t escape_start(struct buffer *pending, const char *stack)
{
	size_t lead = input_bom_len(stack, strnlen(stack, 3));

	lead += strspn(stack + lead, " \t");
	if (!folded_is_comment(stack + lead) && !json_starts_object(stack + lead, 1))
		return 0;
	buffer_printf(pending, "%.*s\\x%02x", (int)lead, stack, stack[lead]);
	return lead + 1;
}

static void write_line(struct folder *folder, double weight)
{
	struct buffer *pending = &folder->out->pending;
	const char *stack = folder->line.data + 1;
	double count = printed_count(folder, weight);
	size_t blank_at;

	stack += escape_start(pending, stack);
	buffer_puts(pending, stack);

	size_t len = strlen(stack);
	char *copy = pending->data + pending->len - len;

	if (folded_ends_in_number(copy, input_trimmed_len(copy, len), &blank_at))
		copy[blank_at] = '_';
	output_putc(folder->out, ' ');
	output_real(folder->out, count);
	output_putc(folder->out, '\n');
}

bool folded_is_comment(const char *line)
{
	return line[0] == '#' && !(line[1] && strchr("<'(:", line[1]));
}

static void append_stack(struct folder *folder, const struct profile *names, stack_id stack, bool invert)
{
	folder->path.len = 0;
	for (; stack; stack = names->stacks.items[stack].parent)
		VEC_PUSH(&folder->path, folder->sorted_texts[names->stacks.items[stack].frame]);
	for (size_t i = 0; i < folder->path.len; i++) {
		uint32_t text = folder->path.items[invert ? i : folder->path.len - 1 - i];

		buffer_putc(&folder->line, ';');
		buffer_append(&folder->line, folder->texts.strings.items[text].text,
			      folder->texts.strings.items[text].len);
	}
}

static bool have_same_path(const struct branch_order *order, const struct branch *a, const struct branch *b)
{
	if (order->ancestry.depths[a->leading] == order->ancestry.depths[b->leading])
		return a->leading == b->leading && a->stack == b->stack;
	return !branch_path_compare(order, a, b);
}

static void write_lines(struct folder *folder, const struct branches *branches, bool invert)
{
	CLEANUP(branch_order_free) struct branch_order order;
	const struct branch *items = branches->list.items;
	size_t count = branches->list.len;
	AUTO_FREE double *weights =
		xcalloc(count, sizeof(*weights)); /* of a line, at its last branch; else 0 */
	struct rounding_cost cost = { 0 };

	branch_order_build(&order, branches, invert);
	for (size_t i = 0; i < count; i++) {
		weights[i] += items[order.sorted[i]].weight;
		if (i + 1 < count &&
		    have_same_path(&order, &items[order.sorted[i]], &items[order.sorted[i + 1]])) {
			weights[i + 1] = weights[i];
			weights[i] = 0;
		}
		rounding_cost_add(&cost, weights[i]);
	}
	folder->rounds &= rounding_cost_is_small(&cost);
	for (size_t i = 0; i < count && !folder->out->failure; i++) {
		if (weights[i] <= 0)
			continue;
		buffer_truncate(&folder->line, 0);
		append_stack(folder, branches->names, items[order.sorted[i]].leading, false);
		append_stack(folder, branches->names, items[order.sorted[i]].stack, invert);
		write_line(folder, weights[i]);
	}
}

struct error *folded_write(const struct profile *profile, const struct write_options *options,
			   struct output *out)
{
	struct folder folder = { .out = out, .rounds = profile_ns_per_weight(profile) != 0 };
	CLEANUP(branches_free) struct branches branches;

	view_branches(profile, options->view, &branches);
	VEC_EACH(branch, &branches.list)
		if (!branch->leading && !branch->stack)
			branch->stack = profile_stack(branches.names, 0,
						      profile_label(branches.names, "[no frames]"));
	rank_frames(&folder, branches.names);
	branches_rebuild(&branches, use_rank, &folder);
	write_lines(&folder, &branches, options->view->invert);

	interner_free(&folder.texts);
	free(folder.sorted_texts);
	free(folder.frame_ranks);
	VEC_FREE(&folder.path);
	buffer_free(&folder.line);
	return NULL;
}
