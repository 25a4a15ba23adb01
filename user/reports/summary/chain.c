/* Fits a chain of calls into a row or two, by leaving out the least informative frames. */
#include "reports/summary/parts.h"

#define ARROW " > "
#define GAP "..."
#define MAX_NAME_COLUMNS 48
#define MAX_LINKS 256 /* that are considered, from the end of a chain */

struct candidate {
	struct buffer name;
	size_t columns;
	size_t priority;
	bool is_wanted; /* a frame with no name is no more useful than a gap */
	bool is_kept;
};

struct chain_link summary_link(const struct summary *summary, stack_id stack)
{
	const struct profile_function *function = profile_leaf(summary->profile, stack);

	return (struct chain_link){ .name = profile_text(summary->profile, function->name),
				    .owner = summary->owners[function - summary->profile->functions.items],
				    .is_unnamed = function->flags & FUNCTION_UNNAMED };
}

/* One past the innermost named frame of the program's own; or 0. */
static size_t end_of_own_code(const struct chain_link *links, size_t count)
{
	while (count && (links[count - 1].owner != OWNER_PROGRAM || links[count - 1].is_unnamed))
		count--;
	return count;
}

/* Among frames of equal rank, the later one is more informative. */
static size_t priority_of(const struct chain_link *links, size_t count, size_t own_end, size_t at)
{
	enum {
		BORDER = OWNER_PROGRAM + 1, /* where the program's code is left, or the kernel is entered */
		FIRST,
		INNERMOST_OWN,
		KEY,
		LAST
	};
	size_t rank = links[at].owner;

	if (at == count - 1)
		rank = LAST;
	else if (links[at].is_key)
		rank = KEY;
	else if (at + 1 == own_end)
		rank = INNERMOST_OWN;
	else if (at == 0 || (at == 1 && links[0].is_unnamed))
		rank = FIRST;
	else if (at == own_end || (links[at].owner == OWNER_KERNEL && links[at - 1].owner != OWNER_KERNEL))
		rank = BORDER;
	return rank * count + at;
}

/* A runtime's frames on the way to the program's code only start it, or call it back. */
static bool says_something(const struct chain_link *link, bool is_before_own_code)
{
	return link->is_key || (!link->is_unnamed && !(is_before_own_code && link->owner == OWNER_PLATFORM));
}

/* Returns the rows that the kept frames take, and writes them if there is a `text`. */
static size_t lay_out(const struct candidate *candidates, size_t count, size_t indent, size_t room,
		      struct buffer *text)
{
	size_t rows = 1, used = 0;

	for (size_t i = 0; i < count; i++) {
		bool is_gap = !candidates[i].is_kept;
		size_t columns = is_gap ? strlen(GAP) : candidates[i].columns;

		if (is_gap && i > 0 && !candidates[i - 1].is_kept)
			continue;
		if (i > 0 && used + strlen(ARROW) + columns > room) {
			rows++;
			used = 0;
			if (text)
				buffer_printf(text, "\n%*s", (int)indent, "");
		}
		used += columns + (i > 0 ? strlen(ARROW) : 0);
		if (text)
			buffer_printf(text, "%s%s", i > 0 ? ARROW : "",
				      is_gap ? GAP : buffer_text(&candidates[i].name));
	}
	return rows;
}

static struct candidate *best_left_out(struct candidate *candidates, size_t count)
{
	struct candidate *best = NULL;

	for (struct candidate *candidate = candidates; candidate < candidates + count; candidate++) {
		if (candidate->is_wanted && !candidate->is_kept &&
		    (!best || candidate->priority > best->priority))
			best = candidate;
	}
	return best;
}

static void keep_what_fits(struct candidate *candidates, size_t count, size_t indent, size_t room,
			   size_t rows)
{
	for (size_t i = 0; i < count; i++)
		candidates[i].is_kept = false;
	for (struct candidate *next; (next = best_left_out(candidates, count));) {
		next->is_kept = true;
		if (lay_out(candidates, count, indent, room, NULL) > rows) {
			next->is_kept = false;
			return;
		}
	}
}

/*
 * The last frame and the key frame (or else the first) must fit in one row, so a short name leaves its room
 * to a long one.
 */
static size_t columns_for_a_name(const struct chain_link *links, size_t count, size_t room)
{
	size_t for_both = room - 2 * strlen(ARROW) - strlen(GAP), other = 0;

	if (count == 1)
		return room;
	for (size_t i = 0; i + 1 < count; i++)
		other = links[i].is_key ? i : other;

	size_t shorter = MIN(readable_width(links[other].name), readable_width(links[count - 1].name));

	return MIN(for_both - MIN(shorter, (for_both + 1) / 2), MAX_NAME_COLUMNS);
}

void summary_chain(struct summary *summary, const struct chain_link *links, size_t count, size_t indent,
		   size_t rows)
{
	size_t room = summary->width - indent;
	size_t name_columns = columns_for_a_name(links, count, room);
	size_t skipped = count - MIN(count, MAX_LINKS), len = count - skipped;
	size_t own_end = end_of_own_code(links, count);
	AUTO_FREE struct candidate *candidates = xcalloc(len + 1, sizeof(*candidates));

	for (size_t i = 0; i < len; i++) {
		size_t at = i > 0 ? skipped + i : 0;

		readable_append_name(&candidates[i].name, links[at].name, name_columns);
		candidates[i].columns = readable_width(buffer_text(&candidates[i].name));
		candidates[i].priority = priority_of(links, count, own_end, at);
		candidates[i].is_wanted = says_something(&links[at], at < own_end) || at == count - 1;
		candidates[i].is_kept = candidates[i].is_wanted;
	}
	if (lay_out(candidates, len, indent, room, NULL) > rows || skipped)
		keep_what_fits(candidates, len, indent, room, rows);
	lay_out(candidates, len, indent, room, summary->text);
	buffer_putc(summary->text, '\n');
	for (size_t i = 0; i < len; i++)
		buffer_free(&candidates[i].name);
}
