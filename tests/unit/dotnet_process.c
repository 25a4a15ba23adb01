#include "tests/unit/dotnet_process.h"

#include "runtimes/dotnet/walk.h"
#include "tests/fuzz/target_support.h"

#define PUT(place, offset, type, ...) \
	memcpy((uint8_t *)(place) + (offset), (type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }))

/* After the sizes, a count of 3 and then (0, prologue), (16, IL 6) and (40, IL 20), in nibbles. */
#define IL_OFFSETS 0x07, 0x03, 0x01, 0x0a, 0x19, 0xb0, 0xa0, 0x07

enum {
	/* Offsets in the image. */
	FUNCTIONS_AT = 3072,
	UNWIND_DATA_AT = 3120,
	READY_TO_RUN_AT = 3136,
	DEBUG_INFO_AT = 3200,
};

static size_t read_process(const struct host *host, uint32_t tid __attribute__((unused)),
			   uint64_t runtime_addr, void *bytes, size_t size)
{
	struct dotnet_target *target = (struct dotnet_target *)host;
	uint64_t offset = runtime_addr - DOTNET_PROCESS_ADDR;

	if (offset >= sizeof(target->process) || !target->reads_left)
		return 0;
	target->reads_left--;
	memcpy(bytes, (uint8_t *)&target->process + offset, size);
	return size;
}

static int open_no_root(const struct host *host __attribute__((unused)), uint32_t tid __attribute__((unused)))
{
	return -1;
}

static char *read_no_link(const struct host *host __attribute__((unused)),
			  uint32_t tid __attribute__((unused)), const char *name __attribute__((unused)))
{
	return NULL;
}

/* The heap of compiled code comes second in its chunk's list. */
static void add_ranges(struct dotnet_process *process, const struct dotnet_facts *facts)
{
	for (int level = 0; level < DOTNET_MAP_LEVELS; level++)
		process->range_map[level][DOTNET_ADDR(code) >> (DOTNET_CHUNK_BITS + 8 * level) & 255] =
			level ? DOTNET_ADDR(range_map) + (level - 1) * sizeof(*process->range_map)
			      : DOTNET_ADDR(fragments[0]);
	PUT(process->fragments[0], 0, uint64_t, DOTNET_ADDR(fragments[1]), DOTNET_ADDR(image),
	    DOTNET_ADDR(stack), DOTNET_ADDR(sections[0]));
	PUT(process->fragments[1], 0, uint64_t, 0, DOTNET_ADDR(code), DOTNET_ADDR(image),
	    DOTNET_ADDR(sections[1]));
	PUT(process->sections[0], facts->section_module, uint64_t, DOTNET_ADDR(module));
	PUT(process->sections[1], facts->section_flags, uint64_t, DOTNET_CODE_HEAP);
	PUT(process->sections[1], facts->section_heap, uint64_t, DOTNET_ADDR(heap));
	PUT(process->heap, facts->heap_base, uint64_t, DOTNET_ADDR(code));
	PUT(process->heap, facts->heap_map, uint64_t, DOTNET_ADDR(nibble_map));
}

static void add_block(struct dotnet_process *process, uint32_t offset, uint64_t header)
{
	process->nibble_map[offset / 256] |= (offset % 32 / 4 + 1) << (28 - offset / 32 % 8 * 4);
	PUT(process->code, offset - 8, uint64_t, header);
}

static void add_compiled(struct dotnet_process *process, const struct dotnet_layout *layout)
{
	add_block(process, TOTAL_AT, DOTNET_ADDR(header));
	add_block(process, STUBS_AT, 1);
	PUT(process->header, layout->header_debug_info, uint64_t, DOTNET_ADDR(debug_info));
	PUT(process->header, layout->walk.header_method, uint64_t, DOTNET_ADDR(methods[1]));
	PUT(process->header, layout->walk.header_function_count, uint32_t, 1, TOTAL_AT, TOTAL_AT + TOTAL_SIZE,
	    DOTNET_ADDR(unwind_data) - DOTNET_ADDR(code));
	PUT(process->unwind_data, 0, uint8_t, 1, 0, 0, 0);
	PUT(process->debug_info, 1, uint8_t, IL_OFFSETS);
}

static void add_entry_point(struct dotnet_process *process, uint32_t offset, size_t method)
{
	uint64_t key = DOTNET_ADDR(image) + offset;
	uint64_t *bucket = process->buckets[1 + (uint32_t)(key >> 2) % process->buckets[0][0]];

	bucket[method] = key;
	bucket[4 + method] = (DOTNET_ADDR(methods) + method * sizeof(*process->methods)) >> 1;
}

static void add_precompiled(struct dotnet_process *process, const struct dotnet_layout *layout)
{
	PUT(process->image, process->image[DOTNET_PE_HEADER_AT] + DOTNET_PE_FUNCTIONS_AT, uint32_t,
	    FUNCTIONS_AT, 3 * DOTNET_FUNCTION_BYTES);
	for (uint32_t i = 0, start = PRECOMPILED_ADD_AT; i < 3; i++, start += 32)
		PUT(process->image, FUNCTIONS_AT + i * DOTNET_FUNCTION_BYTES, uint32_t, start, start + 32,
		    UNWIND_DATA_AT);
	PUT(process->image, UNWIND_DATA_AT, uint8_t, 1, 1, 1, 0, 1, 0x30);
	PUT(process->image, READY_TO_RUN_AT, uint32_t, 0x525452, 9, 0, 1, 105, DEBUG_INFO_AT, 64);
	/* An array of 3, whose one block is a leaf for item 1. */
	PUT(process->image, DEBUG_INFO_AT, uint8_t, 3 << 3, 1, 1 << 3, 0, IL_OFFSETS);
	PUT(process->module, layout->module_precompiled, uint64_t, DOTNET_ADDR(precompiled));
	PUT(process->precompiled, layout->precompiled_header, uint64_t, DOTNET_ADDR(image[READY_TO_RUN_AT]));
	PUT(process->precompiled, layout->precompiled_composite, uint64_t, DOTNET_ADDR(precompiled));
	PUT(process->precompiled, layout->precompiled_methods + layout->map_buckets, uint64_t,
	    DOTNET_ADDR(buckets));
	process->buckets[0][0] = 3;
	add_entry_point(process, PRECOMPILED_ADD_AT, 0);
	add_entry_point(process, PRECOMPILED_TOTAL_AT, 1);
}

static void add_assembly(struct dotnet_process *process, const struct dotnet_layout *layout)
{
	CLEANUP(buffer_free) struct buffer file = { 0 };
	CLEANUP(buffer_free) struct buffer pdb = { 0 };

	dotnet_write_assembly(&file, &pdb);
	memcpy(process->image, file.data, sizeof(process->image));
	for (size_t i = 0; i < ARRAY_LEN(process->methods); i++) {
		PUT(process->methods[i], layout->method_token, uint16_t, i + 1);
		PUT(process->methods[i], layout->method_index, uint8_t, i * ARRAY_LEN(*process->methods));
		PUT(process->methods[i], layout->walk.method_name, uint64_t, DOTNET_ADDR(dynamic_name));
	}
	PUT(process->chunk, layout->chunk_type, uint64_t, DOTNET_ADDR(type));
	PUT(process->type, layout->type_module, uint64_t, DOTNET_ADDR(module));
	PUT(process->module, layout->module_assembly, uint64_t, DOTNET_ADDR(assembly));
	PUT(process->assembly, layout->assembly_image, uint64_t, DOTNET_ADDR(file));
	PUT(process->file, layout->image_path, uint64_t, DOTNET_ADDR(path));
	PUT(process->file, layout->image_layout, uint64_t, DOTNET_ADDR(loaded));
	PUT(process->loaded, layout->layout_base, uint64_t, DOTNET_ADDR(image));
	PUT(process->loaded, layout->layout_size, uint32_t, sizeof(process->image));
	memcpy(process->path, u"/app/Shop.dll", sizeof(u"/app/Shop.dll"));
}

struct dotnet_target *dotnet_target_new(void)
{
	struct dotnet_target *target = memset(aligned_alloc(4096, sizeof(*target)), 0, sizeof(*target));
	struct dotnet_process *process = &target->process;

	target->host = (struct host){ .clock_ns = stopped_clock,
				      .read_memory = read_process,
				      .open_root = open_no_root,
				      .read_task_link = read_no_link };
	target->memory.host = &target->host;
	target->reads_left = SIZE_MAX;
	process->dac_table[0] = DOTNET_ADDR(range_map[DOTNET_MAP_LEVELS - 1]);
	PUT(process->contract, 0, uint64_t, 0x0043414443434e44, sizeof(process->contract_text) << 32,
	    DOTNET_ADDR(contract_text), ARRAY_LEN(process->dac_table), DOTNET_ADDR(dac_table));
	dotnet_layout_read(8, (struct dotnet_exports){ DOTNET_ADDR(dac_table), 0 }, &target->memory,
			   &target->layout);
	add_ranges(process, &target->layout.walk);
	add_assembly(process, &target->layout);
	add_compiled(process, &target->layout);
	add_precompiled(process, &target->layout);
	dotnet_target_forget(target);
	return target;
}

void dotnet_target_forget(struct dotnet_target *target)
{
	assemblies_free(&target->assemblies);
	target_memory_expire(&target->memory, DOTNET_PROCESS_ADDR, sizeof(target->process));
}

void dotnet_target_free(struct dotnet_target **target)
{
	assemblies_free(&(*target)->assemblies);
	target_memory_free(&(*target)->memory);
	free(*target);
}

enum walk_stop dotnet_target_step(struct dotnet_target *target, uint64_t pc, bool is_interrupted,
				  struct unwind_rule *rule, struct runtime_entry *entry)
{
	AUTO_FREE runtime_host *host = NEW(runtime_host);
	struct stack_memory stack = { .live = &target->memory };

	memcpy(host->runtime.description.facts, &target->layout.walk, sizeof(target->layout.walk));
	/* Where the runtime's own library would be. */
	host->runtime.description.code_start = DOTNET_ADDR(range_map);
	host->runtime.description.code_end = DOTNET_ADDR(code);
	host->memory = &target->memory;
	host->stack = &stack;
	host->state = (struct unwind_state){ .pc = pc, .known = ~0ULL, .interrupted = is_interrupted };
	host->state.registers[REGISTER_SP] = DOTNET_ADDR(stack[1]);
	host->state.registers[REGISTER_FP] = DOTNET_ADDR(stack[64]);

	enum walk_stop stop = dotnet_find_rule(host);

	*rule = host->runtime.rule;
	*entry = host->runtime.entries[0];
	return stop;
}

char *dotnet_target_describe(struct dotnet_target *target, const struct runtime_entry *entry)
{
	struct method_reader reader = { &target->layout, &target->assemblies, &target->memory };
	struct runtime_code code = { 0 };

	if (entry->code_kind > DOTNET_PRECOMPILED || !dotnet_describe_method(&reader, entry, &code))
		return NULL;

	uint32_t line = steps_value_at((struct step *)code.lines, code.lines_size / sizeof(struct step),
				       entry->position);
	char *text = code.file ? xasprintf("%s %s:%u", code.name, code.file, line) : xstrdup(code.name);

	free(code.module);
	free_names(&code, &(runtime_call_list){ 0 });
	return text;
}
