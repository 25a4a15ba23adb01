/*
 * Many programs wait through one helper, such as PostgreSQL's WaitLatch. So the waits of one place are split
 * by their callers, as long as each part is large. The small parts stay together, and show only what they
 * share.
 */
#include "reports/summary/wait_rows.h"

#include "base/hashmap.h"
#include "profile/wait_files.h"
#include "reports/summary/wait_files.h"

#define MIN_PART_SHARE 0.1 /* of its place */
#define MAX_SHOWN_DEPTH 64
#define MIN_CHAIN_COLUMNS 32 /* beside the name of a file */
#define MAX_FILE_COLUMNS 40

/* The stack of a preempted thread does not explain why it waited, so those waits have one place in each
 * program. */
static struct wait_parts parts_of(const struct summary *summary, struct sample_key key)
{
	return summary
		->wait_parts[key.state == STATE_RUNNABLE || key.state == STATE_THROTTLED ? 0 : key.stack];
}

static void gather(struct wait_rows *rows, const struct summary *summary, unsigned int kinds)
{
	const struct profile *profile = summary->profile;

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);
		enum wait_kind kind = summary_wait_kind(summary, &total);

		if (!(kinds & (1U << kind)))
			continue;

		struct wait_parts parts = parts_of(summary, total.key);
		struct wait_place place = {
			profile->processes.items[profile->threads.items[total.key.thread].process].name,
			profile_leaf_name(profile, parts.site),
			profile_leaf_name(profile, parts.call),
			summary->calls.by_stack[parts.state],
			total.key.state,
			kind
		};
		struct wait_member new = { total.key,         place,      wait_file_of(profile, total.labels),
					   rows->members.len, parts.site, .caller_name = place.function };
		uint32_t id = INTERN_BY_PREFIX(&rows->members, &new, offsetof(struct wait_member, order));
		struct wait_member *member = &rows->members.items[id];

		member->count += total.count;
		member->weight += total.weight;
		member->longest = MAX(member->longest, total.longest);
	}
}

static int by_place_and_caller(const void *left, const void *right)
{
	const struct wait_member *a = left, *b = right;
	int order = memcmp(&a->place, &b->place, sizeof(a->place)) ?: COMPARE(a->caller_name, b->caller_name);

	return order ?: COMPARE(a->order, b->order);
}

/* How many members from the first on have its place and caller, and their weight. */
static size_t measure_run(const struct wait_member *members, size_t count, double *weight)
{
	size_t len = 0;

	for (*weight = 0;
	     len < count && !memcmp(&members[len].place, &members->place, sizeof(members->place)) &&
	     members[len].caller_name == members->caller_name;
	     len++)
		*weight += members[len].weight;
	return len;
}

static void step_outwards(const struct profile *profile, struct wait_member *members, size_t count)
{
	for (struct wait_member *member = members; member < members + count; member++) {
		member->caller = profile->stacks.items[member->caller].parent;
		member->caller_name = profile_leaf_name(profile, member->caller);
	}
	qsort(members, count, sizeof(*members), by_place_and_caller);
}

/* `row` has members that share `row.depth` frames, sorted by the next. Gives each large part a row. */
static void split(struct wait_rows *rows, const struct summary *summary, struct wait_row row,
		  double min_weight)
{
	struct wait_member *members = rows->members.items + (row.members - rows->members.items);
	double whole = row.weight, weight;
	size_t left = 0;

	row.weight = 0;
	for (size_t at = 0, len; at < row.member_count; at += len) {
		len = measure_run(members + at, row.member_count - at, &weight);
		if (weight < min_weight || !members[at].caller || row.depth == MAX_SHOWN_DEPTH) {
			left += len;
			row.weight += weight;
			continue;
		}
		/* The small parts move on, and end up together after the large ones. */
		AUTO_FREE struct wait_member *part = xmemdup(members + at, len * sizeof(*part));
		struct wait_row outer = row;

		memmove(members + at - left + len, members + at - left, left * sizeof(*members));
		outer.members = memcpy(members + at - left, part, len * sizeof(*part));
		outer.member_count = len;
		outer.weight = weight;
		outer.depth++;
		outer.distinctive_depth = whole - weight >= min_weight ? outer.depth : row.distinctive_depth;
		step_outwards(summary->profile, members + at - left, len);
		split(rows, summary, outer, min_weight);
	}
	if (!left)
		return;
	row.members += row.member_count - left;
	row.member_count = left;
	row.parts = parts_of(summary, row.members->key);
	VEC_PUSH(&rows->list, row);
}

static int by_rank(const void *left, const void *right)
{
	const struct wait_row *a = left, *b = right;
	int order = COMPARE(a->place.kind == WAIT_IDLE, b->place.kind == WAIT_IDLE)
			    ?: COMPARE(b->weight, a->weight);

	return order ?: COMPARE(a->members, b->members);
}

void wait_rows_collect(struct wait_rows *rows, const struct summary *summary, unsigned int kinds)
{
	*rows = (struct wait_rows){ 0 };
	gather(rows, summary, kinds);
	VEC_SORT(&rows->members, by_place_and_caller);
	for (size_t at = 0; at < rows->members.len;) {
		struct wait_row row = { rows->members.items[at].place, .members = rows->members.items + at };

		row.member_count = measure_run(row.members, rows->members.len - at, &row.weight);
		at += row.member_count;
		split(rows, summary, row, MIN_PART_SHARE * row.weight);
	}
	VEC_SORT(&rows->list, by_rank);
}

void wait_rows_free(struct wait_rows *rows)
{
	VEC_FREE(&rows->list);
	INTERNED_FREE(&rows->members);
}

static void append_files(struct buffer *text, const struct profile *profile, const struct wait_row *row)
{
	CLEANUP(tally_free) struct tally files = { 0 };

	for (size_t i = 0; i < row->member_count; i++)
		tally_add(&files, row->members[i].file, row->members[i].weight);
	wait_files_append(text, profile, &files, MAX_FILE_COLUMNS);
}

/* " (fsync audit.db)". The system call is left out if the call's own name says it. */
static void append_system_call(struct buffer *text, const struct summary *summary, const struct wait_row *row,
			       bool with_file)
{
	const char *name = interner_text(&summary->calls.names, row->place.system_call);
	const char *last = profile_text(summary->profile, row->place.call ?: row->place.function);
	CLEANUP(buffer_free) struct buffer call = { 0 }, file = { 0 };
	bool is_fault =
		row->parts.state &&
		activities_rule(&summary->activities, row->members->key)->activity == ACTIVITY_PAGE_FAULTS;

	if (row->parts.gil)
		return;
	if (is_fault || !strstr(last, name))
		readable_append_name(&call, is_fault ? "page fault" : name, 16);
	if (with_file && !is_fault)
		append_files(&file, summary->profile, row);
	if (call.len || file.len)
		buffer_printf(text, " (%s%s%s)", buffer_text(&call), call.len && file.len ? " " : "",
			      buffer_text(&file));
}

/* A file's name does not crowd out the functions: it takes a second line, or is left out. */
static size_t write_chain(struct summary *summary, const struct wait_row *row, const struct chain_link *links,
			  size_t count, size_t indent, size_t max_lines)
{
	CLEANUP(buffer_free) struct buffer brief = { 0 }, whole = { 0 };

	append_system_call(&brief, summary, row, false);
	append_system_call(&whole, summary, row, true);

	size_t columns = readable_width(buffer_text(&whole));
	bool fits = whole.len == brief.len || indent + MIN_CHAIN_COLUMNS + columns <= summary->width;
	const char *suffix = buffer_text(fits ? &whole : &brief);

	summary_chain(summary, links, count, indent + readable_width(suffix), 1);
	buffer_truncate(summary->text, summary->text->len - 1);
	buffer_printf(summary->text, "%s\n", suffix);
	if (fits || max_lines < 2)
		return 1;
	buffer_printf(summary->text, "%*s(", (int)MIN(indent + 2, summary->width - columns), "");
	append_files(summary->text, summary->profile, row);
	buffer_puts(summary->text, ")\n");
	return 2;
}

size_t wait_row_write_place(struct summary *summary, const struct wait_row *row, size_t indent,
			    size_t max_lines)
{
	const struct profile *profile = summary->profile;
	struct chain_link links[MAX_SHOWN_DEPTH + 3];
	size_t first = ARRAY_LEN(links);
	stack_id at = row->parts.site;
	bool has_key = false;

	if (row->parts.call)
		links[--first] = summary_link(summary, row->parts.call);
	for (size_t depth = 1; at && depth <= row->depth; depth++, at = profile->stacks.items[at].parent) {
		if (depth > 1 && function_is_startup(profile, profile_leaf(profile, at)))
			break;
		links[--first] = summary_link(summary, at);
		links[first].is_key = !has_key && depth >= row->distinctive_depth && !links[first].is_unnamed;
		has_key |= links[first].is_key;
	}
	for (size_t i = first; !has_key && i < ARRAY_LEN(links); i++)
		links[i].is_unnamed = false;
	if (at && !function_is_startup(profile, profile_leaf(profile, at)))
		links[--first] = (struct chain_link){ "...", .is_unnamed = true };
	links[--first] =
		(struct chain_link){ profile_text(profile, row->place.program), .owner = OWNER_NONE };
	return write_chain(summary, row, links + first, ARRAY_LEN(links) - first, indent, max_lines);
}

struct wait_figures wait_row_figures(const struct wait_row *row)
{
	CLEANUP(hashmap_free) struct hashmap threads = { 0 };
	struct wait_figures figures = { 0 };

	for (const struct wait_member *member = row->members; member < row->members + row->member_count;
	     member++) {
		hashmap_put(&threads, member->key.thread, 1);
		figures.count += member->count;
		figures.longest = MAX(figures.longest, member->longest);
	}
	figures.threads = threads.len;
	return figures;
}
