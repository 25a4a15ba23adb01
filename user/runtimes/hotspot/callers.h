/* How a frame's caller is found and proven, on any architecture. */
#pragma once

#include "runtimes/hotspot/entries.h"

#if HOTSPOT_IS_ARM64
#include "runtimes/hotspot/trace_arm64.h"
#else
#include "runtimes/hotspot/trace_x86_64.h"
#endif

/* Leaves its result in walk->trace. pc is in the blob that was found last. */
RUNTIME_INLINE void hotspot_trace(runtime_host *host, enum hotspot_trace_goal goal)
{
	hotspot_state(host)->trace = (struct hotspot_trace){
		.start = host->state.pc, .goal = goal, .base = REGISTER_SP, .fp_base = REGISTER_FP
	};
	HOTSPOT_ROLLED
	for (int i = 0; i < HOTSPOT_TRACE_ROUNDS && hotspot_read_ahead(host) && hotspot_trace_round(host);
	     i++)
		continue;
}

/* Whether Java code can return there. If it says so of an address after no call, the caller must be
 * deoptimised. */
RUNTIME_INLINE bool hotspot_accept_caller(runtime_host *host, __u64 caller)
{
	const struct hotspot_facts *facts = hotspot_facts(host);

	if (!hotspot_holds(&facts->interpreter, caller) && caller != facts->call_stub_return &&
	    !hotspot_is_return_barrier(host, caller) && !hotspot_call_target(host, caller))
		hotspot_state(host)->doubtful_caller = caller;
	return hotspot_holds(&facts->code_cache, caller);
}

/* It looks for another blob, so it comes last. */
RUNTIME_INLINE bool hotspot_is_caller_proven(runtime_host *host)
{
	const struct hotspot_walk *walk = hotspot_state(host);

	return !walk->doubtful_caller ||
	       (hotspot_find_blob(host, walk->doubtful_caller) && hotspot_blob_is_method(host) &&
		hotspot_is_deopt_handler(host, walk->doubtful_caller));
}

/* For a stub that is in a call, and states the size of its frame. */
RUNTIME_INLINE bool hotspot_sized_stub_rule(runtime_host *host, __u64 size)
{
	__u64 caller = hotspot_try_frame(host, REGISTER_SP, size, true);

	/* A safepoint's stub returns to the instruction that polled, which may be in an epilogue. */
	if (!hotspot_call_target(host, caller) && !hotspot_is_return_barrier(host, caller))
		host->runtime.rule.flags = RULE_CALLER_INTERRUPTED;
	/* Below the stub that deoptimises are interpreted frames that it has yet to fill in. */
	return hotspot_holds(&hotspot_facts(host)->code_cache, caller) &&
	       !hotspot_holds(&hotspot_facts(host)->interpreter, caller);
}

/* Tries one shape of frame. It is the right one if the return address follows a call into this very blob. */
RUNTIME_INLINE bool hotspot_try_stub_frame(runtime_host *host, __u64 cfa_register, __u64 cfa_offset,
					   bool saves_fp)
{
	return hotspot_blob_holds(
		host, hotspot_call_target(host, hotspot_try_frame(host, cfa_register, cfa_offset, saves_fp)));
}
