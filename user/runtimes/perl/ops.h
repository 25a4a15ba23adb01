/* What Perl's tables of ops say. Reading them keeps ebprof from needing each version's numbers. */
#pragma once

#include "runtimes/perl/file.h"

/* Sets op_classes and built_ins, and the function that relays a call of the loop. False if a table is amiss.
 */
bool perl_read_ops(struct object *object, struct perl_file *file, struct runtime_file *found);
