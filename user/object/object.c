#include "object/object.h"

#include <errno.h>
#include <pthread.h>

#include "base/deadline.h"
#include "base/hashmap.h"

#define MAX_WHOLE_SECTION (256u << 20)
#define LARGE_SECTION (64u << 10)

struct object {
	struct layout layout;
	struct object_file file;

	pthread_mutex_t sections_lock;
	struct hashmap sections; /* the address of a header -> struct lazy_section */
};

static struct object *object_new(void)
{
	struct object *object = NEW(struct object);

	pthread_mutex_init(&object->sections_lock, NULL);
	return object;
}

static uint64_t identity_of(const struct object *object)
{
	const struct object_facts *facts = &object->layout.facts;
	uint64_t identity = hash_bytes(facts->build_id, strlen(facts->build_id),
				       object->layout.headers_hash ^ object->file.fingerprint);

	if (!*facts->build_id && facts->file_size > MAX_FINGERPRINTED_WHOLE)
		return hash_word(identity ^ object->file.modified_ns);
	return identity;
}

/* `error` is the result of opening the file. */
static struct error *finish_opening(struct object *opened, struct error *error, struct object **object)
{
	if (!error)
		error = layout_read(&opened->layout, &opened->file);
	if (opened->file.fault) {
		error_free(error);
		error = error_errno(opened->file.fault, "cannot read the file");
	}
	if (error)
		object_free(opened);
	else
		opened->layout.facts.identity = identity_of(opened);
	*object = error ? NULL : opened;
	return error;
}

struct error *object_open_with_status(int fd, const struct file_status *status, struct object **object)
{
	struct object *opened = object_new();

	return finish_opening(opened, object_file_open(&opened->file, fd, status), object);
}

struct error *object_open(int fd, struct object **object)
{
	struct file_status status;
	int failure = file_status_read(fd, &status);

	if (!failure)
		return object_open_with_status(fd, &status, object);
	deadline_close(&fd);
	*object = NULL;
	return error_errno(failure, "cannot examine the file");
}

struct error *object_open_image(const void *bytes, size_t size, struct object **object)
{
	struct object *opened = object_new();

	object_file_open_image(&opened->file, bytes, size);
	return finish_opening(opened, NULL, object);
}

void object_free(struct object *object)
{
	if (!object)
		return;
	HASHMAP_EACH(entry, &object->sections)
		lazy_section_free(entry->pointer);
	hashmap_free(&object->sections);
	layout_free(&object->layout);
	object_file_close(&object->file);
	pthread_mutex_destroy(&object->sections_lock);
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

struct lazy_section *object_open_section(struct object *object, const char *name)
{
	return lazy_section_open(&object->file, object_section_header(object, name),
				 object->layout.facts.is_64_bit);
}

bool object_section(struct object *object, const char *name, struct object_section *section)
{
	const struct section_header *header = object_section_header(object, name);

	if (!header)
		return false;
	pthread_mutex_lock(&object->sections_lock);
	struct lazy_section *lazy = hashmap_get_pointer(&object->sections, (uintptr_t)header);

	if (!lazy && (lazy = object_open_section(object, name)))
		hashmap_put_pointer(&object->sections, (uintptr_t)header, lazy);
	size_t size = lazy_section_size(lazy);
	const uint8_t *bytes = size <= MAX_WHOLE_SECTION ? lazy_section_load(lazy, 0, size) : NULL;

	pthread_mutex_unlock(&object->sections_lock);
	if (bytes)
		*section =
			(struct object_section){ .bytes = bytes, .size = size, .elf_addr = header->elf_addr };
	return bytes;
}

uint64_t object_unread_size(struct object *object, const char *name)
{
	const struct section_header *header = object_section_header(object, name);

	pthread_mutex_lock(&object->sections_lock);
	bool is_unread = header && !hashmap_get_pointer(&object->sections, (uintptr_t)header);

	pthread_mutex_unlock(&object->sections_lock);
	return is_unread ? header->size : 0;
}

void object_free_large_sections(struct object *object)
{
	pthread_mutex_lock(&object->sections_lock);
	VEC_EACH(header, &object->layout.sections) {
		struct lazy_section *lazy = hashmap_get_pointer(&object->sections, (uintptr_t)header);

		if (lazy_section_size(lazy) < LARGE_SECTION)
			continue;
		hashmap_remove(&object->sections, (uintptr_t)header);
		lazy_section_free(lazy);
	}
	pthread_mutex_unlock(&object->sections_lock);
}

bool object_hash_content(struct object *object, uint64_t seed, uint64_t until_ns, uint64_t *hash)
{
	*hash = seed;
	return object_file_hash(&object->file, until_ns, hash);
}

bool object_read_file(struct object *object, uint64_t file_offset, void *bytes, size_t size)
{
	return object_file_read(&object->file, file_offset, bytes, size);
}

size_t object_read(struct object *object, uint64_t elf_addr, void *bytes, size_t size)
{
	return layout_read_loaded(&object->layout, &object->file, elf_addr, bytes, size);
}

bool object_is_readable(struct object *object)
{
	return object_file_is_readable(&object->file);
}

bool object_has_stalled(struct object *object)
{
	return object_fault(object) == ETIMEDOUT;
}

int object_fault(struct object *object)
{
	return object->file.fault;
}

void object_release_file(struct object *object)
{
	object_file_release(&object->file);
}

void object_adopt_file(struct object *object, struct object *reopened)
{
	object_file_adopt(&object->file, &reopened->file);
}
