#include "record/labels/program_labels.h"

#include "capture/batch.h"
#include "runtimes/labels.h"

/* In one window. A key such as a request's id has no end of values, and must not crowd out the others. */
#define MAX_KEYS 64
#define MAX_VALUES_OF_KEY 1000
#define OTHER_VALUE "[other]"
#define MISSING_KEY "ebprof.labels"
#define RESERVED_KEY_PREFIX "program."

struct pair {
	char key[LABEL_KEY_BYTES + sizeof(RESERVED_KEY_PREFIX "...")];
	char value[LABEL_VALUE_BYTES + sizeof("...")];
};

/* In pprof files, these keys say which task a sample is of. */
static bool is_reserved(const char *key)
{
	static const char *const keys[] = { "host",      "container", "container_id", "pod",
					    "namespace", "cgroup",    "process",      "thread",
					    "pid",       "tid",       "cpu",          "state" };

	for (size_t i = 0; i < ARRAY_LEN(keys); i++)
		if (!strcmp(key, keys[i]))
			return true;
	return !*key || text_starts_with(key, "ebprof.");
}

/* `to` has room for `room` bytes and "...". */
static void copy_text(char *to, const char *from, size_t size, size_t room)
{
	for (size_t i = 0; i < MIN(size, room); i++)
		*to++ = (char)(from[i] ?: ' ');
	memcpy(to, size > room ? "..." : "", size > room ? sizeof("...") : 1);
}

static void read_pair(const struct runtime_label *label, struct pair *pair)
{
	copy_text(pair->key, label->key, label->key_size, LABEL_KEY_BYTES);
	copy_text(pair->value, label->value, label->value_size, LABEL_VALUE_BYTES);
	if (is_reserved(pair->key))
		copy_text(stpcpy(pair->key, RESERVED_KEY_PREFIX), label->key, label->key_size,
			  LABEL_KEY_BYTES);
}

/* The pair's value, or what stands for it. NULL if there is no room for its key. */
static const char *admit(struct program_labels *labels, const struct window *window, const struct pair *pair)
{
	uint64_t key = hash_bytes(pair->key, strlen(pair->key), 0);
	uint64_t both = hash_bytes(pair->value, strlen(pair->value), key);
	uint64_t count = hashmap_get(&labels->value_counts, key);

	if (hashmap_get(&labels->pairs, both))
		return pair->value;
	if (!count && (labels->value_counts.len >= MAX_KEYS || window->room < 0))
		return NULL;
	if (count >= MAX_VALUES_OF_KEY || window->room < 0)
		return OTHER_VALUE;
	hashmap_put(&labels->value_counts, key, count + 1);
	hashmap_put(&labels->pairs, both, true);
	return pair->value;
}

static label_id prepend(struct profile *profile, const char *key, const char *value, label_id rest)
{
	return profile_sample_label(profile, (struct sample_label){ .key = profile_string(profile, key),
								    .text = profile_string(profile, value),
								    .rest = rest });
}

static int by_falling_key(const void *left, const void *right)
{
	return strcmp(((const struct pair *)right)->key, ((const struct pair *)left)->key);
}

static label_id add_list(struct program_labels *labels, struct window *window,
			 const struct attachment_record *sent)
{
	size_t count = MIN(sent->size / sizeof(struct runtime_label), MAX_RUNTIME_LABELS);
	struct pair pairs[MAX_RUNTIME_LABELS];
	bool lacks_some = sent->address;
	label_id list = 0;

	for (size_t i = 0; i < count; i++)
		read_pair((const struct runtime_label *)(sent + 1) + i, &pairs[i]);
	qsort(pairs, count, sizeof(*pairs), by_falling_key);
	for (const struct pair *pair = pairs; pair < pairs + count; pair++) {
		/* The model takes a label without a text for a number, and pprof drops it. */
		if (!*pair->value)
			continue;

		const char *value = admit(labels, window, pair);

		lacks_some |= !value;
		list = value ? prepend(window->profile, pair->key, value, list) : list;
	}
	return lacks_some ? prepend(window->profile, MISSING_KEY, "some are missing", list) : list;
}

label_id program_labels_add(struct program_labels *labels, struct window *window, struct cursor attachments)
{
	const struct attachment_record *sent = attachment_next(&attachments, ATTACHMENT_LABELS);

	if (!sent)
		return 0;
	if (labels->window_serial != window->serial)
		program_labels_free(labels);
	labels->window_serial = window->serial;
	return add_list(labels, window, sent);
}

void program_labels_free(struct program_labels *labels)
{
	hashmap_free(&labels->pairs);
	hashmap_free(&labels->value_counts);
}
