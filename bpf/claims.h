/* Scratch slots for programs that can be preempted or interrupted by another run of themselves. */
#pragma once

#include "bpf/maps.h"

/*
 * The number of a slot of this CPU that is now the caller's, or 0. A program stays on its CPU, so an addition
 * and a read do for a test-and-set: whoever sees only their own claim has the slot.
 */
VERIFIED_ALONE __u32 claim_slot(void)
{
	__u32 last = (bpf_get_smp_processor_id() + 1) * config.slots_per_cpu;

	_Pragma("nounroll")
	for (__u32 i = 0; i < MAX_CLAIMED_SLOTS && i < config.claimed_slots; i++) {
		struct scratch *scratch = find_scratch(last - i);

		if (!scratch)
			break;
		atomic_add(&scratch->claims, 1);
		if (scratch->claims == 1)
			return last - i;
		atomic_add(&scratch->claims, -1);
	}
	return 0;
}

/* Counts a failure. */
static __always_inline struct scratch *claim_scratch(void)
{
	__u32 slot = claim_slot();

	if (slot)
		return scratch_at(slot, bpf_get_smp_processor_id());
	count(COUNT_MISSED_AT_PROBE);
	return NULL;
}

static __always_inline void release_scratch(struct scratch *scratch)
{
	atomic_add(&scratch->claims, -1);
}
