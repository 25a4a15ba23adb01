#include "tasks/file_backoff.h"

#include <string.h>

#include "base/clock.h"

#define FIRST_PAUSE_NS NS_PER_MS
#define FIRST_STALL_PAUSE_NS NS_PER_SECOND
#define MAX_PAUSE_NS (2 * NS_PER_SECOND)
#define MAX_STALL_PAUSE_NS (30 * NS_PER_SECOND)
#define MAX_PAUSES 4096

struct pause {
	enum file_problem problem;
	uint64_t length_ns;
	uint64_t end_ns;
};

static uint64_t file_key(const struct mapped_file *file)
{
	return hash_bytes(file->path, strlen(file->path), file->inode);
}

static uint64_t mapping_key(const struct mapped_file *file)
{
	return hash_word(file_key(file) ^ file->mapped_ns) ^ (uintptr_t)file;
}

static enum file_problem check(const struct file_backoff *backoff, uint64_t key, uint64_t sampled_ns)
{
	const struct pause *pause = hashmap_get_pointer(&backoff->pauses, key);

	return pause && sampled_ns < pause->end_ns ? pause->problem : FILE_OK;
}

enum file_problem file_backoff_check(const struct file_backoff *backoff, const struct mapped_file *file)
{
	return check(backoff, file_key(file), file->sampled_ns)
		       ?: check(backoff, mapping_key(file), file->sampled_ns);
}

static void forget(struct file_backoff *backoff, uint64_t key)
{
	struct pause *pause = hashmap_get_pointer(&backoff->pauses, key);

	if (pause)
		hashmap_remove(&backoff->pauses, key);
	free(pause);
}

void file_backoff_note(struct file_backoff *backoff, const struct mapped_file *file,
		       enum file_problem problem, uint64_t now_ns)
{
	bool is_stall = problem == FILE_STALLED;
	uint64_t key = is_stall ? file_key(file) : mapping_key(file);

	if (!problem) {
		forget(backoff, file_key(file));
		forget(backoff, key);
		return;
	}
	if (backoff->pauses.len >= MAX_PAUSES)
		file_backoff_free(backoff);

	struct pause *pause = hashmap_get_pointer(&backoff->pauses, key) ?: NEW(struct pause);

	pause->problem = problem;
	pause->length_ns = MAX(2 * pause->length_ns, is_stall ? FIRST_STALL_PAUSE_NS : FIRST_PAUSE_NS);
	pause->length_ns = MIN(pause->length_ns, is_stall ? MAX_STALL_PAUSE_NS : MAX_PAUSE_NS);
	/* A later sample can prove what this one could not, even if it is already waiting in the batch. */
	pause->end_ns = (problem == FILE_CHANGED ? file->sampled_ns : now_ns) + pause->length_ns;
	hashmap_put_pointer(&backoff->pauses, key, pause);
}

void file_backoff_free(struct file_backoff *backoff)
{
	HASHMAP_EACH(entry, &backoff->pauses)
		free(entry->pointer);
	hashmap_free(&backoff->pauses);
}
