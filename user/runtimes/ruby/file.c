#include "runtimes/ruby/file.h"

#include <stdio.h>

#include "object/exports.h"
#include "runtimes/ruby/versions.h"
#include "unwind/infer/instruction.h"
#include "unwind/unwinder.h"

#define MAX_CALLER_BYTES 1024

/* X(field, symbol) */
#define LANDMARKS(X)                                             \
	X(version, "ruby_version")                               \
	X(patch_level, "ruby_patchlevel")                        \
	X(current_context, "ruby_current_execution_context_ptr") \
	X(current_vm, "ruby_current_vm_ptr")                     \
	X(known_class, "rb_cUnboundMethod")                      \
	X(current_thread, "rb_thread_current")                   \
	X(during_gc, "rb_during_gc")                             \
	X(has_lock, "ruby_thread_has_gvl_p")                     \
	X(loop, "rb_vm_exec")                                    \
	X(loop_caller, "rb_iseq_eval")

#define LANDMARK_FIELD(field, symbol) struct elf_symbol field;

struct landmarks {
	LANDMARKS(LANDMARK_FIELD)
};

static void note_landmark(void *context, const struct elf_symbol *symbol)
{
	struct landmarks *landmarks = context;

#define NOTE_LANDMARK(field, wanted)       \
	if (!strcmp(symbol->name, wanted)) \
		landmarks->field = *symbol;
	LANDMARKS(NOTE_LANDMARK)
#undef NOTE_LANDMARK
}

/* The function that `caller` ends with: it jumps there, or calls it last. 0 if there is none. */
static uint64_t last_callee(struct object *object, const struct elf_symbol *caller)
{
	const struct machine *machine = machine_find(object_facts(object)->machine);
	uint8_t code[MAX_CALLER_BYTES];
	size_t size = object_read(object, caller->elf_addr, code, MIN(caller->size, sizeof(code)));
	struct instruction instruction;
	uint64_t callee = 0;

	for (size_t at = 0;
	     machine && at < size && instruction_decode(machine, code + at, size - at, &instruction);
	     at += instruction.size) {
		uint64_t target = instruction.has_target ? caller->elf_addr + at + instruction.target : 0;

		if (instruction.flow == FLOW_RETURN)
			return callee;
		if (instruction.flow == FLOW_JUMP && target - caller->elf_addr >= caller->size)
			return target;
		if (instruction.flow == FLOW_CALL)
			callee = target;
	}
	return 0;
}

/* By its unwind information. 0 unless a function starts there. */
static uint64_t function_size(struct object *object, uint64_t elf_addr)
{
	struct unwinder *unwinder = unwinder_new(object);
	uint64_t start, size = 0;

	if (unwinder_function_start(unwinder, elf_addr, &start) && start == elf_addr)
		size = unwinder_function_size(unwinder, start);
	unwinder_free(unwinder);
	return size;
}

/* From 3.3, vm_exec is not exported. */
static void find_loop(struct object *object, const struct landmarks *landmarks, struct runtime_file *found)
{
	found->loop_elf_addr = landmarks->loop.elf_addr ?: last_callee(object, &landmarks->loop_caller);
	if (found->loop_elf_addr)
		found->loop_size = landmarks->loop.size ?: function_size(object, found->loop_elf_addr);
}

/* The table starts as the count of the built-in symbols, and null pointers. */
static void guess_symbol_tables(struct object *object, struct ruby_file *file)
{
	enum {
		FEWEST_SYMBOLS = 171,
		MOST_SYMBOLS = 511
	};
	struct object_section data;
	uint64_t words[3];

	if (!object_section(object, ".data", &data))
		return;
	for (size_t at = -data.elf_addr % 8; at + sizeof(words) <= data.size; at += 8) {
		memcpy(words, data.bytes + at, sizeof(words));
		if (words[0] >= FEWEST_SYMBOLS && words[0] <= MOST_SYMBOLS && !words[1] && !words[2] &&
		    file->symbol_table_count < MAX_SYMBOL_TABLE_GUESSES)
			file->symbol_tables[file->symbol_table_count++] = data.elf_addr + at;
	}
}

/* The collector's functions have no symbols in a stripped file, so its flag has to show when it runs. */
static void find_collector(struct object *object, const struct landmarks *landmarks, struct ruby_file *file)
{
	struct accessor during_gc, has_lock;

	if (!accessor_decode(object, &landmarks->during_gc, &during_gc) || during_gc.has_call ||
	    during_gc.shift != RUBY_DURING_GC_BIT ||
	    !accessor_decode(object, &landmarks->has_lock, &has_lock))
		return;
	file->during_gc = during_gc;
	file->thread_blocking = has_lock.offsets[has_lock.count - 1];
}

static bool find_variables(struct object *object, const struct landmarks *landmarks, struct ruby_file *file)
{
	file->current_vm = landmarks->current_vm.elf_addr;
	file->known_class = landmarks->known_class.elf_addr;
	guess_symbol_tables(object, file);
	find_collector(object, landmarks, file);
	if (!file->known_class || !file->symbol_table_count)
		return false;
	if (!file->layout.thread_id)
		return tls_find(object, landmarks->current_thread.elf_addr, &file->own_context);
	file->current_context = landmarks->current_context.elf_addr;
	return file->current_context;
}

static void mark_coroutine_starts(struct object *object, struct ruby_file *file, struct runtime_file *found)
{
	struct embedded_function *starts = file->coroutine_starts;
	size_t count = ruby_find_coroutine_starts(object, starts);

	for (size_t i = 0; i < count; i++)
		starts[i].size = function_size(object, starts[i].elf_addr);
	found->embedded = (struct embedded_code){ starts, count, embedded_add_root_row };
}

/* Debian's `ruby` only calls the library. Without a name for its main, every stack would ask for a debug
 * file.
 */
static bool recognise_launcher(struct object *object, struct runtime_file *found)
{
	static const char callee[] = "ruby_run_node";
	struct elf_symbol entry = { .elf_addr = object_facts(object)->entry_elf_addr };
	struct object_section strings;
	struct accessor last_used; /* the entry code passes main to the C library */

	if (!object_section(object, ".dynstr", &strings) ||
	    !memmem(strings.bytes, strings.size, callee, sizeof(callee)))
		return false;
	entry.size = function_size(object, entry.elf_addr);
	accessor_decode(object, &entry, &last_used);

	struct elf_symbol function = { .elf_addr = last_used.elf_addr };

	if (last_used.count)
		object_read(object, last_used.elf_addr + last_used.offsets[0], &function.elf_addr,
			    sizeof(function.elf_addr));
	function.size = function_size(object, function.elf_addr);
	if (!last_used.has_call || !last_callee(object, &function))
		return false;
	found->facts = xmemdup(&(struct embedded_function){ function.elf_addr, function.size, "main" },
			       sizeof(struct embedded_function));
	found->embedded = (struct embedded_code){ .items = found->facts, .len = 1 };
	found->is_extension = true;
	return true;
}

bool ruby_recognise(struct object *object, const char *file_name, struct runtime_file *found)
{
	struct landmarks landmarks = { 0 };
	struct ruby_file file = { 0 };
	int32_t patch_level = 0;
	char *after_major;

	if (!exports_find(object, "rb_thread_current", &landmarks.current_thread) &&
	    !strstr(file_name, "ruby"))
		return false;
	elf_symbols_each(object, note_landmark, &landmarks);
	if (!landmarks.version.elf_addr || !landmarks.current_thread.elf_addr)
		return recognise_launcher(object, found);
	object_read(object, landmarks.version.elf_addr, file.version, sizeof(file.version) - 1);
	file.version[strspn(file.version, "0123456789.")] = '\0';
	object_read(object, landmarks.patch_level.elf_addr, &patch_level, sizeof(patch_level));
	find_loop(object, &landmarks, found);

	unsigned long major = strtoul(file.version, &after_major, 10);
	const struct ruby_layout *layout =
		ruby_version_layout(major, *after_major ? strtoul(after_major + 1, NULL, 10) : 0);
	/* The layouts of a version change until its release. */
	bool is_preview = patch_level < 0;

	if (layout && !is_preview) {
		file.layout = *layout;
		if (found->loop_size && find_variables(object, &landmarks, &file)) {
			static const uint64_t calling_operations[4] = { 1 << RUBY_C_METHOD };

			found->facts = xmemdup(&file, sizeof(file));
			found->calling_operations = calling_operations;
			mark_coroutine_starts(object, found->facts, found);
			return true;
		}
	} else {
		found->fix = "Ruby 2.7, 3.1 to 3.4 and 4.0 are supported";
	}
	snprintf(found->problem_text, sizeof(found->problem_text),
		 "is %sRuby %s%s ebprof cannot read, so only its native frames show",
		 is_preview   ? "a preview of "
		 : found->fix ? ""
			      : "a build of ",
		 file.version, found->fix ? ", which" : " that");
	found->problem = found->problem_text;
	return true;
}
