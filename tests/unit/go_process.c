#include "tests/unit/go_process.h"

#include <assert.h>
#include <elf.h>

#include "runtimes/go/layout.h"

#define WORD sizeof(uint64_t)
#define PAGE_BYTES 4096
#define STACK_BYTES 256

struct named_field {
	const char *name;
	uint64_t type;
	uint64_t word;
};

static void *at(struct go_program *program, uint64_t address)
{
	return program->bytes + (address - GO_BASE);
}

/* `bytes` may be NULL. */
static uint64_t add(struct go_program *program, const void *bytes, size_t size)
{
	uint64_t address = GO_BASE + program->used;

	assert(program->part_count < GO_MAX_PARTS && program->used + size <= GO_IMAGE_BYTES);
	program->starts[program->part_count++] = program->used;
	program->used += (size + WORD - 1) / WORD * WORD;
	if (bytes)
		memcpy(at(program, address), bytes, size);
	return address;
}

#define ADD_WORDS(program, ...) add(program, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))

static void begin_page(struct go_program *program)
{
	program->used = (program->used / PAGE_BYTES + 1) * PAGE_BYTES;
}

static uint64_t start_of(const struct go_program *program, enum go_function_number function)
{
	return program->text + (uint64_t)function * GO_FUNCTION_BYTES;
}

uint64_t go_program_call_in(const struct go_program *program, enum go_function_number function)
{
	return start_of(program, function) + 8;
}

static Elf64_Shdr section(const struct go_program *program, uint32_t name, uint32_t type, uint64_t address)
{
	return (Elf64_Shdr){ name,
			     type,
			     SHF_ALLOC,
			     address,
			     address - GO_BASE,
			     .sh_size = GO_BASE + program->used - address };
}

static Elf64_Shdr add_function_table(struct go_program *program)
{
	static const char names[] =
		"\0runtime.goexit\0runtime.chanrecv\0main.left\0main.right\0main.start\0runtime.malg\0"
		"runtime.allgadd\0runtime.morestack\0runtime/pprof.runtime_setProfLabel";
	static const uint8_t steps[] = { 0, 2 * (GO_FRAME_BYTES + 1), GO_FUNCTION_BYTES, 0 };
	struct {
		uint32_t index[GO_FUNCTION_COUNT + 1][2];
		uint32_t records[GO_FUNCTION_COUNT][11];
	} functions = { 0 };

	for (uint32_t i = 0, name = 1; i <= GO_FUNCTION_COUNT; i++) {
		functions.index[i][0] = i * GO_FUNCTION_BYTES;
		if (i == GO_FUNCTION_COUNT)
			break;
		functions.index[i][1] = sizeof(functions.index) + i * sizeof(functions.records[0]);
		functions.records[i][1] = name;
		functions.records[i][4] = 1;
		name += strlen(names + name) + 1;
	}

	uint64_t table = add(program, NULL, 9 * WORD);
	uint64_t names_at = add(program, names, sizeof(names)) - table;
	uint64_t steps_at = add(program, steps, sizeof(steps)) - table;
	uint64_t header[] = {
		0x08010000fffffff1, GO_FUNCTION_COUNT, 0,
		program->text,      names_at,          steps_at,
		steps_at,           steps_at,          add(program, &functions, sizeof(functions)) - table
	};

	memcpy(at(program, table), header, sizeof(header));
	return section(program, 1, SHT_PROGBITS, table);
}

static void add_file(struct go_program *program, const char *version)
{
	static const char names[] = "\0.gopclntab\0.go.buildinfo";
	struct {
		Elf64_Ehdr file;
		Elf64_Phdr segment;
		Elf64_Shdr sections[4];
	} headers = {
		{ { ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		  ET_EXEC,
		  GO_IS_ARM64 ? EM_AARCH64 : EM_X86_64,
		  EV_CURRENT,
		  .e_phoff = sizeof(Elf64_Ehdr),
		  .e_shoff = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr),
		  .e_ehsize = sizeof(Elf64_Ehdr),
		  .e_phentsize = sizeof(Elf64_Phdr),
		  .e_phnum = 1,
		  .e_shentsize = sizeof(Elf64_Shdr),
		  .e_shnum = 4,
		  .e_shstrndx = 3 },
		.segment = { PT_LOAD, PF_R | PF_X, 0, GO_BASE, GO_BASE, GO_IMAGE_BYTES, GO_IMAGE_BYTES,
			     PAGE_BYTES },
	};
	uint64_t build_info;

	add(program, NULL, sizeof(headers));
	program->text = add(program, NULL, (size_t)GO_FUNCTION_COUNT * GO_FUNCTION_BYTES);
	headers.sections[1] = add_function_table(program);
	build_info = add(program, NULL, 32);
	add(program, version, strlen(version) + 1);
	headers.sections[2] = section(program, sizeof("\0.gopclntab"), SHT_PROGBITS, build_info);
	headers.sections[3] = section(program, 0, SHT_STRTAB, add(program, names, sizeof(names)));
	memcpy(program->bytes, &headers, sizeof(headers));
}

static uint64_t add_struct_type(struct go_program *program, const struct named_field *fields, size_t count)
{
	uint64_t records[G_WORDS][3];

	for (size_t i = 0; i < count; i++) {
		char name[24] = { 0, (char)strlen(fields[i].name) };

		memcpy(name + 2, fields[i].name, strlen(fields[i].name) + 1);
		records[i][0] = add(program, name, sizeof(name));
		records[i][1] = fields[i].type;
		records[i][2] = fields[i].word * WORD;
	}

	uint64_t list = add(program, records, count * sizeof(records[0]));

	return ADD_WORDS(program, G_WORDS * WORD, 0, 25ULL << 56, 0, 0, 0, 0, list, count, count);
}

static uint64_t add_goroutine_type(struct go_program *program)
{
	const struct named_field stack[] = { { "lo", 0, 0 }, { "hi", 0, 1 } };
	const struct named_field saved[] = { { "sp", 0, 0 }, { "pc", 0, 1 }, { "g", 0, 2 }, { "lr", 0, 3 } };
	const struct named_field machine[] = { { "curg", 0, 1 } };
	uint64_t machine_type = add_struct_type(program, machine, 1);
	const struct named_field goroutine[] = {
		{ "stack", add_struct_type(program, stack, 2), G_LOW },
		{ "m", ADD_WORDS(program, 0, 0, 0, 0, 0, 0, machine_type), G_MACHINE },
		{ "sched", add_struct_type(program, saved, 4), G_SP },
		{ "syscallsp", 0, G_SYSTEM_CALL_SP },
		{ "syscallpc", 0, G_SYSTEM_CALL_PC },
		{ "stktopsp", 0, G_TOP_SP },
		{ "atomicstatus", 0, G_STATUS },
		{ "gopc", 0, G_CREATOR },
		{ "startpc", 0, G_START },
		{ "labels", 0, G_LABELS },
	};

	return add_struct_type(program, goroutine, ARRAY_LEN(goroutine));
}

/* Makes the function begin by taking this address, which is not below it. */
static void refer(struct go_program *program, enum go_function_number function, uint64_t address)
{
	uint64_t start = start_of(program, function);
	uint32_t pages = address / PAGE_BYTES - start / PAGE_BYTES;
	const uint64_t code[] = { 0x058d48 | (address - start - 7) << 24, /* lea */
				  0x9100000090000000 | (pages & 3) << 29 | pages >> 2 << 5 |
					  address % PAGE_BYTES << 42 }; /* adrp, add */

	memcpy(at(program, start), &code[GO_IS_ARM64], WORD);
}

/* a=1 and b=2. In the map, one is in an old bucket, beside the cell that the other has left. */
static uint64_t add_labels(struct go_program *program, bool are_map)
{
	uint64_t text = add(program, "a1b2", 4);
	uint64_t old[GO_BUCKET_BYTES / WORD] = { 0x0902, text + 2, 1, text, 1, [17] = text, 1, text + 1, 1 };
	uint64_t overflow[GO_BUCKET_BYTES / WORD] = { 0x07, text + 2, 1, [17] = text + 3, 1 };
	uint64_t buckets[2][GO_BUCKET_BYTES / WORD] = { [1][33] = add(program, overflow, sizeof(overflow)) };
	uint64_t arrays[] = { add(program, buckets, sizeof(buckets)), add(program, old, sizeof(old)) };
	uint64_t set = are_map ? ADD_WORDS(program, 2, 1 << 8, arrays[0], arrays[1])
			       : ADD_WORDS(program, text + 2, 1, text + 3, 1, text, 1, text + 1, 1);

	return ADD_WORDS(program, set, 2, 2);
}

static void add_goroutine(struct go_program *program, uint64_t labels)
{
	size_t frame_words = GO_FRAME_BYTES / WORD + !GO_IS_ARM64,
	       return_word = GO_IS_ARM64 ? 0 : frame_words - 1;

	begin_page(program);

	uint64_t low = add(program, NULL, STACK_BYTES);
	uint64_t *stack = at(program, low);

	program->caller = &stack[return_word];
	*program->caller = go_program_call_in(program, GO_LEFT) + 1;
	stack[frame_words + return_word] = start_of(program, GO_EXIT) + 1;
	begin_page(program);

	uint64_t address = add(program, NULL, G_WORDS * WORD);
	const uint64_t words[G_WORDS] = {
		[G_LOW] = low,
		[G_HIGH] = low + STACK_BYTES,
		[G_MACHINE] = ADD_WORDS(program, 0, address),
		[G_SP] = low,
		[G_PC] = go_program_call_in(program, GO_RECEIVE) + 1,
		[G_SELF] = address,
		[G_TOP_SP] = low + 2 * frame_words * WORD,
		[G_STATUS] = 4,
		[G_CREATOR] = go_program_call_in(program, GO_START) + 1,
		[G_START] = start_of(program, GO_LEFT),
		[G_LABELS] = labels,
	};
	uint64_t items = ADD_WORDS(program, address);

	program->goroutine = memcpy(at(program, address), words, sizeof(words));
	program->thread_pointer = items + WORD;
	refer(program, GO_ALLGADD, ADD_WORDS(program, items, 1, 1));
}

static size_t read_program(const struct host *host, uint32_t tid __attribute__((unused)),
			   uint64_t runtime_addr, void *bytes, size_t size)
{
	struct go_program *program = (struct go_program *)host;

	if (runtime_addr - GO_BASE > GO_IMAGE_BYTES - size)
		return 0;
	if (program->meddle)
		program->meddle(program, runtime_addr);
	memcpy(bytes, at(program, runtime_addr), size);
	return size;
}

static uint64_t no_time(const struct host *host __attribute__((unused)),
			clockid_t clock __attribute__((unused)))
{
	return 0;
}

void go_program_build(struct go_program *program, const char *version)
{
	static const uint8_t load_goroutine[] = { 0x64, 0x48, 0x8b, 0x1c, 0x25, 0xf8, 0xff, 0xff, 0xff };

	memset(program, 0, sizeof(*program));
	program->host = (struct host){ .clock_ns = no_time, .read_memory = read_program };
	add_file(program, version);
	refer(program, GO_MALG, add_goroutine_type(program));
	memcpy(at(program, start_of(program, GO_MORESTACK)), load_goroutine, sizeof(load_goroutine));
	add_goroutine(program, add_labels(program, strcmp(version, "go1.24") < 0));
}

bool go_program_attach(struct go_program *program)
{
	error_free(object_open_image(program->bytes, GO_IMAGE_BYTES, &program->object));
	if (!program->object || !go_runtime.recognise(program->object, "", &program->file))
		return false;
	program->file.runtime = &go_runtime;
	program->instance.file = &program->file;
	program->memory.host = &program->host;
	go_runtime.attach(&program->instance);
	if (!program->instance.is_ready)
		go_runtime.prepare(&program->instance, &program->memory, NULL);
	program->walk = NEW(runtime_host);
	program->walk->memory = &program->memory;
	program->walk->runtime.description = program->instance.description;
	program->walk->runtime.thread_pointer = program->thread_pointer;
	go_runtime.tasks->open(&program->instance);
	return true;
}

void go_program_detach(struct go_program *program)
{
	if (program->walk) {
		go_runtime.detach(&program->instance);
		buffer_free(&program->walk->attachments);
	}
	free(program->walk);
	free(program->file.facts);
	target_memory_free(&program->memory);
	object_free(program->object);
}
