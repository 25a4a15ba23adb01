/*
 * An ELF file that a target maps. Nothing in it is trusted. Sections are read on demand, with size limits,
 * and never through a mapping that could raise SIGBUS. Every access runs under a deadline (base/deadline.h),
 * and after a fault the file is not read again until it is reopened. All functions are thread-safe.
 */
#pragma once

#include "object/lazy_section.h"

struct object;

struct object_section {
	const uint8_t *bytes; /* uncompressed; valid until object_free() or object_free_large_sections() */
	size_t size;
	uint64_t elf_addr;
};

/* Reads the headers of a regular file. Takes `fd`, also on failure. The error's code is a fault, ENOEXEC for
 * a file of another format, or 0 for a damaged one. */
struct error *object_open(int fd, struct object **object);

/* The same for a caller that has just read the status. `fd` may be a proxy's. */
struct error *object_open_with_status(int fd, const struct file_status *status, struct object **object);

/* The same for an image in memory, such as the vDSO. Copies the bytes. */
struct error *object_open_image(const void *bytes, size_t size, struct object **object);
void object_free(struct object *object);

const struct object_facts *object_facts(const struct object *object);

/* For an executable mapping of the file from `file_offset` on: the ELF address of its first byte. */
bool object_mapping_elf_addr(const struct object *object, uint64_t file_offset, uint64_t size,
			     uint64_t *elf_addr);

/* False if the section is absent, has no bytes in the file, is over the cap or cannot be read. A file without
 * section headers still has .eh_frame_hdr, .eh_frame (with whatever follows it in its segment), .dynsym and
 * .dynstr. */
bool object_section(struct object *object, const char *name, struct object_section *section);

/* The memory that object_section() would take for it: 0 if it is absent or was read already. */
uint64_t object_unread_size(struct object *object, const char *name);

/* Frees the sections of 64 KB or more that object_section() has returned. Nobody may be using them. */
void object_free_large_sections(struct object *object);

/* For reading a large section in parts. The caller frees it, before the object. NULL as for
 * lazy_section_open(). */
struct lazy_section *object_open_section(struct object *object, const char *name);

/* These read nothing. NULL if there is no such section; by name, also if it has no bytes in the file. */
const struct section_header *object_section_header(const struct object *object, const char *name);
const struct section_header *object_section_header_at(const struct object *object, size_t index);

/* Reads the whole file. Gives up at `until_ns`. */
bool object_hash_content(struct object *object, uint64_t seed, uint64_t until_ns, uint64_t *hash);

/*
 * Copies bytes by their position in the file. False unless all were there, and the file is as it was opened.
 */
bool object_read_file(struct object *object, uint64_t file_offset, void *bytes, size_t size);

/* False once the file was released, or has a fault. */
bool object_is_readable(struct object *object);

/* Why reads fail: 0, ETIMEDOUT for a stall, ESTALE if the file has changed, or the errno of a read. */
int object_fault(struct object *object);
bool object_has_stalled(struct object *object);

/* Copies loadable bytes by address, without keeping them. Returns how many there were, up to `size`. */
size_t object_read(struct object *object, uint64_t elf_addr, void *bytes, size_t size);

/* Closes the descriptor, so that the file's mount is not kept busy. What was read stays; other reads fail. */
void object_release_file(struct object *object);

/* Gives a released object the descriptor of `reopened`, a newly opened object of the same identity. The
 * caller still frees `reopened`. */
void object_adopt_file(struct object *object, struct object *reopened);
