#include "probes/near_names.h"

#include "base/text.h"

#define MAX_TYPOS 3
#define MIN_PART_LEN 3
#define MAX_NAME_LEN 200

/* A few typos come first, and then the shortest names that have the typed one as a part. */
static size_t distance_of(const char *typed, const char *name)
{
	size_t typed_len = strlen(typed), len = strlen(name);
	size_t allowed = MIN(typed_len / 4 + 1, MAX_TYPOS);

	if (len > MAX_NAME_LEN)
		return SIZE_MAX;
	if (MAX(len, typed_len) - MIN(len, typed_len) <= allowed) {
		size_t typos = text_distance(typed, name);

		if (typos <= allowed)
			return typos;
	}
	return typed_len >= MIN_PART_LEN && strcasestr(name, typed) ? MAX_TYPOS + len : SIZE_MAX;
}

void near_names_offer(struct near_names *names, const char *name)
{
	size_t distance = distance_of(names->typed, name);
	size_t at = 0;

	if (distance == SIZE_MAX)
		return;
	for (; at < names->count && names->nearest[at].distance <= distance; at++)
		if (!strcmp(names->nearest[at].text, name))
			return;
	if (at == MAX_NEAR_NAMES)
		return;
	if (names->count == MAX_NEAR_NAMES)
		free(names->nearest[--names->count].text);
	memmove(&names->nearest[at + 1], &names->nearest[at],
		(names->count++ - at) * sizeof(*names->nearest));
	names->nearest[at] = (struct near_name){ xstrdup(name), distance };
}

struct error *near_names_hint(struct near_names *names, struct error *error, const char *otherwise)
{
	CLEANUP(buffer_free) struct buffer list = { 0 };

	for (size_t i = 0; i < names->count; i++) {
		buffer_puts(&list, i ? ", " : "");
		text_append_clean(&list, names->nearest[i].text);
	}
	near_names_free(names);
	return list.len ? error_hint(error, "close names: %s", buffer_text(&list))
			: error_hint(error, "%s", otherwise);
}

void near_names_free(struct near_names *names)
{
	while (names->count)
		free(names->nearest[--names->count].text);
}
