/* Recognising Perl's program or library, and finding what a walk needs in it. */
#pragma once

#include "runtimes/perl/layout.h"
#include "runtimes/runtime.h"

/* A runtime_file's facts. Its addresses are ELF addresses. */
struct perl_file {
	struct perl_facts facts;
	/* Without threads: for each of the three variables, a pointer that overrides its address; or 0. */
	uint64_t op_slot;
	uint64_t curcop_slot;
	uint64_t curstackinfo_slot;
	bool has_tls;
	struct tls_reference interpreter;
	const char *built_ins[PERL_OP_TYPES]; /* by the op's number */
};

bool perl_recognise(struct object *object, const char *file_name, struct runtime_file *found);
