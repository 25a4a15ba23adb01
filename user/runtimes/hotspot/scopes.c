#include "runtimes/hotspot/scopes.h"

#define MAX_PC_DESCS (1 << 22)
#define MAX_SCOPE_BYTES 25 /* of the five numbers that it starts with */
/* A loop's safepoint is followed by the few instructions that test its condition and jump back. */
#define LOOP_END_BYTES 24

struct pc_desc {
	int32_t pc_offset; /* from the start of the code */
	uint32_t scope;    /* its offset among the scopes; 0 for none */
};

struct stored_scope {
	uint32_t caller; /* as in a pc_desc */
	uint32_t method; /* its index in the metadata, plus one; 0 if the scope cannot be read */
	uint32_t bytecode_index;
	bool has_values; /* as only the scope of a call or a safepoint has */
};

static uint64_t table_start(const struct jvm_reader *reader, uint64_t nmethod, struct nmethod_table table)
{
	return (table.base_field ? jvm_word(reader, nmethod + table.base_field) : nmethod) +
	       (table.offset_field ? jvm_number(reader, nmethod + table.offset_field, sizeof(uint32_t)) : 0) +
	       (table.short_field ? jvm_number(reader, nmethod + table.short_field, sizeof(uint16_t)) : 0);
}

/* The last PcDesc before `pc_offset`, and the first that is not. One that does not exist stays as it is. */
static bool find_pc_descs(const struct jvm_reader *reader, uint64_t nmethod, int64_t pc_offset,
			  struct pc_desc *before, struct pc_desc *after)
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
			*before = desc;
		} else {
			high = middle;
			*after = desc;
		}
	}
	return true;
}

static struct stored_scope read_scope(const struct jvm_reader *reader, uint64_t nmethod, uint32_t offset)
{
	const struct jvm_layout *layout = reader->layout;
	uint64_t start = table_start(reader, nmethod, layout->scopes) + offset;
	uint8_t bytes[MAX_SCOPE_BYTES];
	size_t size = 0;

	/* The last scope may end where the readable memory does. */
	while (size < sizeof(bytes) && jvm_read(reader, start + size, bytes + size, 1))
		size++;

	struct cursor numbers = cursor_over(bytes, size);
	struct stored_scope scope;

	scope.caller = jvm_unsigned5(layout, &numbers);
	scope.method = jvm_unsigned5(layout, &numbers);
	/* This is stored plus one, because a method's entry has the index -1. */
	scope.bytecode_index = jvm_unsigned5(layout, &numbers);
	scope.bytecode_index -= !!scope.bytecode_index;
	scope.has_values = jvm_unsigned5(layout, &numbers);       /* local variables */
	scope.has_values |= jvm_unsigned5(layout, &numbers) != 0; /* the operand stack */
	return numbers.failed ? (struct stored_scope){ 0 } : scope;
}

/* A PcDesc describes the instructions before it. But if only safepoints have one, the end of a loop would go
 * to whatever follows the loop. */
static uint32_t choose_scope(const struct jvm_reader *reader, uint64_t nmethod, int64_t pc_offset,
			     struct pc_desc before, struct pc_desc after)
{
	int64_t past = pc_offset - before.pc_offset;

	if (!before.scope || past > LOOP_END_BYTES || !read_scope(reader, nmethod, before.scope).has_values)
		return after.scope;
	if (after.scope &&
	    (after.pc_offset - pc_offset <= past || !read_scope(reader, nmethod, after.scope).has_values))
		return after.scope;
	return before.scope;
}

static size_t read_chain(const struct jvm_reader *reader, uint64_t nmethod, uint32_t offset,
			 struct java_scope scopes[MAX_SCOPES])
{
	uint64_t metadata = table_start(reader, nmethod, reader->layout->metadata);
	size_t count = 0;

	while (offset && count < MAX_SCOPES) {
		struct stored_scope scope = read_scope(reader, nmethod, offset);

		if (!scope.method)
			return 0;
		scopes[count++] = (struct java_scope){ jvm_word(reader, metadata + (scope.method - 1) *
											   sizeof(uint64_t)),
						       scope.bytecode_index };
		offset = scope.caller;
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
	struct pc_desc before = { 0 }, after = { 0 };

	scopes[0] = (struct java_scope){ method, 0 };
	if (pc_offset <= frame_complete && (position & HOTSPOT_INTERRUPTED))
		return 1;
	scopes[0].bytecode_index = HOTSPOT_MAX_BYTECODES;
	if (!find_pc_descs(reader, nmethod, pc_offset, &before, &after))
		return 0;
	/*
	 * A return address among the stubs is that of a deoptimisation handler, and says nothing of the call.
	 */
	if (after.pc_offset != pc_offset &&
	    offset >= jvm_number(reader, nmethod + reader->facts->nmethod_stub_offset, sizeof(uint32_t)))
		return (position & HOTSPOT_INTERRUPTED) != 0;

	uint32_t innermost = choose_scope(reader, nmethod, pc_offset, before, after);
	size_t count = innermost ? read_chain(reader, nmethod, innermost, scopes) : 1;

	return count && scopes[count - 1].method == method ? count : 0;
}
