#include "runtimes/dotnet/methods.h"

#include "runtimes/dotnet/code.h"
#include "runtimes/dotnet/ready_to_run.h"

#define IL_STUB_PREFIX "IL_STUB_"
#define MAX_NAME_BYTES 1024
#define MAX_FUNCLETS 4096
#define MAX_PROBES 256
#define METHOD_ALIGNMENT 8
#define TOKEN_ROW_BITS 24

/* A method with its machine code. */
struct method {
	uint64_t desc;
	uint32_t skipped; /* how far into it the entry's code begins */
	uint64_t debug_info;

	/* Of precompiled code. */
	struct region image;
	uint64_t header_rva;
	uint32_t index;
};

/* The MethodDesc for an entry point, from the runtime's hash table; or 0. */
static uint64_t find_precompiled_desc(struct target_memory *memory, uint64_t buckets, uint64_t key)
{
	struct {
		uint64_t keys[4];
		uint64_t values[4]; /* halved; the top bit of the first says that the bucket has overflowed */
	} bucket;
	uint32_t count = target_memory_number(memory, buckets, 4);
	uint32_t at = key >> 2;

	for (size_t probe = 0; count > 1 && probe < MAX_PROBES; probe++) {
		target_memory_read(memory, buckets + (1ULL + at % count) * sizeof(bucket), &bucket,
				   sizeof(bucket));
		for (size_t i = 0; i < ARRAY_LEN(bucket.keys); i++)
			if (bucket.keys[i] == key)
				return bucket.values[i] << 1;
		if (!(bucket.values[0] >> 63))
			break;
		at += 1 + ((uint32_t)(key >> 5) + 1) % (count - 1);
	}
	return 0;
}

/* The runtime notes each entry point before its first call. Funclets have none, and follow their method. */
static void find_precompiled(const struct method_reader *reader, const struct dotnet_walk *walk,
			     struct method *method)
{
	const struct dotnet_layout *layout = reader->layout;
	struct target_memory *memory = reader->memory;
	uint64_t own_info = target_memory_word(memory, walk->section.module + layout->module_precompiled);
	uint64_t info = target_memory_word(memory, own_info + layout->precompiled_composite);
	uint64_t buckets =
		target_memory_word(memory, info + layout->precompiled_methods + layout->map_buckets);

	method->image =
		region_of_memory(memory, walk->section.begin, walk->section.end - walk->section.begin);
	method->header_rva =
		target_memory_word(memory, info + layout->precompiled_header) - walk->section.begin;
	if (!ready_to_run_has_header(method->image, method->header_rva))
		return;
	for (uint64_t back = 0; !method->desc && back <= MIN(walk->function.index, MAX_FUNCLETS); back++) {
		method->index = walk->function.index - back;

		uint64_t start =
			walk->section.begin +
			target_memory_number(memory,
					     walk->function.table + method->index * DOTNET_FUNCTION_BYTES, 4);

		method->skipped = walk->start - start;
		method->desc = find_precompiled_desc(memory, buckets, start);
	}
}

/* Looks the code up as the walk did. False unless it is still the entry's. */
static bool find_again(runtime_host *host, const struct runtime_entry *entry)
{
	const struct dotnet_walk *walk = dotnet_state(host);

	host->runtime.time_ns++;
	return dotnet_find_code(host, entry->id) == entry->code_kind && !walk->was_unreadable &&
	       walk->start == entry->id && (uint32_t)walk->check == entry->check;
}

/* In .NET 8, a generic type has an optional slot for its module, if it was loaded into another. */
static uint64_t find_module_override(struct target_memory *memory, uint64_t type)
{
	enum {
		SLOT_FLAGS_AT = 8,
		VIRTUAL_COUNT_AT = 12,
		CANONICAL_TYPE_AT = 40,
		FIXED_SLOTS_AT = 48,
		FIXED_SLOTS = 2,
		HAS_OVERRIDE = 0x10,
		TAG_MASK = 3,
	};
	uint64_t canonical = target_memory_word(memory, type + CANONICAL_TYPE_AT);

	if (canonical & TAG_MASK)
		type = canonical & ~(uint64_t)TAG_MASK;

	uint64_t flags = target_memory_number(memory, type + SLOT_FLAGS_AT, 2);
	uint64_t slot = __builtin_popcountll(flags & (HAS_OVERRIDE - 1));

	if (!(flags & HAS_OVERRIDE))
		return 0;
	/* The other slots follow the table of virtual methods, which has a word for each eight. */
	if (slot >= FIXED_SLOTS)
		slot += (target_memory_number(memory, type + VIRTUAL_COUNT_AT, 2) + 7) / 8;
	return target_memory_word(memory, type + FIXED_SLOTS_AT + 8 * slot);
}

static void read_il_offsets(const struct method_reader *reader, const struct method *method, step_list *steps)
{
	if (method->image.size)
		ready_to_run_il_offsets(method->image, method->header_rva, method->index, steps);
	else if (method->debug_info)
		il_offsets_read(il_offsets_skip_jit_header(
					region_of_memory(reader->memory, method->debug_info, UINT32_MAX)),
				reader->layout->has_packed_il_offsets, steps);
}

static void add_lines(const struct method_reader *reader, const struct method *method,
		      const struct metadata *pdb, uint32_t row, struct runtime_code *code)
{
	step_list lines = { 0 };
	step_list steps = { 0 };
	uint32_t line = 0;

	code->file = pdb_method_lines(pdb, row, &lines);
	if (code->file) {
		code->first_line = lines.items[0].value;
		read_il_offsets(reader, method, &steps);
	}
	VEC_EACH(step, &steps) {
		/* As in the runtime's backtraces, code of unknown origin counts for the statement before. */
		if (step->value != IL_EPILOGUE && step->value != IL_UNKNOWN)
			line = steps_value_at(lines.items, lines.len,
					      step->value == IL_PROLOGUE ? 0 : step->value);
		*step = (struct step){ step->offset - MIN(step->offset, method->skipped), line };
	}
	code->lines = (uint8_t *)steps.items;
	code->lines_size = steps.len * sizeof(struct step);
	VEC_FREE(&lines);
}

static void describe_by_token(const struct method_reader *reader, const struct method *method,
			      struct runtime_code *code)
{
	const struct dotnet_layout *layout = reader->layout;
	struct target_memory *memory = reader->memory;
	uint64_t chunk =
		method->desc - layout->chunk_size -
		METHOD_ALIGNMENT * target_memory_number(memory, method->desc + layout->method_index, 1);
	uint64_t type = target_memory_word(memory, chunk + layout->chunk_type);
	uint64_t module = layout->has_module_override ? find_module_override(memory, type) : 0;
	uint32_t low = target_memory_number(memory, method->desc + layout->method_token, 2);
	uint32_t high = target_memory_number(memory, chunk + layout->chunk_token, 2);
	uint32_t row = (high << layout->token_bits | (low & ((1U << layout->token_bits) - 1))) &
		       ((1U << TOKEN_ROW_BITS) - 1);
	const struct assembly *assembly =
		assemblies_find(reader->assemblies, layout, memory,
				module ?: target_memory_word(memory, type + layout->type_module));

	code->name = assembly ? metadata_method_name(&assembly->metadata, row) : NULL;
	if (code->name && assembly->path)
		code->module = xstrdup(assembly->path);
	if (code->name && assembly->pdb_bytes.len)
		add_lines(reader, method, &assembly->pdb, row, code);
}

/* A DynamicMethod, a compiled expression or regular expression, or a stub that the runtime wrote in IL. */
static char *dynamic_method_name(const struct method_reader *reader, uint64_t desc)
{
	char name[MAX_NAME_BYTES];

	target_memory_string(reader->memory,
			     target_memory_word(reader->memory, desc + reader->layout->walk.method_name),
			     name, sizeof(name));
	return name[0] ? xstrdup(name) : NULL;
}

/*
 * Collectible code may have been freed while it was read. And if the process has ended meanwhile, some reads
 * have failed while others came from cached pages, so a search may have ended at a neighbour's name.
 */
static bool is_still_there(runtime_host *host, const struct runtime_entry *entry,
			   const struct runtime_code *code)
{
	const struct dotnet_walk *walk = dotnet_state(host);

	target_memory_expire(host->memory,
			     walk->function.table + walk->function.index * DOTNET_FUNCTION_BYTES,
			     DOTNET_FUNCTION_BYTES);
	if (code->may_be_replaced) {
		target_memory_expire(host->memory, walk->start - 8, 8);
		target_memory_expire(host->memory, walk->header, DOTNET_BLOCK_BYTES);
		target_memory_expire(host->memory, walk->method, DOTNET_BLOCK_BYTES);
	}
	return find_again(host, entry);
}

bool dotnet_describe_method(const struct method_reader *reader, const struct runtime_entry *entry,
			    struct runtime_code *code)
{
	const struct dotnet_layout *layout = reader->layout;
	struct target_memory *memory = reader->memory;
	AUTO_FREE runtime_host *host = NEW(runtime_host);
	const struct dotnet_walk *walk = dotnet_state(host);
	struct method method = { 0 };

	host->memory = memory;
	memcpy(host->runtime.description.facts, &layout->walk, sizeof(layout->walk));
	if (!find_again(host, entry))
		return false;
	if (entry->code_kind == DOTNET_PRECOMPILED) {
		find_precompiled(reader, walk, &method);
	} else {
		method.desc = walk->method;
		method.debug_info = target_memory_word(memory, walk->header + layout->header_debug_info);
	}
	if (!method.desc)
		return false;
	if ((target_memory_number(memory, method.desc + layout->walk.method_flags, 2) &
	     DOTNET_METHOD_KIND_MASK) == DOTNET_DYNAMIC_METHOD)
		code->name = dynamic_method_name(reader, method.desc);
	else
		describe_by_token(reader, &method, code);
	code->is_dispatch = code->name && text_starts_with(code->name, IL_STUB_PREFIX);
	code->may_be_replaced = walk->section.flags & DOTNET_COLLECTIBLE;
	if (code->name && is_still_there(host, entry, code))
		return true;
	free(TAKE(code->name));
	free(TAKE(code->file));
	free(TAKE(code->module));
	free(TAKE(code->lines));
	return false;
}
