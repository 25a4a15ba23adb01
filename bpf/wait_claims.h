/*
 * A scan may claim a wait, to report it, just as the wait ends on another CPU. The end must then be reported
 * too. BPF has no compare-and-swap before Linux 5.12, or 5.18 on arm64, and no memory barrier. So each side
 * names the wait in its own half of one word, by an atomic addition, and then reads the other half. All CPUs
 * agree on the order of the changes to one word, so at least one side sees the other. If both do, the scan
 * gives up, and the wait is reported as one that has no stack.
 */
#pragma once

#include "bpf/wait_table.h"

/* The shift of each half of thread_waits.claims. */
enum claimant {
	BY_END = 0,
	BY_SCAN = 32,
};

/* Never 0, which names no wait. */
static __always_inline __u32 wait_tag(__u64 begin_ns)
{
	return begin_ns | 1;
}

static __always_inline __u32 claim_of(const struct thread_waits *waits, enum claimant claimant)
{
	return *(const volatile __u64 *)&waits->claims >> claimant;
}

static __always_inline void set_claim(struct thread_waits *waits, enum claimant claimant, __u32 tag)
{
	atomic_add(&waits->claims, ((__u64)tag - claim_of(waits, claimant)) << claimant);
}

static __always_inline bool is_scanned(const struct thread_waits *waits)
{
	return claim_of(waits, BY_SCAN) == wait_tag(waits->wait.begin_ns);
}

/* For the end of a wait. Returns whether a scan may have reported it. */
static __always_inline bool claim_for_end(struct thread_waits *waits, __u64 length_ns)
{
	/* A scan ignores the short waits that the hooks began, so those need no atomic operation. */
	if (length_ns >= SHORT_WAIT_NS / 2 || waits->wait.begin_ns == waits->found_ns)
		set_claim(waits, BY_END, wait_tag(waits->wait.begin_ns));
	return is_scanned(waits);
}

/* `last_end` is the BY_END half from before the scan looked at the wait. False if the wait has ended. */
static __always_inline bool claim_for_scan(struct thread_waits *waits, __u64 begin_ns, __u32 last_end)
{
	if (last_end == wait_tag(begin_ns) || claim_of(waits, BY_END) != last_end)
		return false;
	set_claim(waits, BY_SCAN, wait_tag(begin_ns));
	return claim_of(waits, BY_END) == last_end;
}
