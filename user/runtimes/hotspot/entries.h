/* What HotSpot's frames have in common on all architectures, and the entries that name them. */
#pragma once

#include "runtimes/hotspot/code_cache.h"

#define HOTSPOT_BYTECODE_REGISTER (HOTSPOT_IS_ARM64 ? 22 : 13)

/*
 * In an interpreted frame, from the frame pointer. Adapters stretch the caller's frame, so its sp is saved.
 */
#define HOTSPOT_CALLER_SP_SLOT (-8)
#define HOTSPOT_METHOD_SLOT (-24)

#define HOTSPOT_MAX_LOCALS_BYTES 65536
#define HOTSPOT_MAX_STUB_FRAME_BYTES 4096

/* The first three bytes of the name "I2C/C2I adapters". */
#define HOTSPOT_ADAPTER_NAME 0x433249

/* 0 if it cannot be read. */
WALK_FUNCTION(hotspot_stack_word, host, address)
{
	__u64 word;

	return host_read_stack(host, address, &word) ? word : 0;
}

RUNTIME_INLINE bool hotspot_fp_is_within(const runtime_host *host, __u64 bytes)
{
	return (host->state.known >> REGISTER_FP & 1) &&
	       host->state.registers[REGISTER_FP] - host->state.registers[REGISTER_SP] < bytes;
}

RUNTIME_INLINE __u64 hotspot_frame_bytes(runtime_host *host)
{
	__s32 words = hotspot_blob_field(host, hotspot_facts(host)->blob_frame_size);

	return words > 0 && words < 1 << 24 ? words * 8 : 0;
}

/* The return address lies just below the CFA, and any saved frame pointer below that. Java code saves nothing
 * else. */
RUNTIME_INLINE struct unwind_rule *hotspot_set_rule(runtime_host *host, __u8 cfa_register, __s32 cfa_offset,
						    bool saves_fp)
{
	host->runtime.rule = (struct unwind_rule){
		.kind = UNWIND_CFA,
		.cfa_register = cfa_register,
		.cfa_offset = cfa_offset,
		.return_place = PLACE_AT_CFA,
		.return_offset = -8,
		.fp_place = saves_fp ? PLACE_AT_CFA : PLACE_SAME,
		.fp_offset = -16,
	};
	__builtin_memset(host->runtime.rule.saved, SAVED_LOST, SAVED_REGISTERS);
	return &host->runtime.rule;
}

/* The same, and returns the return address that this rule gives. */
WALK_FUNCTION(hotspot_try_frame, host, cfa_register, cfa_offset, saves_fp)
{
	__u64 return_addr;

	hotspot_set_rule(host, cfa_register, cfa_offset, saves_fp);
	return host_read_stack(host, host->state.registers[cfa_register % UNWIND_REGISTERS] + cfa_offset - 8,
			       &return_addr)
		       ? return_addr
		       : 0;
}

RUNTIME_INLINE void hotspot_set_interpreted_rule(runtime_host *host)
{
	struct unwind_rule *rule = hotspot_set_rule(host, REGISTER_FP, HOTSPOT_CALLER_SP_SLOT, true);

	rule->flags = RULE_CFA_IN_MEMORY;
	rule->return_place = rule->fp_place = PLACE_AT_FP;
	rule->return_offset = 8;
	rule->fp_offset = 0;
}

RUNTIME_INLINE bool hotspot_is_return_barrier(runtime_host *host, __u64 addr)
{
	const struct hotspot_facts *facts = hotspot_facts(host);

	return facts->continuations.return_barrier &&
	       addr == facts->code_cache.start + facts->continuations.return_barrier;
}

/* Notes that the current frame is a Java method's. Returns whether its callee was one too. */
RUNTIME_INLINE bool hotspot_note_java_frame(runtime_host *host)
{
	bool calls_java = host->runtime.own_caller && host->runtime.own_caller == host->runtime.native_frame;

	host->runtime.own_caller = host->runtime.native_frame + 1;
	return calls_java;
}

RUNTIME_INLINE bool hotspot_blob_is_method(runtime_host *host)
{
	return (__u16)hotspot_blob_field(host, hotspot_facts(host)->blob_header_size) ==
	       hotspot_facts(host)->nmethod_size;
}

/* To deoptimise a frame, the JVM makes its callee return to a handler. Some versions state that handler's
 * address, and some its offset. */
RUNTIME_INLINE bool hotspot_is_deopt_handler(runtime_host *host, __u64 addr)
{
	__u32 offset = addr - hotspot_state(host)->blob;

	if (offset < (__u32)hotspot_blob_field(host, hotspot_facts(host)->nmethod_stub_offset))
		return false;

	__u64 first = hotspot_blob_field(host, hotspot_facts(host)->nmethod_deopt_handlers[0]);
	__u64 second = hotspot_blob_field(host, hotspot_facts(host)->nmethod_deopt_handlers[1]);

	return first == addr || second == addr || (__u32)first == offset || (__u32)second == offset;
}

/* A deoptimised frame has its real return address in a slot of its own. */
RUNTIME_INLINE __u64 hotspot_original_position(runtime_host *host)
{
	__s32 slot = hotspot_blob_field(host, hotspot_facts(host)->nmethod_orig_pc_offset);
	__u64 original = hotspot_stack_word(host, host->state.registers[REGISTER_SP] + slot);

	return (hotspot_blob_holds(host, original) ? original : host->state.pc) - hotspot_state(host)->blob;
}

WALK_FUNCTION(hotspot_add_compiled, host, position)
{
	const struct hotspot_facts *facts = hotspot_facts(host);

	runtime_add_stepped_at(host, HOTSPOT_COMPILED, hotspot_state(host)->blob,
			       hotspot_compiled_check(hotspot_blob_field(host, facts->nmethod_method),
						      hotspot_blob_field(host, facts->nmethod_compile_id)),
			       position);
	return 0;
}

/* For a compiled method that is in a call. */
RUNTIME_INLINE void hotspot_add_caller(runtime_host *host)
{
	hotspot_add_compiled(host, hotspot_is_deopt_handler(host, host->state.pc)
					   ? hotspot_original_position(host)
					   : host->state.pc - hotspot_state(host)->blob);
}

WALK_FUNCTION(hotspot_add_stub, host)
{
	runtime_add_stepped(host, HOTSPOT_STUB, hotspot_state(host)->blob,
			    hotspot_stub_check(hotspot_blob_field(host, hotspot_facts(host)->blob_name)));
	return 0;
}

/* A running method has its bytecode pointer in a register, and saves it in its frame for a call. During a
 * collection, Java 8 saves an index. */
RUNTIME_INLINE __u64 hotspot_bytecode_index(const runtime_host *host, __u64 const_method, __u64 saved)
{
	__u64 bytecodes = const_method + hotspot_facts(host)->const_method_size;
	__u64 running = host->state.registers[HOTSPOT_BYTECODE_REGISTER] - bytecodes;

	if (host->state.interrupted && running < HOTSPOT_MAX_BYTECODES)
		return running;
	if (saved < HOTSPOT_MAX_BYTECODES)
		return saved;
	return saved - bytecodes < HOTSPOT_MAX_BYTECODES ? saved - bytecodes : HOTSPOT_MAX_BYTECODES;
}

/* False if `method` is no Method. `saved_bytecode` is 0 for a method that has yet to begin. */
WALK_FUNCTION(hotspot_add_interpreted, host, method, saved_bytecode)
{
	const struct hotspot_facts *facts = hotspot_facts(host);
	__u64 const_method = runtime_word(host, method + facts->method_const_method);

	/* Not in a variable: BPF has no stack to spare. */
	hotspot_state(host)->bytecode_index = hotspot_bytecode_index(host, const_method, saved_bytecode);

	__u64 pool = runtime_word(host, const_method + facts->const_method_pool);
	__u64 index = (__u16)runtime_word(host, const_method + facts->const_method_name_index);
	__u64 class_name =
		runtime_word(host, runtime_word(host, pool + facts->pool_holder) + facts->class_name);
	__u64 name = runtime_word(host, pool + facts->pool_entries + index * sizeof(__u64));

	if (!pool)
		return false;

	__u64 class_word = runtime_word(host, class_name);
	__u64 name_word = runtime_word(host, name);

	runtime_add_stepped_at(host, HOTSPOT_INTERPRETED, method,
			       class_word && name_word ? hotspot_method_check(facts, class_word, name_word)
						       : hotspot_unread_method_check(class_name, name),
			       hotspot_state(host)->bytecode_index);
	hotspot_note_java_frame(host);
	return true;
}

/* For an interpreted method whose frame is at the frame pointer. */
RUNTIME_INLINE bool hotspot_add_framed_method(runtime_host *host, bool has_begun)
{
	const __u64 *fp = &host->state.registers[REGISTER_FP];

	return hotspot_add_interpreted(
		host, hotspot_stack_word(host, *fp + HOTSPOT_METHOD_SLOT),
		has_begun ? hotspot_stack_word(host, *fp - hotspot_facts(host)->bytecode_slot) : 0);
}
