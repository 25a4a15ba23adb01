/* Finds cost that only moved between functions: they were renamed, split, merged or inlined. */
#pragma once

#include "profile/diff/changes.h"

/* The mean cost, before and after, of the samples that have exactly one stack of the diff's paths. */
struct stack_cost {
	double side[2];
};

/*
 * Lists the diff's moves, without their changes, and marks the functions whose changes they explain. The
 * functions must have been judged. Returns for each stack one more than the index of the move that its own
 * cost belongs to, or 0. The caller frees that.
 */
NEVER_NULL uint32_t *diff_find_moves(struct profile_diff *diff, const struct stack_cost *costs);
