/*
 * Virtual threads. When one is mounted again, the JVM copies back only its innermost frames. The others stay
 * frozen in a list of stack chunks, which are Java objects, and the last copied frame returns to a stub
 * called the return barrier. The walk goes from that frame into the chunks, and from their end to the carrier
 * thread.
 */
#pragma once

#include "runtimes/hotspot/entries.h"

/*
 * In a ContinuationEntry, which is the frame of the carrier's Continuation.enterSpecial. No table has these.
 */
#define HOTSPOT_ENTRY_CONTINUATION 8
#define HOTSPOT_ENTRY_ARGUMENT_WORDS 28
#define HOTSPOT_MAX_ARGUMENT_BYTES 256

#define HOTSPOT_FORWARDED 3 /* in an object's first word */
#define HOTSPOT_MAX_CHUNK_WORDS (1 << 24)

RUNTIME_INLINE __u64 hotspot_variable(runtime_host *host, enum hotspot_variable variable)
{
	const struct hotspot_continuations *facts = &hotspot_facts(host)->continuations;

	return runtime_word(host, facts->library + facts->variables[variable]);
}

/* `field` is the variable that has its offset. */
RUNTIME_INLINE __u64 hotspot_object_field(runtime_host *host, __u64 object, enum hotspot_variable field)
{
	return runtime_word(host, object + (__u32)hotspot_variable(host, field));
}

RUNTIME_INLINE __u64 hotspot_reference(runtime_host *host, __u64 object, enum hotspot_variable field)
{
	const struct hotspot_continuations *facts = &hotspot_facts(host)->continuations;
	__u64 word = hotspot_object_field(host, object, field);

	if (!facts->has_compressed_references)
		return word;
	return (__u32)word ? facts->reference_base + ((__u64)(__u32)word << facts->reference_shift % 32) : 0;
}

/* If a collector has moved an object, what is left behind may be out of date. */
RUNTIME_INLINE bool hotspot_is_in_place(runtime_host *host, __u64 object)
{
	return (runtime_word(host, object) & HOTSPOT_FORWARDED) != HOTSPOT_FORWARDED;
}

/*
 * A rule cannot hold an address, so this one takes them from registers that no caller needs. `fp_addr` is
 * where the callee would have saved the frame pointer. In a chunk, that has the distance to it in words.
 */
RUNTIME_INLINE bool hotspot_go_to(runtime_host *host, __u64 pc, __u64 sp, __u64 fp_addr)
{
	host->state.registers[0] = pc;
	host->state.registers[1] = sp;
	host->state.registers[2] = fp_addr + runtime_word(host, fp_addr) * 8;
	host->state.known |= 7;
	/* Only this file knows where a chunk ends, so none of its frames may be passed as a kept one. */
	if (sp != hotspot_state(host)->frozen.entry)
		host->runtime.own_caller = 0;
	hotspot_set_rule(host, 1, 0, false);
	host->runtime.rule.return_place = host->runtime.rule.fp_place = PLACE_IN_REGISTER;
	host->runtime.rule.return_offset = 0;
	host->runtime.rule.fp_offset = 2;
	return hotspot_holds(&hotspot_facts(host)->code_cache, pc) && !hotspot_is_return_barrier(host, pc);
}

/* The CFA that runtime.rule gives, if its return address is the barrier; else 0. */
WALK_FUNCTION(hotspot_barrier_frame, host)
{
	const struct unwind_rule *rule = &host->runtime.rule;
	const __u64 *registers = host->state.registers;
	__u64 cfa = registers[rule->cfa_register % UNWIND_REGISTERS] + rule->cfa_offset;
	__u64 word = registers[(__u32)rule->return_offset % UNWIND_REGISTERS];

	if (rule->return_place != PLACE_IN_REGISTER &&
	    !host_read_stack(
		    host,
		    (rule->return_place == PLACE_AT_CFA
			     ? cfa
			     : registers[rule->return_place == PLACE_AT_FP ? REGISTER_FP : REGISTER_SP]) +
			    rule->return_offset,
		    &word))
		return 0;
	if (!hotspot_is_return_barrier(host, word))
		return 0;
	return !(rule->flags & RULE_CFA_IN_MEMORY) ? cfa : host_read_stack(host, cfa, &word) ? word : 0;
}

/* Whether the ContinuationEntry's fields start so many bytes above `cfa`. The last frame's arguments come
 * first, and are aligned to 16 bytes. In some builds, the entry then begins with one more word. */
WALK_FUNCTION(hotspot_try_entry, host, cfa, bytes)
{
	struct hotspot_frozen *frozen = &hotspot_state(host)->frozen;

	frozen->entry = cfa + bytes / 16 * 16;
	if (((__u32)runtime_word(host, cfa + bytes + HOTSPOT_ENTRY_ARGUMENT_WORDS) + 1ULL) / 2 != bytes / 16)
		return false;
	frozen->continuation = runtime_word(host, cfa + bytes + HOTSPOT_ENTRY_CONTINUATION);
	frozen->next_chunk = hotspot_reference(host, frozen->continuation, HOTSPOT_CONTINUATION_TAIL);
	return frozen->next_chunk && hotspot_is_in_place(host, frozen->continuation) &&
	       hotspot_reference(host, frozen->next_chunk, HOTSPOT_CHUNK_CONTINUATION) ==
		       frozen->continuation;
}

/* Sets the bounds of the next chunk's frames. */
WALK_FUNCTION(hotspot_open_chunk, host)
{
	struct hotspot_frozen *frozen = &hotspot_state(host)->frozen;
	__u64 chunk = frozen->next_chunk;

	if (!hotspot_is_in_place(host, chunk) ||
	    hotspot_reference(host, chunk, HOTSPOT_CHUNK_CONTINUATION) != frozen->continuation)
		return false;
	frozen->next_chunk = hotspot_reference(host, chunk, HOTSPOT_CHUNK_PARENT);
	frozen->frames.start = frozen->frames.end =
		chunk + (__u32)hotspot_variable(host, HOTSPOT_CHUNK_STACK);
	frozen->frames.start +=
		hotspot_object_field(host, chunk, HOTSPOT_CHUNK_SP) % HOTSPOT_MAX_CHUNK_WORDS * 8;
	frozen->frames.end +=
		hotspot_object_field(host, chunk, HOTSPOT_CHUNK_BOTTOM) % HOTSPOT_MAX_CHUNK_WORDS * 8;
	return true;
}

/* To the open chunk's first frame, or if it has none, to the carrier. */
WALK_FUNCTION(hotspot_resume, host)
{
	const struct hotspot_walk *walk = hotspot_state(host);
	__u64 sp = walk->frozen.frames.start;

	if (sp >= walk->frozen.frames.end)
		return !walk->frozen.next_chunk &&
		       hotspot_go_to(host, hotspot_variable(host, HOTSPOT_ENTRY_RETURN), walk->frozen.entry,
				     0);
	return hotspot_go_to(host, runtime_word(host, sp - 8), sp, sp - 16);
}

/* The first chunk may have been emptied. */
RUNTIME_INLINE bool hotspot_enter_next_chunk(runtime_host *host)
{
	struct hotspot_frozen *frozen = &hotspot_state(host)->frozen;

	frozen->time_ns = host->runtime.time_ns;
	frozen->frames.end = 0;
	HOTSPOT_ROLLED
	for (int i = 0; i < 4 && frozen->next_chunk && frozen->frames.start >= frozen->frames.end; i++)
		if (!hotspot_open_chunk(host))
			return false;
	return hotspot_resume(host);
}

/* While the JVM freezes a thread, its frames are both on the stack and in a chunk. The chunk then begins with
 * the frame that called the JVM, or with the caller of Continuation.doYield. */
WALK_FUNCTION(hotspot_may_be_freezing, host)
{
	const struct hotspot_walk *walk = hotspot_state(host);
	__u64 yield = hotspot_variable(host, HOTSPOT_YIELD_METHOD);
	struct walked_frame second;

	if (walk->first_pc - yield < (__u32)runtime_word(host, yield + hotspot_facts(host)->blob_size))
		return host_native_frame(host, walk->first_frame + 1, &second) &&
		       host->state.registers[0] == second.runtime_addr + 1;
	return host->state.registers[0] == walk->first_pc;
}

/*
 * Changes runtime.rule if it leads to the return barrier. False if the frames beyond that cannot be proven.
 */
RUNTIME_INLINE bool hotspot_pass_barrier(runtime_host *host)
{
	struct hotspot_walk *walk = hotspot_state(host);

	if (!hotspot_facts(host)->continuations.return_barrier)
		return true;
	if (walk->time_ns != host->runtime.time_ns) {
		walk->time_ns = host->runtime.time_ns;
		walk->first_frame = host->runtime.native_frame;
		walk->first_pc = host->state.pc;
	}

	__u64 cfa = hotspot_barrier_frame(host);

	/* A copy of the stack has no chunks, and by now they may hold other frames. */
	if (!cfa || HOST_READS_LATE)
		return !cfa;
	HOTSPOT_ROLLED
	for (__u64 bytes = 0; !hotspot_try_entry(host, cfa, bytes); bytes += 8)
		if (bytes >= HOTSPOT_MAX_ARGUMENT_BYTES)
			return false;
	return hotspot_enter_next_chunk(host) && !hotspot_may_be_freezing(host);
}

RUNTIME_INLINE bool hotspot_is_frozen(runtime_host *host)
{
	const struct hotspot_frozen *frozen = &hotspot_state(host)->frozen;

	return frozen->time_ns == host->runtime.time_ns && frozen->frames.start < frozen->frames.end &&
	       hotspot_holds(&frozen->frames, host->state.registers[REGISTER_SP]);
}

/*
 * In a chunk, the slots of an interpreted frame that point into the stack count words from the frame pointer.
 */
WALK_FUNCTION(hotspot_frozen_slot, host, offset)
{
	return host->state.registers[REGISTER_FP] +
	       runtime_word(host, host->state.registers[REGISTER_FP] + offset) * 8;
}

/* `record` is where the frame has saved the frame pointer and the return address. */
WALK_FUNCTION(hotspot_leave_frozen, host, record, caller_sp)
{
	return caller_sp > host->state.registers[REGISTER_SP] &&
	       caller_sp < hotspot_state(host)->frozen.frames.end &&
	       hotspot_go_to(host, runtime_word(host, record + 8), caller_sp, record);
}

RUNTIME_INLINE bool hotspot_frozen_rule(runtime_host *host)
{
	const struct hotspot_facts *facts = hotspot_facts(host);
	const struct hotspot_range *frames = &hotspot_state(host)->frozen.frames;
	const __u64 *registers = host->state.registers;

	if (hotspot_holds(&facts->interpreter, host->state.pc)) {
		if (!hotspot_holds(frames, registers[REGISTER_FP]) || !hotspot_add_framed_method(host, true))
			return false;
		/* The slot above the bytecode pointer has the address of the first argument. */
		if (hotspot_frozen_slot(host, 8 - facts->bytecode_slot) + 8 < frames->end)
			return hotspot_leave_frozen(host, registers[REGISTER_FP],
						    hotspot_frozen_slot(host, HOTSPOT_CALLER_SP_SLOT));
	} else {
		if (!hotspot_find_blob(host, host->state.pc - 1))
			return false;
		if (hotspot_blob_is_method(host))
			hotspot_add_caller(host);
		else
			hotspot_add_stub(host);

		__u64 sp = registers[REGISTER_SP] + hotspot_frame_bytes(host);

		if (sp + 16 < frames->end)
			return hotspot_leave_frozen(host, sp - 16, sp);
	}
	return hotspot_enter_next_chunk(host);
}
