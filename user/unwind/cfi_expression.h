/* The shapes of DWARF expression that a rule can hold. */
#pragma once

#include "base/cursor.h"
#include "unwind/rows.h"

/* Sets the rule's flags and the fields of its CFA. False if they cannot hold the expression. */
bool cfi_match_cfa(const struct machine *machine, struct cursor expression, struct unwind_rule *rule);

/* Where an expression says that a register is saved; PLACE_LOST if a rule cannot say that. */
enum unwind_place cfi_match_place(const struct machine *machine, struct cursor expression, int64_t *offset);
