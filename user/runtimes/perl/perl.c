/* Perl: its place in a process, and which of its functions only dispatch. */

#include <string.h>

#include "profile/classify/wildcards.h"
#include "runtimes/perl/code.h"
#include "runtimes/perl/file.h"

#include "runtimes/perl/walk.h"

static void attach(struct runtime_instance *instance)
{
	struct perl_facts facts = ((const struct perl_file *)instance->file->facts)->facts;

	if (facts.first_interpreter_addr) {
		facts.first_interpreter_addr += instance->bias;
		facts.interpreter_key_addr += instance->bias;
	} else {
		facts.op += instance->bias;
		facts.curcop += instance->bias;
		facts.curstackinfo += instance->bias;
	}
	memcpy(instance->description.facts, &facts, sizeof(facts));
}

/* False until the dynamic linker has filled the slot. */
static bool follow_slot(const struct runtime_instance *instance, struct target_memory *memory, uint64_t slot,
			__u64 *runtime_addr)
{
	uint64_t live = slot ? target_memory_word(memory, slot + instance->bias) : *runtime_addr;

	*runtime_addr = live ?: *runtime_addr;
	return live;
}

static void prepare(struct runtime_instance *instance, struct target_memory *memory,
		    const char *command_line __attribute__((unused)))
{
	const struct perl_file *file = instance->file->facts;
	struct perl_facts *facts = (struct perl_facts *)instance->description.facts;
	struct tls_variable found = { 0 };

	instance->is_ready =
		(!file->has_tls || tls_resolve(&file->interpreter, instance->bias, memory, &found)) &&
		follow_slot(instance, memory, file->op_slot, &facts->op) &&
		follow_slot(instance, memory, file->curcop_slot, &facts->curcop) &&
		follow_slot(instance, memory, file->curstackinfo_slot, &facts->curstackinfo);
	if (instance->is_ready)
		facts->interpreter = found;
}

static bool describe(const struct runtime_instance *instance, const struct runtime_entry *entry,
		     struct cursor sent, struct target_memory *memory __attribute__((unused)),
		     struct runtime_code *code)
{
	const struct perl_file *file = instance->file->facts;

	if (entry->code_kind == PERL_CODE_EVAL) {
		*code = (struct runtime_code){ .name = xstrdup("(eval)"), .file = xstrdup("(eval)") };
		return true;
	}
	if (entry->code_kind != PERL_CODE_BUILT_IN)
		return perl_parse_code(entry->code_kind, sent.at, cursor_left(&sent), code);
	if (entry->id >= PERL_OP_TYPES || !file->built_ins[entry->id])
		return false;
	*code = (struct runtime_code){ .name = xasprintf("CORE::%s", file->built_ins[entry->id]),
				       .is_native = true };
	return true;
}

static uint32_t line_at(const struct runtime_code *code, uint32_t position)
{
	return code->file ? position : 0;
}

static enum native_role role_of(const char *name)
{
	wildcards dispatch = ANY_OF("[[]*", "Perl_runops_*", "Perl_pp_*", "Perl_call_*", "Perl_eval_*",
				    "S_docatch", "S_run_body", "Perl_rpp_invoke_xs");

	return wildcards_match(dispatch, name) ? ROLE_DISPATCH : ROLE_OTHER;
}

const struct runtime perl_runtime = {
	.language = "perl",
	.unknown_frame = "[perl]",
	.usual_names = { "perl", "perl5*", "libperl*", "*.pl" },
	.recognise = perl_recognise,
	.attach = attach,
	.prepare = prepare,
	.describe = describe,
	.line_at = line_at,
	.role_of = role_of,
	.add_frames = perl_add_frames,
};
