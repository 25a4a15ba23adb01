/* Writes folded stacks, sorted frame by frame, so that equal profiles give equal files. */
#include <ctype.h>
#include <math.h>

#include "formats/firefox/firefox.h"
#include "formats/folded/folded.h"
#include "formats/frame_marks.h"
#include "io/input.h"
#include "profile/measure.h"

/* Frames with the same text, such as static functions of one name, are one node here. */
struct node {
	uint32_t parent;
	uint32_t text;
	uint32_t first_child;
	uint32_t next_sibling;
	double weight;
};

struct folder {
	struct output *out;
	struct interner texts;
	INTERNED(struct node) nodes;
	struct buffer line;
	bool rounds;
	double thousandths; /* the weight so far, to round counts without a drift in their sum */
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

static uint32_t add_node(struct folder *folder, uint32_t parent, uint32_t text, double weight)
{
	struct node node = { .parent = parent, .text = text };
	uint32_t id = INTERN_BY_PREFIX(&folder->nodes, &node, offsetof(struct node, first_child));

	folder->nodes.items[id].weight += weight;
	return id;
}

static void add_nodes(struct folder *folder, const struct shaped_stacks *shaped)
{
	const struct profile *names = shaped->names;
	AUTO_FREE uint32_t *text_of = xcalloc(names->frames.len, sizeof(*text_of));
	AUTO_FREE uint32_t *node_of = xcalloc(names->stacks.len, sizeof(*node_of));

	for (frame_id id = 0; id < names->frames.len; id++)
		text_of[id] = add_text(folder, names, id);
	add_node(folder, 0, UINT32_MAX, 0);
	add_node(folder, 0, interner_add(&folder->texts, "[no frames]"), shaped->nodes.items[0].self);
	for (stack_id id = 1; id < names->stacks.len; id++) {
		const struct profile_stack *stack = &names->stacks.items[id];

		node_of[id] = add_node(folder, node_of[stack->parent], text_of[stack->frame],
				       shaped->nodes.items[id].self);
	}
}

static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct folder *folder = context;
	const struct node *a = &folder->nodes.items[*(const uint32_t *)left];
	const struct node *b = &folder->nodes.items[*(const uint32_t *)right];

	if (a->parent != b->parent)
		return COMPARE(a->parent, b->parent);
	return strcmp(interner_text(&folder->texts, a->text), interner_text(&folder->texts, b->text));
}

static void link_children(struct folder *folder)
{
	size_t count = folder->nodes.len - 1;
	AUTO_FREE uint32_t *order = xcalloc(count, sizeof(*order));

	for (size_t i = 0; i < count; i++)
		order[i] = i + 1;
	qsort_r(order, count, sizeof(*order), compare_nodes, folder);
	while (count--) {
		struct node *node = &folder->nodes.items[order[count]];

		node->next_sibling = folder->nodes.items[node->parent].first_child;
		folder->nodes.items[node->parent].first_child = order[count];
	}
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
 * Times are rounded to whole counts, which every reader accepts. Other fractions are kept, without the
 * rounding errors of floating-point sums.
 */
static double printed_count(struct folder *folder, double weight)
{
	if (folder->rounds) {
		double before = round(folder->thousandths / 1000);

		folder->thousandths += round(weight * 1000);
		return round(folder->thousandths / 1000) - before;
	}
	if (weight == floor(weight) || weight < 1e-9)
		return weight;

	double scale = pow(10, MAX(11 - floor(log10(weight)), 1));

	return round(weight * scale) / scale;
}

/* Writes the start of a stack that would be read as a comment or as JSON, escaped. Returns its length, or 0.
 */
static size_t escape_start(struct buffer *pending, const char *stack)
{
	size_t lead = input_bom_len(stack, strnlen(stack, 3));

	lead += strspn(stack + lead, " \t");
	if (!folded_is_comment(stack + lead) && !firefox_recognise(stack + lead, 1))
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

	if (count <= 0)
		return;
	stack += escape_start(pending, stack);
	buffer_puts(pending, stack);

	size_t len = strlen(stack);
	char *copy = pending->data + pending->len - len;

	if (folded_ends_in_number(copy, folded_trimmed_len(copy, len), &blank_at))
		copy[blank_at] = '_';
	output_putc(folder->out, ' ');
	output_real(folder->out, count);
	output_putc(folder->out, '\n');
}

bool folded_is_comment(const char *line)
{
	return line[0] == '#' && !(line[1] && strchr("<'(:", line[1]));
}

static void write_tree(struct folder *folder)
{
	const struct node *nodes = folder->nodes.items;
	const struct interned_string *texts = folder->texts.strings.items;
	uint32_t at = nodes[0].first_child;

	buffer_truncate(&folder->line, 0);
	while (at && !folder->out->failure) {
		buffer_putc(&folder->line, ';');
		buffer_append(&folder->line, texts[nodes[at].text].text, texts[nodes[at].text].len);
		if (nodes[at].weight > 0)
			write_line(folder, nodes[at].weight);

		uint32_t next = nodes[at].first_child;

		for (; !next && at; at = nodes[at].parent) {
			buffer_truncate(&folder->line, folder->line.len - texts[nodes[at].text].len - 1);
			next = nodes[at].next_sibling;
		}
		at = next;
	}
}

struct error *folded_write(const struct profile *profile, const struct write_options *options,
			   struct output *out)
{
	struct folder folder = { .out = out, .rounds = profile_ns_per_weight(profile) != 0 };
	struct shaped_stacks shaped;

	view_shape(profile, options->view, &shaped);
	add_nodes(&folder, &shaped);
	shaped_stacks_free(&shaped);
	link_children(&folder);
	write_tree(&folder);

	interner_free(&folder.texts);
	INTERNED_FREE(&folder.nodes);
	buffer_free(&folder.line);
	return NULL;
}
