/* libbpf's own parser is not used for the kernel's types, because it holds their 6 MB twice. */
#include "capture/bpf/kernel_types.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#include "base/buffer.h"
#include "base/hashmap.h"
#include "base/vec.h"

#define KERNEL_TYPES_PATH "/sys/kernel/btf/vmlinux"
#define MAX_KERNEL_TYPES_BYTES (256 << 20)

struct extract {
	const char *kernel_strings;
	VEC(const struct btf_type *) kernel; /* by id */
	struct hashmap ids;                  /* from the kernel's to the new ones */
	struct buffer types;
	struct buffer strings;
};

/* With what follows its head. 0 for an unknown kind. */
static size_t type_size(const struct btf_type *type)
{
	static const struct {
		uint8_t fixed;
		uint8_t each;
	} tails[] = {
		[BTF_KIND_INT] = { sizeof(uint32_t), 0 },
		[BTF_KIND_ARRAY] = { sizeof(struct btf_array), 0 },
		[BTF_KIND_STRUCT] = { 0, sizeof(struct btf_member) },
		[BTF_KIND_UNION] = { 0, sizeof(struct btf_member) },
		[BTF_KIND_ENUM] = { 0, sizeof(struct btf_enum) },
		[BTF_KIND_FUNC_PROTO] = { 0, sizeof(struct btf_param) },
		[BTF_KIND_VAR] = { sizeof(struct btf_var), 0 },
		[BTF_KIND_DATASEC] = { 0, sizeof(struct btf_var_secinfo) },
		[BTF_KIND_DECL_TAG] = { sizeof(uint32_t), 0 },
		[BTF_KIND_ENUM64] = { 0, 3 * sizeof(uint32_t) },
	};
	size_t kind = btf_kind(type);

	return kind < ARRAY_LEN(tails) ? sizeof(*type) + tails[kind].fixed + tails[kind].each * btf_vlen(type)
				       : 0;
}

static int index_types(struct extract *extract, const struct buffer *file)
{
	const struct btf_header *header = (const struct btf_header *)file->data;

	if (file->len < sizeof(*header) || header->magic != BTF_MAGIC ||
	    (uint64_t)header->hdr_len + header->str_off + header->str_len > file->len)
		return EPROTO;

	const char *types = file->data + header->hdr_len + header->type_off;

	extract->kernel_strings = file->data + header->hdr_len + header->str_off;
	VEC_PUSH(&extract->kernel, NULL);
	for (size_t at = 0; at < header->type_len; at += type_size(VEC_LAST(&extract->kernel))) {
		VEC_PUSH(&extract->kernel, (const struct btf_type *)(types + at));
		if (!type_size(VEC_LAST(&extract->kernel)))
			return EPROTO;
	}
	return 0;
}

/* A name may end in "___" and a flavour. */
static uint64_t name_hash(const char *name)
{
	const char *flavour = strstr(name, "___");

	return hash_bytes(name, flavour ? (size_t)(flavour - name) : strlen(name), 0);
}

static uint32_t add_name(struct extract *extract, uint32_t kernel_offset)
{
	const char *name = extract->kernel_strings + kernel_offset;
	uint32_t offset = extract->strings.len;

	buffer_append(&extract->strings, name, strlen(name) + 1);
	return offset;
}

/* Adds a type after all that it contains. A relocation follows no pointer, and reads no value of an enum. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the kernel's structures are nested
static uint32_t add_type(struct extract *extract, uint32_t kernel_id)
{
	if (!kernel_id || hashmap_get(&extract->ids, kernel_id))
		return hashmap_get(&extract->ids, kernel_id);

	const struct btf_type *original = extract->kernel.items[kernel_id];
	AUTO_FREE struct btf_type *type = xmemdup(original, type_size(original));

	if (btf_is_mod(type) || btf_is_typedef(type))
		return add_type(extract, type->type);
	type->name_off = add_name(extract, type->name_off);
	if (btf_is_ptr(type))
		type->type = 0;
	if (btf_is_any_enum(type))
		type->info -= btf_vlen(type);
	if (btf_is_array(type)) {
		btf_array(type)->type = add_type(extract, btf_array(type)->type);
		btf_array(type)->index_type = add_type(extract, btf_array(type)->index_type);
	}
	for (int i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
		btf_members(type)[i].name_off = add_name(extract, btf_members(type)[i].name_off);
		btf_members(type)[i].type = add_type(extract, btf_members(type)[i].type);
	}
	buffer_append(&extract->types, type, type_size(type));
	hashmap_put(&extract->ids, kernel_id, extract->ids.len + 1);
	return extract->ids.len;
}

static void add_namesakes(struct extract *extract, const struct btf *ours)
{
	CLEANUP(hashmap_free) struct hashmap names = { 0 };

	for (uint32_t id = 1; id < btf__type_cnt(ours); id++) {
		const struct btf_type *type = btf__type_by_id(ours, id);

		if (btf_is_composite(type) && type->name_off)
			hashmap_put(&names, name_hash(btf__name_by_offset(ours, type->name_off)), 1);
	}
	add_name(extract, 0);
	for (uint32_t id = 1; id < extract->kernel.len; id++) {
		const struct btf_type *type = extract->kernel.items[id];

		if (btf_is_composite(type) &&
		    hashmap_get(&names, name_hash(extract->kernel_strings + type->name_off)))
			add_type(extract, id);
	}
}

static int write_types(const struct extract *extract, int fd)
{
	struct btf_header header = { .magic = BTF_MAGIC,
				     .version = BTF_VERSION,
				     .hdr_len = sizeof(header),
				     .type_len = extract->types.len,
				     .str_off = extract->types.len,
				     .str_len = extract->strings.len };
	const struct iovec parts[] = { { &header, sizeof(header) },
				       { extract->types.data, extract->types.len },
				       { extract->strings.data, extract->strings.len } };

	return writev(fd, parts, ARRAY_LEN(parts)) < 0 ? errno : 0;
}

int kernel_types_write(const struct btf *ours, int fd)
{
	CLEANUP(buffer_free) struct buffer file = { 0 };
	struct extract extract = { 0 };
	int code = buffer_read_path(&file, KERNEL_TYPES_PATH, MAX_KERNEL_TYPES_BYTES)
			   ?: index_types(&extract, &file);

	if (!code) {
		add_namesakes(&extract, ours);
		code = write_types(&extract, fd);
	}
	VEC_FREE(&extract.kernel);
	hashmap_free(&extract.ids);
	buffer_free(&extract.types);
	buffer_free(&extract.strings);
	return code;
}
