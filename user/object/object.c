#include "object/object.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "base/deadline.h"
#include "base/hashmap.h"
#include "object/layout.h"
#include "object/lazy_section.h"

#define MAX_WHOLE_SECTION (256u << 20)

/* The identity covers all of a small file, and of a large one this many evenly spread pieces. */
#define MAX_HASHED_WHOLE (1u << 20)
#define HASHED_PIECES 16
#define HASHED_PIECE_SIZE 4096
#define HASH_BUFFER_SIZE (64u << 10)

struct object {
	struct layout layout;
	uint8_t *image; /* in place of a file */

	pthread_rwlock_t file_lock; /* readers use `fd`, writers replace it */
	int fd;
	uint64_t modified_ns; /* of `fd`, when it was opened */
	atomic_bool has_stalled;

	pthread_mutex_t sections_lock;
	struct hashmap sections; /* the address of a header -> struct lazy_section */
};

static struct object *object_new(int fd)
{
	struct object *object = NEW(struct object);

	object->fd = fd;
	pthread_rwlock_init(&object->file_lock, NULL);
	pthread_mutex_init(&object->sections_lock, NULL);
	return object;
}

static bool hash_range(struct object *object, uint64_t offset, uint64_t size, uint64_t *hash)
{
	AUTO_FREE void *bytes = xmalloc(HASH_BUFFER_SIZE);

	for (uint64_t done = 0; done < size; done += HASH_BUFFER_SIZE) {
		size_t piece = MIN(size - done, HASH_BUFFER_SIZE);

		if (!object_read_file(object, offset + done, bytes, piece))
			return false;
		*hash = hash_bytes(bytes, piece, *hash);
	}
	return true;
}

static bool compute_identity(struct object *object, uint64_t modified_ns)
{
	struct object_facts *facts = &object->layout.facts;
	uint64_t size = facts->file_size;

	facts->identity =
		hash_bytes(facts->build_id, strlen(facts->build_id), object->layout.headers_hash ^ size);
	if (size <= MAX_HASHED_WHOLE)
		return hash_range(object, 0, size, &facts->identity);
	if (!*facts->build_id)
		facts->identity = hash_word(facts->identity ^ modified_ns);
	for (uint64_t i = 0; i < HASHED_PIECES; i++)
		if (!hash_range(object, size / HASHED_PIECES * i, HASHED_PIECE_SIZE, &facts->identity))
			return false;
	return hash_range(object, size - HASHED_PIECE_SIZE, HASHED_PIECE_SIZE, &facts->identity);
}

static struct error *read_headers(struct object *object)
{
	struct stat status = { 0 };

	if (!object->image) {
		int failure = deadline_fstat(object->fd, &status);

		if (failure)
			return error_errno(failure, "cannot examine the file");
		if (!S_ISREG(status.st_mode))
			return error_new("not a regular file");
		object->layout.facts.file_size = status.st_size;
		object->modified_ns = timespec_to_ns(status.st_mtim);
	}
	TRY(layout_read(&object->layout, object));
	if (!compute_identity(object, timespec_to_ns(status.st_mtim)))
		return error_new("the file cannot be read to its end");
	return NULL;
}

static struct error *finish_opening(struct object *opened, struct object **object)
{
	struct error *error = read_headers(opened);

	if (opened->has_stalled) {
		error_free(error);
		error = error_errno(ETIMEDOUT, "the file's mount does not answer");
	}
	if (error)
		object_free(opened);
	*object = error ? NULL : opened;
	return error;
}

struct error *object_open(int fd, struct object **object)
{
	return finish_opening(object_new(fd), object);
}

struct error *object_open_image(const void *bytes, size_t size, struct object **object)
{
	struct object *opened = object_new(-1);

	opened->image = xmemdup(bytes, size);
	opened->layout.facts.file_size = size;
	return finish_opening(opened, object);
}

void object_free(struct object *object)
{
	if (!object)
		return;
	HASHMAP_EACH(entry, &object->sections)
		lazy_section_free(entry->pointer);
	hashmap_free(&object->sections);
	layout_free(&object->layout);
	deadline_close(&object->fd);
	pthread_rwlock_destroy(&object->file_lock);
	pthread_mutex_destroy(&object->sections_lock);
	free(object->image);
	free(object);
}

const struct object_facts *object_facts(const struct object *object)
{
	return &object->layout.facts;
}

/*
 * A mapping starts on a page boundary, and lld lets segments share a page of the file, so the first byte may
 * well belong to another segment. The executable segment that covers most of the mapping decides.
 */
bool object_mapping_elf_addr(const struct object *object, uint64_t file_offset, uint64_t size,
			     uint64_t *elf_addr)
{
	uint64_t best = 0;

	/* Code in a segment without PF_X was made executable later; it counts if there is no other. */
	for (int pass = 0; pass < 2 && !best; pass++) {
		VEC_EACH(segment, &object->layout.segments) {
			uint64_t from = MAX(file_offset, segment->file_offset);
			uint64_t to = MIN(file_offset + size, segment->file_offset + segment->file_size);

			if ((pass || segment->is_executable) && from < to && to - from > best) {
				best = to - from;
				*elf_addr = segment->elf_addr - segment->file_offset + file_offset;
			}
		}
	}
	return best;
}

const struct section_header *object_section_header(const struct object *object, const char *name)
{
	VEC_EACH(section, &object->layout.sections)
		if (section->has_bytes && !strcmp(section->name, name))
			return section;
	return NULL;
}

const struct section_header *object_section_header_at(const struct object *object, size_t index)
{
	return index < object->layout.sections.len ? &object->layout.sections.items[index] : NULL;
}

bool object_section(struct object *object, const char *name, struct object_section *section)
{
	const struct section_header *header = object_section_header(object, name);

	if (!header)
		return false;
	pthread_mutex_lock(&object->sections_lock);
	struct lazy_section *lazy = hashmap_get_pointer(&object->sections, (uintptr_t)header);

	if (!lazy && (lazy = lazy_section_open(object, name)))
		hashmap_put_pointer(&object->sections, (uintptr_t)header, lazy);
	size_t size = lazy_section_size(lazy);
	const uint8_t *bytes = size <= MAX_WHOLE_SECTION ? lazy_section_load(lazy, 0, size) : NULL;

	pthread_mutex_unlock(&object->sections_lock);
	if (bytes)
		*section =
			(struct object_section){ .bytes = bytes, .size = size, .elf_addr = header->elf_addr };
	return bytes;
}

bool object_hash_content(struct object *object, uint64_t seed, uint64_t *hash)
{
	*hash = seed;
	return hash_range(object, 0, object->layout.facts.file_size, hash);
}

/* Once its process has exited, a program can be overwritten in place, and its new bytes would give wrong
 * names. */
static bool is_unchanged(const struct object *object)
{
	struct statx status;

	/* From the cache alone, so that it needs no deadline. */
	return !statx(object->fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MTIME | STATX_SIZE,
		      &status) &&
	       status.stx_mtime.tv_sec * NS_PER_SECOND + status.stx_mtime.tv_nsec == object->modified_ns &&
	       status.stx_size == object->layout.facts.file_size;
}

bool object_read_file(struct object *object, uint64_t file_offset, void *bytes, size_t size)
{
	uint64_t file_size = object->layout.facts.file_size;
	ssize_t got = -EBADF;

	if (file_offset > file_size || size > file_size - file_offset)
		return false;
	if (object->image) {
		memcpy(bytes, object->image + file_offset, size);
		return true;
	}
	pthread_rwlock_rdlock(&object->file_lock);
	if (object->fd >= 0 && !object->has_stalled)
		got = deadline_pread(object->fd, bytes, size, file_offset);
	if (got == -ETIMEDOUT)
		object->has_stalled = true;
	if (got > 0 && !is_unchanged(object))
		got = -ESTALE;
	pthread_rwlock_unlock(&object->file_lock);
	return got == (ssize_t)size;
}

size_t object_read(struct object *object, uint64_t elf_addr, void *bytes, size_t size)
{
	const struct object_segment *segment = layout_segment_at(&object->layout, elf_addr);

	if (!segment)
		return 0;
	uint64_t into = elf_addr - segment->elf_addr;

	size = MIN(size, segment->file_size - into);
	return object_read_file(object, segment->file_offset + into, bytes, size) ? size : 0;
}

bool object_is_readable(struct object *object)
{
	pthread_rwlock_rdlock(&object->file_lock);
	bool is_readable = object->image || (object->fd >= 0 && !object->has_stalled);

	pthread_rwlock_unlock(&object->file_lock);
	return is_readable;
}

bool object_has_stalled(struct object *object)
{
	return object->has_stalled;
}

static int take_file(struct object *object)
{
	pthread_rwlock_wrlock(&object->file_lock);
	int fd = take_fd(&object->fd);

	pthread_rwlock_unlock(&object->file_lock);
	return fd;
}

void object_release_file(struct object *object)
{
	int fd = take_file(object);

	deadline_close(&fd);
}

void object_adopt_file(struct object *object, struct object *reopened)
{
	int fd = take_file(reopened);

	pthread_rwlock_wrlock(&object->file_lock);
	if (object->fd < 0) {
		object->fd = take_fd(&fd);
		object->modified_ns = reopened->modified_ns;
		object->has_stalled = false;
	}
	pthread_rwlock_unlock(&object->file_lock);
	deadline_close(&fd);
}
