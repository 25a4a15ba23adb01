#include "reports/annotate/match.h"

#include <ctype.h>

#include "base/text.h"
#include "reports/readable.h"

#define MAX_LISTED 10
#define MAX_LISTED_BYTES 2000
#define MAX_MISSPELT_LEN 64

/* From the loosest to the closest. */
enum closeness {
	UNRELATED,
	SIMILAR,
	SHORT_FORM,
	WHOLE,
};

struct candidate {
	string_id name;
	double self;
};

/* Without template arguments, parameters, and the "file:line" that follows a name in JavaScript. */
static char *bare_name(const char *name)
{
	struct buffer bare = { 0 };
	size_t depth = 0;

	for (const char *at = name; *at; at++) {
		bool follows_word = at > name && (isalnum((unsigned char)at[-1]) || at[-1] == '_');

		if ((*at == '<' || *at == '(') && (depth || follows_word))
			depth++;
		else if ((*at == '>' || *at == ')') && depth)
			depth--;
		else if (!depth)
			buffer_putc(&bare, *at);
	}

	const char *text = buffer_text(&bare), *space = strrchr(text, ' '), *colon = strrchr(text, ':');

	if (space &&
	    (!strcmp(space, " const") || (colon && colon > space && isdigit((unsigned char)colon[1]))))
		buffer_truncate(&bare, space - text);
	return buffer_take(&bare);
}

static bool is_last_part(const char *name, const char *part)
{
	size_t before = strlen(name) - strlen(part);

	return text_ends_with(name, part) && (!before || strchr(":.#/\\ ", name[before - 1]));
}

static bool is_misspelt(const char *bare, const char *wanted)
{
	const char *last = bare + strlen(bare);
	size_t len = strlen(wanted), allowed = MAX(len / 3, 1);

	while (last > bare && !strchr(":.#/\\ ", last[-1]))
		last--;
	return len < MAX_MISSPELT_LEN &&
	       ((strlen(last) < MAX_MISSPELT_LEN && text_distance(last, wanted) <= allowed) ||
		(strlen(bare) < MAX_MISSPELT_LEN && text_distance(bare, wanted) <= allowed));
}

static enum closeness closeness_of(const char *name, const char *wanted)
{
	AUTO_FREE char *shown = text_clean(name);
	AUTO_FREE char *bare = bare_name(shown);

	if (!strcmp(name, wanted) || !strcmp(shown, wanted))
		return WHOLE;
	/* Ruby's "block in Cart#total" is not a rival of Cart#total. */
	if ((is_last_part(shown, wanted) || is_last_part(bare, wanted)) && !strstr(bare, " in "))
		return SHORT_FORM;
	return strcasestr(shown, wanted) || is_misspelt(bare, wanted) ? SIMILAR : UNRELATED;
}

static int by_self(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(b->self, a->self) ?: COMPARE(a->name, b->name);
}

static struct error *list_names(struct error *error, const char *lead, const struct profile *profile,
				struct candidate *candidates, size_t count)
{
	CLEANUP(buffer_free) struct buffer list = { 0 };
	bool has_stand_in = false;

	qsort(candidates, count, sizeof(*candidates), by_self);
	for (size_t i = 0; i < MIN(count, MAX_LISTED); i++) {
		AUTO_FREE char *name = xstrndup(profile_text(profile, candidates[i].name), MAX_LISTED_BYTES);

		has_stand_in |= *name == '[' && strstr(name, "+0x");
		buffer_puts(&list, "\n  ");
		text_append_clean(&list, name);
	}
	if (count > MAX_LISTED)
		buffer_printf(&list, "\n  and %s more", readable_count((double)(count - MAX_LISTED)).text);
	if (has_stand_in)
		buffer_puts(&list, "\n--debug-dir or --debuginfod can name the functions of a stripped file");
	return error_hint(error, "%s%s", lead, buffer_text(&list));
}

struct error *match_function(const struct profile *profile, const char *wanted, string_id *name)
{
	size_t string_count = profile->strings.strings.len, count = 0;
	AUTO_FREE double *self = xcalloc(string_count, sizeof(*self));
	AUTO_FREE bool *is_seen = xcalloc(string_count, sizeof(*is_seen));
	AUTO_FREE struct candidate *closest = xcalloc(string_count, sizeof(*closest));
	enum closeness best = UNRELATED;

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);

		if (total.key.stack)
			self[profile_leaf(profile, total.key.stack)->name] += total.weight;
	}
	VEC_EACH(function, &profile->functions) {
		if (function->kind == KIND_LABEL || is_seen[function->name])
			continue;
		is_seen[function->name] = true;

		enum closeness closeness = closeness_of(profile_text(profile, function->name), wanted);

		if (closeness > best)
			count = 0;
		best = MAX(best, closeness);
		if (closeness == best)
			closest[count++] = (struct candidate){ function->name, self[function->name] };
	}
	if (!count)
		return error_new("no function has samples, so there is nothing to annotate");
	*name = closest[0].name;
	if (best >= SHORT_FORM && count == 1)
		return NULL;
	if (best >= SHORT_FORM)
		return list_names(error_new("'%s' fits %zu functions", wanted, count),
				  "give one of these names, in quotes:", profile, closest, count);
	return list_names(error_new("no function named '%s' has samples", wanted),
			  best == SIMILAR ? "these names are close:" : "these are the hottest functions:",
			  profile, closest, count);
}
