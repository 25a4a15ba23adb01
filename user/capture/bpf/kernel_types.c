#include "capture/bpf/kernel_types.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/hashmap.h"

struct extract {
	const struct btf *kernel;
	struct btf *chosen;
	struct hashmap ids; /* from the kernel's to ours */
	int code;
};

/* 0 for a type that the code cannot look up. A name may end in "___" and a flavour. */
static uint64_t name_hash(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	if (!type->name_off || !(btf_is_composite(type) || btf_is_any_enum(type)))
		return 0;

	const char *name = btf__name_by_offset(btf, type->name_off);
	const char *flavour = strstr(name, "___");

	return hash_bytes(name, flavour ? (size_t)(flavour - name) : strlen(name), 0);
}

/* The `index`th place in which a type names another; NULL after the last. */
static uint32_t *reference(const struct btf *btf, uint32_t id, uint32_t index)
{
	struct btf_type *type = (struct btf_type *)btf__type_by_id(btf, id);

	if (btf_is_composite(type))
		return index < btf_vlen(type) ? &btf_members(type)[index].type : NULL;
	if (btf_is_array(type))
		return index > 1 ? NULL : index ? &btf_array(type)->index_type : &btf_array(type)->type;
	return !index && (btf_is_mod(type) || btf_is_typedef(type) || btf_is_ptr(type)) ? &type->type : NULL;
}

/* Adds a type and all that it contains. A pointer becomes a void pointer: a relocation never follows one. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the kernel's structures are nested
static uint32_t add_type(struct extract *extract, uint32_t kernel_id)
{
	const struct btf_type *type = btf__type_by_id(extract->kernel, kernel_id);
	int id = hashmap_get(&extract->ids, kernel_id);

	if (id || !kernel_id)
		return id;
	id = btf__add_type(extract->chosen, extract->kernel, type);
	if (id < 0) {
		extract->code = -id;
		return 0;
	}
	hashmap_put(&extract->ids, kernel_id, id);
	for (uint32_t i = 0; reference(extract->chosen, id, i); i++) {
		/* Adding a type moves the others. */
		uint32_t inner = btf_is_ptr(type) ? 0 : add_type(extract, *reference(extract->chosen, id, i));

		*reference(extract->chosen, id, i) = inner;
	}
	return id;
}

static int write_types(const struct btf *btf, int fd)
{
	uint32_t size;
	const void *bytes = btf__raw_data(btf, &size);

	return bytes && write(fd, bytes, size) == size ? 0 : ENOMEM;
}

int kernel_types_write(const struct btf *ours, int fd)
{
	struct btf *kernel = btf__load_vmlinux_btf();

	if (!kernel)
		return errno;

	struct extract extract = { .kernel = kernel, .chosen = btf__new_empty() };
	CLEANUP(hashmap_free) struct hashmap names = { 0 };

	extract.code = extract.chosen ? 0 : ENOMEM;
	for (uint32_t id = 1; id < btf__type_cnt(ours); id++)
		hashmap_put(&names, name_hash(ours, id), 1);
	for (uint32_t id = 1, count = btf__type_cnt(kernel); id < count && !extract.code; id++) {
		uint64_t hash = name_hash(kernel, id);

		if (hash && hashmap_get(&names, hash))
			add_type(&extract, id);
	}
	btf__free(kernel);
	extract.code = extract.code ?: write_types(extract.chosen, fd);
	btf__free(extract.chosen);
	hashmap_free(&extract.ids);
	return extract.code;
}
