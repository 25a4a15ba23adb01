/*
 * What a walk needs beyond the copy that a perf event makes of a stack. Unlike BPF's, that copy has no code
 * and nothing below the stack pointer, and it ends after 64 KB or at the first page that is not in memory.
 */
#pragma once

#include "capture/batch.h"
#include "host/target_memory.h"
#include "include/unwind_rule.h"
#include "include/unwind_state.h"
#include "record/module.h"

/* Zero is ready. */
struct perf_copy {
	struct recent_code *recent_code;
};

/*
 * Completes `state` and `rule` for the step from an interrupted frame at `place`. False if no step is safe.
 */
bool perf_copy_prepare_step(struct perf_copy *copy, const struct place *place, struct target_memory *target,
			    struct unwind_state *state, struct unwind_rule *rule);

/* Whether the frame pointer of a caller that has this rule is sure to point at its own frame record. */
bool perf_copy_has_frame_record(const struct unwind_rule *rule);

/*
 * The return addresses that the kernel found by frame pointers, from the frame at `state` on. Empty unless
 * the kernel's walk left the copy at just that frame. Each is right only if its callee has a frame record.
 */
struct cursor perf_copy_frame_chain(const struct sample *sample, const struct unwind_state *state,
				    const struct unwind_rule *rule);

void perf_copy_free(struct perf_copy *copy);
