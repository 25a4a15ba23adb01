/* Any bytes as an emulator's file, as a function's code and name, and as damage to a running emulator. */
#include <assert.h>

#include "runtimes/beam/modules.h"
#include "runtimes/beam/names.h"
#include "runtimes/beam/walk.h"
#include "tests/fuzz/target_support.h"

#define BASE 0x100000
#define IMAGE_BYTES 32768
#define MAX_OBJECTS 64
#define PADDING_BYTES (2 << 20)
#define MODULE_BYTES 1024
#define REGISTERS_BYTES 16448

extern const struct runtime beam_runtime;

struct image {
	struct host host;
	uint8_t bytes[IMAGE_BYTES];
	size_t used;
	size_t starts[MAX_OBJECTS];
	size_t count;

	struct beam_file file;
	uint64_t atoms;
	uint64_t atom_count;
	uint64_t normal_exit;
	uint64_t c_stack;
	uint64_t process;
	uint64_t stack;
	uint64_t inner; /* the two functions' code */
	uint64_t outer;
};

/* sub $8,%rsp; mov %rsp,%rbp; lea -64(%rbx),%rsp; call *%rax; mov %rbp,%rsp; add $8,%rsp; ret */
static const char inner_code[] =
	"\x48\x83\xec\x08\x48\x89\xe5\x48\x8d\x63\xc0\xff\xd0\x48\x89\xec\x48\x83\xc4\x08\xc3";
/* nop; nop; call *%rax; ret */
static const char outer_code[] = "\x90\x90\xff\xd0\xc3";
/*
 * and $-64,%rsp; mov %rsp,(%rdi); lea 64(%rsp),%rbx; lea -24(%rdx),%rdi; two stores in the process; jmp *%rax
 */
static const char main_code[] =
	"\x48\x83\xe4\xc0\x48\x89\x27\x48\x8d\x5c\x24\x40\x48\x8d\x7a\xe8\x49\x89\x7d\x20"
	"\x49\x89\x55\x28\xff\xe0";

static size_t read_image(const struct host *host, uint32_t tid __attribute__((unused)), uint64_t runtime_addr,
			 void *bytes, size_t size)
{
	uint64_t offset = runtime_addr - BASE;

	if (offset >= IMAGE_BYTES)
		return 0;
	size = MIN(size, IMAGE_BYTES - offset);
	memcpy(bytes, ((const struct image *)host)->bytes + offset, size);
	return size;
}

static uint64_t allocate(struct image *image, size_t size)
{
	size = (size + 7) & ~7UL;
	assert(image->count < MAX_OBJECTS && image->used + size <= IMAGE_BYTES);
	image->starts[image->count++] = image->used;
	image->used += size;
	return BASE + image->used - size;
}

static void put_bytes(struct image *image, uint64_t address, const void *bytes, size_t size)
{
	memcpy(image->bytes + (address - BASE), bytes, size);
}

static uint64_t new_bytes(struct image *image, const void *bytes, size_t size)
{
	uint64_t address = allocate(image, size);

	put_bytes(image, address, bytes, size);
	return address;
}

#define WORDS_OF(...) (const uint64_t[]){ __VA_ARGS__ }, sizeof((const uint64_t[]){ __VA_ARGS__ })

static void set_symbol(struct image *image, enum beam_symbol symbol, uint64_t value)
{
	image->file.symbols[symbol] = (struct beam_extent){ new_bytes(image, WORDS_OF(value)), 8 };
}

static uint64_t new_atom(struct image *image, const char *text)
{
	uint64_t name = new_bytes(image, text, strlen(text));
	uint64_t atom = new_bytes(image, WORDS_OF(0, 0, image->atom_count, strlen(text), name));

	put_bytes(image, image->atoms + image->atom_count * 8, WORDS_OF(atom));
	return image->atom_count++ << BEAM_ATOM_SHIFT | BEAM_ATOM_TAG;
}

/* Returns where its code begins. */
static uint64_t put_function(struct image *image, uint64_t info, uint64_t module, const char *name,
			     const char *code)
{
	put_bytes(image, info, WORDS_OF(0, 0, module, new_atom(image, name), 1));
	put_bytes(image, info + 48, code, strlen(code));
	image->starts[image->count++] = info - BASE;
	return info + 48;
}

static void add_module(struct image *image)
{
	uint64_t name = new_atom(image, "m");
	uint64_t file = new_bytes(image, WORDS_OF('f' << 4 | 0xf, 0x3b)) + 1;
	uint64_t start = allocate(image, MODULE_BYTES);
	uint64_t inner = start + 128, outer = start + 256, end = start + 384;
	uint64_t items = end + 48;

	put_bytes(image, start, WORDS_OF(2, 0, 0, 0, 0, 0, 0, 0, 0, end, end + 256, 0, inner, outer, end));
	image->inner = put_function(image, inner, name, "inner", inner_code);
	image->outer = put_function(image, outer, name, "outer", outer_code);
	put_bytes(image, end,
		  WORDS_OF(items + 24, 2, items + 32, items, items + 8, items + 16, inner, outer, end, file,
			   7 | 9 << 16));
	image->starts[image->count++] = end - BASE;

	uint64_t range = new_bytes(image, WORDS_OF(start, end));

	image->file.bss = (struct beam_extent){
		new_bytes(image, WORDS_OF(range, 1, 1, range, range, 1, 1, range, range, 1, 1, range)), 96
	};
}

/* Its innermost frame still holds a return address from an earlier call. */
static void add_process(struct image *image)
{
	uint64_t heap = allocate(image, 8);
	uint64_t mfa = image->outer - 32;

	image->stack = new_bytes(image, WORDS_OF(image->inner + 4, image->outer + 4, image->normal_exit));
	image->process = new_bytes(
		image, WORDS_OF(heap, image->stack, heap, image->stack + 24, mfa, image->inner + 4));
	set_symbol(image, BEAM_SYMBOL_CODE_PURGER, image->process);
}

static void add_schedulers(struct image *image)
{
	uint64_t call = new_bytes(image, "\xe8\x03\0\0\0", 5);

	image->file.symbols[BEAM_SYMBOL_PROCESS_MAIN].elf_addr = allocate(image, 8);
	image->c_stack = allocate(image, REGISTERS_BYTES);
	new_bytes(image, WORDS_OF(call + 5));
	set_symbol(image, BEAM_SYMBOL_SCHEDULERS,
		   new_bytes(image, WORDS_OF(image->c_stack, 0, 0, 0, 0, 0, 0, 1)));

	uint64_t cpu = new_bytes(image, WORDS_OF(0, 0, 0, 0, BASE, image->process, 1, 0));
	uint64_t io = new_bytes(image, WORDS_OF(0, 0, 0, 0, 0, 0, 2, 0));

	set_symbol(image, BEAM_SYMBOL_DIRTY_CPU_SCHEDULERS, cpu);
	set_symbol(image, BEAM_SYMBOL_DIRTY_IO_SCHEDULERS, io);
	set_symbol(image, BEAM_SYMBOL_DIRTY_CPU_COUNT, 1);
	set_symbol(image, BEAM_SYMBOL_DIRTY_IO_COUNT, 1);
	image->file.symbols[BEAM_SYMBOL_CALL_DIRTY_NIF] = (struct beam_extent){ 2, 1 };
}

static void build(struct image *image)
{
	set_symbol(image, BEAM_SYMBOL_EXIT, new_bytes(image, main_code, sizeof(main_code)));
	image->normal_exit = allocate(image, BEAM_BUILT_IN_MODULE_REACH);
	set_symbol(image, BEAM_SYMBOL_NORMAL_EXIT, image->normal_exit);
	set_symbol(image, BEAM_SYMBOL_CODE_INDEX, 0);
	image->atoms = allocate(image, 64);
	set_symbol(image, BEAM_SYMBOL_ATOM_TABLE, new_bytes(image, WORDS_OF(image->atoms)));
	new_atom(image, "false");
	add_module(image);
	add_process(image);
	add_schedulers(image);
}

/* Appends "NAME FILE LINE;" for each frame that the walk lists. */
static void name_frames(const struct runtime_instance *instance, runtime_host *host,
			struct native_stack native, struct buffer *names)
{
	runtime_entry_list entries = { 0 };

	host->runtime.entry_count = 0;
	beam_add_frames(host);
	VEC_APPEND(&entries, host->runtime.entries, host->runtime.entry_count);
	beam_runtime.sift_frames(instance, &entries, native, host->memory);
	VEC_EACH(entry, &entries) {
		struct runtime_code code = { 0 };

		if (entry->type != ENTRY_HEAP ||
		    !beam_runtime.describe(instance, entry, cursor_over(NULL, 0), host->memory, &code))
			continue;
		assert(code.name[0]);
		buffer_printf(names, "%s %s %u;", code.name, code.file ?: "-", entry->position);
		free_names(&code, &(runtime_call_list){ 0 });
	}
	VEC_FREE(&entries);
}

/* A normal scheduler in a call of C from `inner`, and then a dirty one in a NIF. */
static void walk(struct image *image, struct buffer *names)
{
	static const struct native_frame normal[] = { { .elf_addr = 1 }, { .is_loop = true } };
	static const struct native_frame dirty[] = { { 0 },
						     { .elf_addr = 2 },
						     { .elf_addr = 3, .is_loop = true } };
	AUTO_FREE runtime_host *host = NEW(runtime_host);
	struct target_memory memory = { .host = &image->host };
	struct stack_memory stack = { .live = &memory };
	struct runtime_file file = { .facts = &image->file };
	struct runtime_instance instance = { .file = &file };

	beam_runtime.attach(&instance);
	beam_runtime.prepare(&instance, &memory, NULL);
	host->memory = &memory;
	host->stack = &stack;
	host->runtime.description = instance.description;
	host->state = (struct unwind_state){ .pc = image->inner + 13, .known = UINT32_MAX };
	host->state.registers[REGISTER_SP] = image->c_stack;
	host->state.registers[REGISTER_FP] = image->stack;
	host->state.registers[BEAM_SCHEDULER_REGISTER] = image->c_stack + 64;
	host->state.registers[BEAM_PROCESS_REGISTER] = image->process;
	assert(beam_find_rule(host) || host->runtime.rule.kind == UNWIND_CFA);
	name_frames(&instance, host, (struct native_stack){ normal, .count = ARRAY_LEN(normal) }, names);

	host->runtime.thread_pointer = BASE;
	put_bytes(image, image->stack, WORDS_OF(0x3b));
	target_memory_expire(&memory, image->stack, 8);
	name_frames(&instance, host, (struct native_stack){ dirty, .count = ARRAY_LEN(dirty) }, names);
	beam_runtime.detach(&instance);
	buffer_free(&host->attachments);
	target_memory_free(&memory);
}

/* A small file is not looked at, so this pads it. */
static void read_file(const uint8_t *bytes, size_t size)
{
	if (size < SELFMAG || memcmp(bytes, ELFMAG, SELFMAG) != 0)
		return;

	AUTO_FREE uint8_t *padded = memcpy(xcalloc(size + PADDING_BYTES, 1), bytes, size);
	struct object *object = NULL;
	struct runtime_file file = { 0 };

	error_free(object_open_image(padded, size + PADDING_BYTES, &object));
	if (!object)
		return;
	if (beam_recognise(object, "beam.smp", &file))
		assert(!file.loop_size == !!*((struct beam_file *)file.facts)->problem);
	free(file.facts);
	object_free(object);
}

static void read_code_and_name(const uint8_t *bytes, size_t size)
{
	AUTO_FREE uint8_t *copy = xmemdup(size ? bytes : (const uint8_t *)"", MAX(size, 1));
	AUTO_FREE char *name = xstrndup((const char *)copy, size);
	beam_frame_size_list sizes = { 0 };

	beam_frame_sizes_find(&(struct beam_image){ 0, copy, size }, 0, size, &sizes);
	for (size_t i = 1; i < sizes.len; i++)
		assert(sizes.items[i - 1].offset <= sizes.items[i].offset);
	VEC_FREE(&sizes);
	free(beam_function_name("Elixir.M", name, 1));
	free(beam_function_name(name, name, 1));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct image image = { .host = { .clock_ns = stopped_clock, .read_memory = read_image } };
	CLEANUP(buffer_free) struct buffer names = { 0 };

	read_file(bytes, size);
	read_code_and_name(bytes, size);
	build(&image);
	damage(image.bytes, IMAGE_BYTES, image.starts, image.count, bytes, size);
	walk(&image, &names);
	assert(size >= 4 || BEAM_IS_ARM64 ||
	       !strcmp(buffer_text(&names), "m:inner/1 f 7;m:outer/1 f 9;m:outer/1 - 0;m:outer/1 f 9;"));
	return 0;
}
