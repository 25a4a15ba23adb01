/*
 * The rule for one frame in HotSpot's generated code: docs/internals/hotspot.md has the design. Each function
 * whose name ends in _rule sets runtime.rule, or returns false because it cannot prove who the caller is.
 */
#pragma once

#include "runtimes/hotspot/continuations.h"

#if HOTSPOT_IS_ARM64
#include "runtimes/hotspot/frames_arm64.h"
#else
#include "runtimes/hotspot/frames_x86_64.h"
#endif

RUNTIME_TYPES_FIT(struct hotspot_facts, struct hotspot_walk);

/*
 * The witness has the header of the heap block, which changes when the block is freed, and the compile id. A
 * caller that is kept too is in the code cache, and is not the return barrier.
 */
RUNTIME_INLINE void hotspot_keep_frame(runtime_host *host)
{
	const struct hotspot_facts *facts = hotspot_facts(host);

	runtime_keep_frame(host, KEPT_AMONG_KEPT,
			   runtime_witness(hotspot_state(host)->blob - facts->block_blob,
					   facts->block_blob + facts->nmethod_compile_id),
			   0, 0);
}

RUNTIME_INLINE bool hotspot_compiled_rule(runtime_host *host)
{
	bool is_deoptimised = hotspot_is_deopt_handler(host, host->state.pc);

	/*
	 * Read late, the address may belong to a newer method, which is unlikely to have a call just there.
	 */
	if (HOST_READS_LATE && !host->state.interrupted && !is_deoptimised &&
	    !hotspot_call_target(host, host->state.pc))
		return false;
	if (!hotspot_note_java_frame(host) && !is_deoptimised)
		return hotspot_running_method_rule(host);
	hotspot_add_caller(host);
	if (!is_deoptimised)
		hotspot_keep_frame(host);
	return hotspot_holds(&hotspot_facts(host)->code_cache,
			     hotspot_try_frame(host, REGISTER_SP, hotspot_frame_bytes(host), true));
}

RUNTIME_INLINE bool hotspot_frame_rule(runtime_host *host)
{
	const struct hotspot_facts *facts = hotspot_facts(host);
	__u64 addr = unwind_lookup_addr(&host->state);

	if (hotspot_holds(&facts->interpreter, addr))
		return hotspot_interpreted_rule(host);
	if (host->state.pc == facts->call_stub_return) {
		runtime_add_stepped(host, HOTSPOT_CALL_STUB, 0, 0);
		return hotspot_fp_is_within(host, HOTSPOT_MAX_LOCALS_BYTES) &&
		       hotspot_try_frame(host, REGISTER_FP, 16, true);
	}
	if (host->state.sp_is_guess || !hotspot_find_blob(host, addr))
		return false;
	hotspot_state(host)->doubtful_caller = 0;
	if (!hotspot_blob_is_method(host))
		hotspot_add_stub(host);
	return (hotspot_blob_is_method(host) ? hotspot_compiled_rule(host) : hotspot_stub_rule(host)) &&
	       hotspot_is_caller_proven(host);
}

WALK_FUNCTION(hotspot_find_rule, host)
{
	if (hotspot_facts(host)->is_steppable) {
		bool is_proven = hotspot_is_frozen(host)
					 ? hotspot_frozen_rule(host)
					 : hotspot_frame_rule(host) && hotspot_pass_barrier(host);

		return is_proven ? STOP_NOT_YET : STOP_RUNTIME_FRAME;
	}
	host->runtime.rule = (struct unwind_rule){ .kind = UNWIND_FRAME_POINTER };
	return hotspot_keeps_frame_pointer(hotspot_facts(host), unwind_lookup_addr(&host->state))
		       ? STOP_NOT_YET
		       : STOP_NO_FRAME_POINTER;
}
