#include "runtimes/perl/file.h"

#include <stdio.h>

#include "object/exports.h"
#include "runtimes/perl/ops.h"

#define FIRST_VERSION 32
#define LAST_VERSION 44
#define FIRST_WITH_AUX_IN_BODY 36
#define SUPPORTED "Perl 5.32 to 5.44 are supported, except for debugging builds"

static bool find_variable(struct object *object, const char *name, __u64 *elf_addr, uint64_t *slot)
{
	struct elf_symbol variable = exports_lookup(object, name);

	*elf_addr = variable.elf_addr;
	*slot = exports_slot_of(object, &variable);
	return variable.elf_addr;
}

static bool find_variables(struct object *object, uint8_t version, struct perl_file *file)
{
	struct perl_facts *facts = &file->facts;
	struct elf_symbol unused;
	uint64_t shift = version == 32 ? PERL_5_32_INTERPRETER_SHIFT : 0;

	facts->interpreter_key_addr = exports_lookup(object, "PL_thr_key").elf_addr;
	if (!facts->interpreter_key_addr)
		return find_variable(object, "PL_op", &facts->op, &file->op_slot) &&
		       find_variable(object, "PL_curcop", &facts->curcop, &file->curcop_slot) &&
		       find_variable(object, "PL_curstackinfo", &facts->curstackinfo,
				     &file->curstackinfo_slot);
	facts->op = PERL_INTERPRETER_OP;
	facts->curcop = PERL_INTERPRETER_CURCOP + shift;
	facts->curstackinfo = PERL_INTERPRETER_CURSTACKINFO + shift;
	facts->first_interpreter_addr = exports_lookup(object, "PL_curinterp").elf_addr;
	file->has_tls =
		exports_find(object, "PL_current_context", &unused) &&
		tls_find(object, exports_lookup(object, "Perl_warn_nocontext").elf_addr, &file->interpreter);
	return facts->first_interpreter_addr;
}

bool perl_recognise(struct object *object, const char *file_name __attribute__((unused)),
		    struct runtime_file *found)
{
	/*
	 * No op calls a function of the user's in Perl's own file, so all that it runs there is its own work.
	 */
	static const uint64_t no_calls[4];
	struct elf_symbol loop = exports_lookup(object, "Perl_runops_standard");
	uint8_t version = 0;

	if (!loop.size)
		return false;
	object_read(object, exports_lookup(object, "PL_version").elf_addr, &version, sizeof(version));

	bool is_debugging = exports_lookup(object, "Perl_pad_sv").size;
	AUTO_FREE struct perl_file *file = NEW(struct perl_file);

	if (is_debugging)
		loop = exports_lookup(object, "Perl_runops_debug");
	found->loop_elf_addr = loop.elf_addr;
	found->loop_size = loop.size;
	file->facts.has_aux_in_body = version >= FIRST_WITH_AUX_IN_BODY;
	/* Odd versions are snapshots of development. */
	if (is_debugging || version < FIRST_VERSION || version > LAST_VERSION || version % 2 ||
	    !find_variables(object, version, file) ||
	    !perl_read_ops(object, &file->facts, file->built_ins, found)) {
		snprintf(found->problem_text, sizeof(found->problem_text),
			 "is %sPerl 5.%u, which ebprof cannot read, so only its native frames show",
			 is_debugging ? "a debugging build of " : "", version);
		found->problem = found->problem_text;
		found->fix = SUPPORTED;
		return true;
	}
	found->facts = xmemdup(file, sizeof(*file));
	found->calling_operations = no_calls;
	return true;
}
