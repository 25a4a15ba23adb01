#include "runtimes/luajit/file.h"

#include <string.h>

#include "object/exports.h"
#include "runtimes/lua/routines.h"
#include "runtimes/luajit/traces.h"
#include "runtimes/table.h"

#define MIN_INTERPRETER_BYTES 8192
#define MAX_INTERPRETER_BYTES 65536

/* push %rbx; push %r15; push %r14; sub $0x28,%rsp */
#define SAVE_REGISTERS "\x53\x41\x57\x41\x56\x48\x83\xec\x28"
/* add $0x28,%rsp; pop %r14; pop %r15; pop %rbx; pop %rbp */
#define RESTORE_REGISTERS "\x48\x83\xc4\x28\x41\x5e\x41\x5f\x5b\x5d"
/* sub $0x10,%rsp; mov %r12,0x10(%rsp); mov %r13,0x8(%rsp); jmp *%rax */
#define ENTER_TRACE "\x48\x83\xec\x10\x4c\x89\x64\x24\x10\x4c\x89\x6c\x24\x08\xff\xe0"
/* lea 0x1(%rsp),%r15; mov 0x10(%rbp),%r14; add $DISPATCH,%r14 */
#define RESUME "\x4c\x8d\x7c\x24\x01\x4c\x8b\x75\x10\x49\x81\xc6"
#define STORE_THREAD "\x49\x89\xae"   /* mov %rbp,OFFSET(%r14) */
#define STORE_ACTIVITY "\x41\xc7\x86" /* movl $NUMBER,OFFSET(%r14) */
/* After mov OFFSET(%r14),%rcx: mov (%rcx,%rax,8),%rax; mov 0x58(%rax),%rax */
#define LOAD_TRACE_CODE "\x48\x8b\x04\xc1\x48\x8b\x40\x58"
#define BEGIN_EXIT "\x41\x55\x41\x54\x41\x53\x41\x52" /* push %r13; push %r12; push %r11; push %r10 */
#define END_EXIT "\x4c\x8b\x21\x48\x89\xcc"           /* mov (%rcx),%r12; mov %rcx,%rsp */
#define RETHROW "\xf7\xde\xe8"                        /* neg %esi; call, with which the loop ends */
#define CALL_BYTES 5
/* One subroutine keeps its return address in the frame: pop %rbp; mov %rbp,(%rsp), and the reverse. */
#define TAKE_RETURN_ADDRESS "\x5d\x48\x89\x2c\x24"
#define GIVE_RETURN_ADDRESS "\x48\x8b\x2c\x24\x55\xc3"

#define LENGTH(text) (sizeof(text) - 1)
#define FIND(code, from, text) find(code, from, text, LENGTH(text))
#define IS_AT(code, at, text) \
	((at) + LENGTH(text) <= (code).size && !memcmp((code).bytes + (at), text, LENGTH(text)))

struct code {
	const uint8_t *bytes;
	size_t size;
};

/* `code.size` if it is not there. */
static size_t find(struct code code, size_t from, const char *text, size_t length)
{
	const uint8_t *found =
		from < code.size ? memmem(code.bytes + from, code.size - from, text, length) : NULL;

	return found ? (size_t)(found - code.bytes) : code.size;
}

static int64_t number_at(struct code code, size_t at)
{
	int32_t number = 0;

	if (at < code.size && code.size - at >= sizeof(number))
		memcpy(&number, code.bytes + at, sizeof(number));
	return number;
}

static struct lua_range range_of(uint64_t elf_addr, size_t start, size_t end)
{
	return (struct lua_range){ elf_addr + start, end - start };
}

static bool read_facts(struct code code, uint64_t elf_addr, struct luajit_facts *facts)
{
	size_t resume = FIND(code, 0, RESUME);
	size_t thread = FIND(code, resume, STORE_THREAD) + LENGTH(STORE_THREAD);
	size_t load = FIND(code, sizeof(int32_t), LOAD_TRACE_CODE);
	size_t exit = FIND(code, resume, BEGIN_EXIT);
	size_t exit_end = FIND(code, exit, END_EXIT) + LENGTH(END_EXIT);
	size_t helpers = FIND(code, exit_end, RETHROW) + LENGTH(RETHROW) - 1 + CALL_BYTES;
	size_t callback = FIND(code, helpers, SAVE_REGISTERS);
	/* Two more entries follow that for resuming, and then the one for C functions. */
	size_t entry_end = resume;

	for (int i = 0; i < 3; i++)
		entry_end = FIND(code, entry_end + 1, SAVE_REGISTERS);
	if (helpers >= code.size || load == code.size || entry_end > exit ||
	    FIND(code, 0, ENTER_TRACE) == code.size || FIND(code, 0, RESTORE_REGISTERS) == code.size ||
	    !IS_AT(code, thread + sizeof(int32_t), STORE_ACTIVITY))
		return false;

	int64_t dispatch = number_at(code, resume + LENGTH(RESUME));

	*facts = (struct luajit_facts){
		.loop = range_of(elf_addr, 0, helpers),
		.helpers = range_of(elf_addr, helpers, callback),
		.callback = range_of(elf_addr, callback, code.size),
		.entry = range_of(elf_addr, resume, entry_end),
		.exit = range_of(elf_addr, exit, exit_end),
		.dispatch = dispatch,
		.activity = dispatch + number_at(code, thread + sizeof(int32_t) + LENGTH(STORE_ACTIVITY)),
		.current_thread = dispatch + number_at(code, thread),
		.traces = dispatch + number_at(code, load - sizeof(int32_t)),
	};
	return true;
}

/* With `size` bytes on the stack, of which the first are the return address and the saved registers. */
static void add_row(struct unwind_rows *rows, uint64_t elf_addr, int32_t size)
{
	struct unwind_rule rule;

	luajit_set_rule(&rule, size);
	if (rule.fp_offset < -size) {
		rule.fp_place = PLACE_SAME;
		rule.fp_offset = 0;
	}
	for (size_t i = 0; i < ARRAY_LEN(rule.saved); i++)
		if (rule.saved[i] * 8 < -size)
			rule.saved[i] = SAVED_SAME;
	rows_add(rows, elf_addr, &rule);
}

/* Instructions that move the stack pointer, with the stack's size at each offset in them. */
static const struct sequence {
	const char *text;
	uint8_t length;
	struct {
		uint8_t offset;
		uint8_t size; /* 0 ends them */
	} steps[8];
} sequences[] = {
#define SEQUENCE(text, ...)         \
	{                           \
		text, LENGTH(text), \
		{                   \
			__VA_ARGS__ \
		}                   \
	}
	SEQUENCE("\x55" SAVE_REGISTERS, { 0, 8 }, { 1, 16 }, { 2, 24 }, { 4, 32 }, { 6, 40 }, { 10, 80 }),
	/* A callback's trampoline has pushed %rbp. */
	SEQUENCE(SAVE_REGISTERS, { 0, 16 }, { 1, 24 }, { 3, 32 }, { 5, 40 }, { 9, 80 }),
	SEQUENCE(RESTORE_REGISTERS "\xc3", { 4, 40 }, { 6, 32 }, { 8, 24 }, { 9, 16 }, { 10, 8 }, { 11, 80 }),
	SEQUENCE(RESTORE_REGISTERS "\xe9", { 4, 40 }, { 6, 32 }, { 8, 24 }, { 9, 16 }, { 10, 8 }, { 11, 80 }),
	SEQUENCE(ENTER_TRACE, { 4, 96 }, { 16, 80 }),
	SEQUENCE(TAKE_RETURN_ADDRESS, { 0, 8 }, { 1, 80 }),
	SEQUENCE(GIVE_RETURN_ADDRESS, { 5, 8 }, { 6, 80 }),
};

/* Returns how many bytes it has covered. */
static size_t add_sequence(struct code code, size_t at, uint64_t elf_addr, struct unwind_rows *rows)
{
	for (const struct sequence *sequence = sequences; sequence < sequences + ARRAY_LEN(sequences);
	     sequence++) {
		if (code.size - at <= sequence->length ||
		    memcmp(code.bytes + at, sequence->text, sequence->length) != 0)
			continue;
		for (size_t i = 0; sequence->steps[i].size; i++)
			add_row(rows, elf_addr + sequence->steps[i].offset, sequence->steps[i].size);
		return sequence->length;
	}
	return 1;
}

/* The file has one rule for all of the interpreter, which is wrong wherever the stack pointer moves. */
static void add_rows(const struct machine *machine __attribute__((unused)),
		     const struct embedded_function *function, const uint8_t *bytes, struct unwind_rows *rows)
{
	struct code code = { bytes, function->size };
	struct luajit_facts facts;

	if (!read_facts(code, function->elf_addr, &facts))
		return;
	add_row(rows, function->elf_addr, LUAJIT_C_FRAME_SIZE);
	for (size_t at = 0; at < code.size;) {
		uint64_t elf_addr = function->elf_addr + at;

		if (elf_addr == facts.exit.start) {
			rows_add(rows, elf_addr,
				 &(struct unwind_rule){ .kind = UNWIND_UNSUPPORTED,
							.runtime = RUNTIME_luajit + 1 });
			add_row(rows, elf_addr + facts.exit.size, LUAJIT_C_FRAME_SIZE);
			at += facts.exit.size;
		} else if (elf_addr == facts.helpers.start && facts.helpers.size) {
			add_row(rows, elf_addr, sizeof(uint64_t));
			at += facts.helpers.size;
		} else {
			at += add_sequence(code, at, elf_addr, rows);
		}
	}
}

/* lua_call() calls into the middle of it. */
static struct lua_range find_interpreter(struct object *object)
{
	struct lua_reader reader = { object, unwinder_new(object),
				     machine_find(object_facts(object)->machine) };
	struct lua_routine call = lua_routine_named(&reader, "lua_call", NULL);
	struct lua_range found = { 0 };

	for (size_t i = 0; i < call.callee_count && !found.size; i++) {
		uint64_t start;

		if (!unwinder_function_start(reader.unwinder, call.callees[i], &start) ||
		    start == call.callees[i])
			continue;

		uint64_t size = unwinder_function_size(reader.unwinder, start);

		if (size >= MIN_INTERPRETER_BYTES && size <= MAX_INTERPRETER_BYTES)
			found = (struct lua_range){ start, size };
	}
	unwinder_free(reader.unwinder);
	return found;
}

bool luajit_recognise(struct object *object, const char *file_name __attribute__((unused)),
		      struct runtime_file *found)
{
	static const uint64_t calling_operations[4] = { 1 << LUA_IN_NATIVE_FUNCTION };
	const struct machine *machine = machine_find(object_facts(object)->machine);

	if (!machine || !exports_lookup(object, "luaJIT_setmode").size)
		return false;

	struct lua_range interpreter = find_interpreter(object);
	AUTO_FREE uint8_t *bytes = xmalloc(interpreter.size + 1);
	struct code code = { bytes, object_read(object, interpreter.start, bytes, interpreter.size) };
	struct luajit_file file = { .interpreter = { interpreter.start, code.size, "lj_vm" } };

	found->loop_elf_addr = interpreter.start;
	found->loop_size = interpreter.size;
	if (machine->is_arm64 || !read_facts(code, interpreter.start, &file.facts)) {
		found->problem =
			machine->is_arm64
				? "has LuaJIT, which ebprof cannot read on arm64, so only its native frames show"
				: "has a build of LuaJIT that ebprof cannot read, so only its native frames show";
		found->fix =
			"LuaJIT 2.1 from 2022 on is supported, on x86-64 and with 64-bit references (GC64)";
		return true;
	}

	struct luajit_file *kept = xmemdup(&file, sizeof(file));

	found->facts = kept;
	found->loop_size = file.facts.loop.size;
	found->cold_elf_addr = file.facts.callback.start;
	found->cold_size = file.facts.callback.size;
	found->embedded = (struct embedded_code){ &kept->interpreter, 1, add_rows };
	found->calling_operations = calling_operations;
	return true;
}
