#include "record/findings.h"

#include <stdio.h>
#include <string.h>

/* A stack has many frames, so a count of samples means more than the same count of frames. */
static uint64_t rank_of(const struct finding *finding)
{
	static const uint64_t factors[] = {
		[FINDING_STOPS] = 2000,        [FINDING_HIDDEN_INLINES] = 200, [FINDING_UNNAMED] = 100,
		[FINDING_HIDDEN_CODE] = 500,   [FINDING_MISSING_DETAIL] = 1,   [FINDING_HIDDEN_TASKS] = 2000,
		[FINDING_UNSEEN_TASKS] = 2000,
	};

	return finding->count * factors[finding->kind];
}

static void add(struct findings *findings, const struct finding *added)
{
	struct finding *least = findings->items;

	for (struct finding *finding = findings->items; finding < findings->items + MAX_FINDINGS; finding++) {
		if (finding->kind == added->kind && !strcmp(finding->text, added->text)) {
			finding->count += added->count;
			return;
		}
		if (rank_of(finding) < rank_of(least))
			least = finding;
	}
	if (rank_of(least) < rank_of(added))
		*least = *added;
}

void findings_note(struct findings *findings, enum finding_kind kind, uint64_t count, const char *fix,
		   const char *format, ...)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct finding finding = { .kind = kind, .count = count };
	va_list arguments;

	if (!count)
		return;
	va_start(arguments, format);
	buffer_vprintf(&text, format, arguments);
	va_end(arguments);
	snprintf(finding.text, sizeof(finding.text), "%s%s%s", buffer_text(&text), fix ? "; " : "",
		 fix ?: "");
	add(findings, &finding);
}

void findings_add(struct findings *sum, const struct findings *window)
{
	for (size_t i = 0; i < MAX_FINDINGS; i++)
		if (window->items[i].count)
			add(sum, &window->items[i]);
}
