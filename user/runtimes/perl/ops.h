/* What Perl's tables of ops say. Reading them keeps ebprof from needing each version's numbers. */
#pragma once

#include "runtimes/perl/layout.h"
#include "runtimes/runtime.h"

/*
 * Sets the facts' op_classes, the name of each built-in function by its op's number, and the function that
 * relays a call of the loop. False if a table is amiss.
 */
bool perl_read_ops(struct object *object, struct perl_facts *facts, const char *built_ins[PERL_OP_TYPES],
		   struct runtime_file *found);
