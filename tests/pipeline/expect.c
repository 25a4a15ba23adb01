#include "expect.h"

struct folded_line {
	const char *stack;
	double weight;
};

static int by_stack(const void *a, const void *b)
{
	return strcmp(((const struct folded_line *)a)->stack, ((const struct folded_line *)b)->stack);
}

char *folded_normalize(const char *lines)
{
	AUTO_FREE char *text = xstrdup(lines);
	VEC(struct folded_line) parsed = { 0 };
	struct buffer sorted = { 0 };
	double sum = 0;

	for (char *rest = text, *line; *(line = strsep(&rest, "\n"));) {
		char *space = strrchr(line, ' ');

		*space = '\0';
		VEC_PUSH(&parsed, (struct folded_line){ line, strtod(space + 1, NULL) });
	}
	VEC_SORT(&parsed, by_stack);
	VEC_EACH(line, &parsed) {
		sum += line->weight;
		if (line < &VEC_LAST(&parsed) && !by_stack(line, line + 1))
			continue;
		buffer_printf(&sorted, "%s %.3f\n", line->stack, sum);
		sum = 0;
	}
	VEC_FREE(&parsed);
	return buffer_take(&sorted);
}

static void add_frames(struct buffer *text, const struct profile *profile, stack_id stack,
		       const char *program)
{
	if (!stack)
		return;

	const struct profile_function *function = profile_leaf(profile, stack);
	const char *module = profile_text(profile, profile->modules.items[function->module].name);

	add_frames(text, profile, profile->stacks.items[stack].parent, program);
	buffer_putc(text, ';');
	if (*module && strcmp(module, program) != 0)
		buffer_printf(text, "%s:", module);
	/* The stand-in for a name holds an offset, which depends on the build. */
	buffer_puts(text, function->flags & FUNCTION_UNNAMED ? "?" : profile_text(profile, function->name));
}

char *folded_windows(const struct recording *recording, size_t first, size_t count)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	assert_true(first + count <= recording->windows.len);
	for (size_t window = first; window < first + count; window++) {
		const struct profile *profile = recording->windows.items[window].profile;

		for (size_t i = 0; i < profile_weight_count(profile); i++) {
			struct profile_total total = profile_weight_at(profile, i);
			process_id process = profile->threads.items[total.key.thread].process;
			const char *program = profile_text(profile, profile->processes.items[process].name);

			buffer_puts(&text, program);
			add_frames(&text, profile, total.key.stack, program);
			buffer_printf(&text, " %f\n", total.weight);
		}
	}
	return folded_normalize(buffer_text(&text));
}

uint64_t incomplete_count(const struct stats *stats, const char *key)
{
	for (enum walk_stop stop = STOP_NO_TABLE; stop < STOP_COUNT; stop++)
		if (!strcmp(stop_cause(stop)->key, key))
			return stats->stops[stop];
	fail_msg("--stats has no cause called %s", key);
	return 0;
}
