#include "runtimes/hotspot/scopes.h"

#define MAX_PC_DESCS (1 << 22)
#define MAX_SCOPE_BYTES 15 /* of the three numbers that it starts with */

struct pc_desc {
	int32_t pc_offset; /* from the start of the code */
	uint32_t scope;    /* its offset among the scopes; 0 for none */
};

static uint64_t table_start(const struct jvm_reader *reader, uint64_t nmethod, struct nmethod_table table)
{
	return (table.base_field ? jvm_word(reader, nmethod + table.base_field) : nmethod) +
	       (table.offset_field ? jvm_number(reader, nmethod + table.offset_field, sizeof(uint32_t)) : 0) +
	       (table.short_field ? jvm_number(reader, nmethod + table.short_field, sizeof(uint16_t)) : 0);
}

/* The first PcDesc at or after `pc_offset`, because each describes the instructions before it. `found` stays
 * as it is if there is none. */
static bool find_pc_desc(const struct jvm_reader *reader, uint64_t nmethod, int64_t pc_offset,
			 struct pc_desc *found)
{
	const struct jvm_layout *layout = reader->layout;
	uint64_t start = table_start(reader, nmethod, layout->pc_descs);
	uint64_t high = (table_start(reader, nmethod, layout->pc_descs_end) - start) / layout->pc_desc_size;

	if (high > MAX_PC_DESCS)
		return false;
	for (uint64_t low = 0; low < high;) {
		uint64_t middle = (low + high) / 2;
		uint64_t at = start + middle * layout->pc_desc_size;
		struct pc_desc desc;

		if (!jvm_read(reader, at + layout->pc_desc_pc, &desc.pc_offset, sizeof(desc.pc_offset)) ||
		    !jvm_read(reader, at + layout->pc_desc_scope, &desc.scope, sizeof(desc.scope)))
			return false;
		if (desc.pc_offset < pc_offset) {
			low = middle + 1;
		} else {
			high = middle;
			*found = desc;
		}
	}
	return true;
}

static size_t read_chain(const struct jvm_reader *reader, uint64_t nmethod, uint32_t offset,
			 struct java_scope scopes[MAX_SCOPES])
{
	const struct jvm_layout *layout = reader->layout;
	uint64_t data = table_start(reader, nmethod, layout->scopes);
	uint64_t metadata = table_start(reader, nmethod, layout->metadata);
	size_t count = 0;

	while (offset && count < MAX_SCOPES) {
		uint8_t bytes[MAX_SCOPE_BYTES];
		size_t size = 0;

		/* The last scope may end where the readable memory does. */
		while (size < sizeof(bytes) && jvm_read(reader, data + offset + size, bytes + size, 1))
			size++;

		struct cursor scope = cursor_over(bytes, size);

		offset = jvm_unsigned5(layout, &scope);

		/* Both are stored plus one. The index of a method's entry is -1. */
		uint64_t method = jvm_unsigned5(layout, &scope);
		uint32_t index = jvm_unsigned5(layout, &scope);

		if (scope.failed || !method)
			return 0;
		scopes[count++] =
			(struct java_scope){ jvm_word(reader, metadata + (method - 1) * sizeof(uint64_t)),
					     index - !!index };
	}
	return offset ? 0 : count;
}

size_t java_scopes_read(const struct jvm_reader *reader, uint64_t nmethod, uint32_t position,
			struct java_scope scopes[MAX_SCOPES])
{
	const struct jvm_layout *layout = reader->layout;

	if (!layout->has_scopes)
		return 0;

	uint64_t method = jvm_word(reader, nmethod + reader->facts->nmethod_method);
	uint64_t offset = position & ~HOTSPOT_INTERRUPTED;
	int64_t pc_offset = (int64_t)(nmethod + offset - table_start(reader, nmethod, layout->code));
	int16_t frame_complete =
		(int16_t)jvm_number(reader, nmethod + layout->blob_frame_complete, sizeof(frame_complete));
	struct pc_desc desc = { 0 };

	scopes[0] = (struct java_scope){ method, 0 };
	if (pc_offset <= frame_complete && (position & HOTSPOT_INTERRUPTED))
		return 1;
	if (!find_pc_desc(reader, nmethod, pc_offset, &desc))
		return 0;
	scopes[0].bytecode_index = HOTSPOT_MAX_BYTECODES;
	/* A return address among the stubs is that of a deoptimisation handler, and says nothing of the call.
	 */
	if (!desc.scope)
		return (position & HOTSPOT_INTERRUPTED) ||
		       offset < jvm_number(reader, nmethod + reader->facts->nmethod_stub_offset,
					   sizeof(uint32_t));

	size_t count = read_chain(reader, nmethod, desc.scope, scopes);

	return count && scopes[count - 1].method == method ? count : 0;
}
