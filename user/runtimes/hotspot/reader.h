/* How userspace reads one JVM: the offsets that names need and the walk does not, and the JVM's encodings. */
#pragma once

#include "base/cursor.h"
#include "runtimes/hotspot/layout.h"
#include "runtimes/hotspot/vm_structs.h"

/* Where a table of an nmethod starts: a base plus an offset, each of which the nmethod may hold. */
struct nmethod_table {
	uint16_t base_field;   /* has the base; 0 if that is the nmethod's own address */
	uint16_t offset_field; /* has an int to add; or 0 */
	uint16_t short_field;  /* has a 16-bit number to add; or 0 */
};

/* Byte offsets, each named for its structure and its field. */
struct jvm_layout {
	uint32_t version;        /* 8, 11, 17 and so on; 0 if unknown */
	bool numbers_avoid_zero; /* in UNSIGNED5 */

	uint16_t symbol_length;
	uint16_t symbol_body;

	bool has_lines;
	bool is_source_index_in_pool; /* and not in the class */
	uint16_t source_index;
	uint16_t const_method_words;
	uint16_t const_method_flags;
	uint16_t const_method_code_size;

	bool has_scopes;
	uint16_t blob_frame_complete;
	uint16_t pc_desc_size;
	uint16_t pc_desc_pc;
	uint16_t pc_desc_scope;
	struct nmethod_table code;
	struct nmethod_table pc_descs;
	struct nmethod_table pc_descs_end;
	struct nmethod_table scopes;
	struct nmethod_table metadata;
};

struct jvm_reader {
	const struct hotspot_facts *facts;
	const struct jvm_layout *layout;
	struct target_memory *memory;
	bool is_fresh; /* every read goes to the JVM, and none to a page that was read earlier */
};

void jvm_layout_read(struct vm_structs *vm, struct target_memory *memory, const struct hotspot_facts *facts,
		     struct jvm_layout *layout);

/* As target_memory_read() and target_memory_number(). */
bool jvm_read(const struct jvm_reader *reader, uint64_t runtime_addr, void *bytes, size_t size);
uint64_t jvm_number(const struct jvm_reader *reader, uint64_t runtime_addr, size_t size);

static inline uint64_t jvm_word(const struct jvm_reader *reader, uint64_t runtime_addr)
{
	return jvm_number(reader, runtime_addr, sizeof(uint64_t));
}

static inline struct jvm_reader jvm_fresh(const struct jvm_reader *reader)
{
	return (struct jvm_reader){ reader->facts, reader->layout, reader->memory, true };
}

/* The text of a Symbol, cut after 512 bytes; NULL if it is no text. */
char *jvm_symbol(const struct jvm_reader *reader, uint64_t symbol);

/* The Symbol in a constant pool's entry. */
uint64_t jvm_pool_symbol(const struct jvm_reader *reader, uint64_t pool, uint16_t index);

/* A number in HotSpot's UNSIGNED5 encoding. */
uint32_t jvm_unsigned5(const struct jvm_layout *layout, struct cursor *cursor);
