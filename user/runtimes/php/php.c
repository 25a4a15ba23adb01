/* PHP: its place in a process, and which of its functions only dispatch. */

#include <string.h>

#include "runtimes/php/code.h"
#include "runtimes/php/file.h"

#include "profile/classify/wildcards.h"
#include "runtimes/php/walk.h"

static void attach(struct runtime_instance *instance)
{
	struct runtime_description *description = &instance->description;
	struct php_facts facts = ((const struct php_file *)instance->file->facts)->facts;

	facts.globals_addr += instance->bias;
	facts.globals_slot_addr += facts.globals_slot_addr ? instance->bias : 0;
	facts.frameless_functions_addr += instance->bias;
	facts.frameless_handlers_addr += instance->bias;
	memcpy(description->facts, &facts, sizeof(facts));
	description->watched_offset =
		instance->file->loop_elf_addr + instance->bias - description->code_start;
	description->watched_size = instance->file->loop_size;
	/* PHP compiles regular expressions too, and that code keeps no frame pointer either. */
	instance->generated_end = UINT64_MAX;
	instance->is_ready = !facts.is_thread_safe;
}

static void prepare(struct runtime_instance *instance, struct target_memory *memory,
		    const char *command_line __attribute__((unused)))
{
	const struct php_file *file = instance->file->facts;
	struct tls_variable found;

	instance->is_ready = tls_resolve(&file->thread_block, instance->bias, memory, &found);
	if (instance->is_ready)
		((struct php_facts *)instance->description.facts)->thread_block = found;
}

static bool note_shared_code(struct runtime_instance *instance, uint64_t start, uint64_t end)
{
	struct php_facts *facts = (struct php_facts *)instance->description.facts;

	if (end - start <= facts->jit_end - facts->jit_start)
		return false;
	facts->jit_start = start;
	facts->jit_end = end;
	return true;
}

static bool describe(const struct runtime_instance *instance __attribute__((unused)),
		     const struct runtime_entry *entry, struct cursor sent,
		     struct target_memory *memory __attribute__((unused)), struct runtime_code *code)
{
	if (entry->code_kind == PHP_HEAP_FUNCTION)
		return php_parse_code(sent.at, cursor_left(&sent), code);
	if (entry->code_kind == PHP_REGEXP_CODE)
		*code = (struct runtime_code){ .generated = GENERATED_REGEXP };
	else
		*code = (struct runtime_code){ .name = xstrdup("[opcache JIT]"),
					       .is_compiled = true,
					       .is_dispatch = true };
	return true;
}

static uint32_t line_at(const struct runtime_code *code __attribute__((unused)), uint32_t position)
{
	return position;
}

static enum native_role role_of(const char *name)
{
	wildcards services = ANY_OF("zend_gc_collect_cycles*", "compile_file", "compile_string");
	/* A stripped file has no name for an internal function, but PHP's own frame has one. */
	wildcards dispatch = ANY_OF(
		"[[]*", "zi[fm]_*", "zflf_*", "execute_ex*", "execute_internal", "ZEND_*_HANDLER*",
		"zend_*_helper_SPEC*", "zend_execute", "zend_call_function*", "zend_call_known_*",
		"zend_call_method*", "_call_user_function_*", "zend_init_*execute_data", "zend_generator_*",
		"zend_fiber_execute", "zend_fiber_trampoline", "*_fcontext", "zend_std_call_*");

	if (wildcards_match(services, name))
		return ROLE_SERVICE;
	return wildcards_match(dispatch, name) ? ROLE_DISPATCH : ROLE_OTHER;
}

const struct runtime php_runtime = {
	.language = "php",
	.unknown_frame = "[php]",
	.usual_names = { "php*", "libphp*", "*.php", "composer*" },
	.recognise = php_recognise,
	.attach = attach,
	.prepare = prepare,
	.describe = describe,
	.line_at = line_at,
	.role_of = role_of,
	.add_frames = php_add_frames,
	.find_rule = php_find_rule,
	.proves_late_reads = true,
	.note_shared_code = note_shared_code,
};
