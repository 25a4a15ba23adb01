/*
 * HotSpot's frames on x86-64. Each function that returns a bool sets runtime.rule, or returns false because
 * it cannot prove who the caller is. A Java frame's caller is always in the code cache: native code calls
 * Java through the call stub.
 */
#pragma once

#include "include/unwind_x86_64.h"
#include "runtimes/hotspot/spills_x86_64.h"

/* DWARF numbers. On entry to an interpreted method, rbx is the method and r13 the caller's stack pointer. */
#define HOTSPOT_RAX 0
#define HOTSPOT_RBX 3
#define HOTSPOT_R13 13

/* In an interpreted frame, from the frame pointer. Adapters stretch the caller's frame, so its sp is saved.
 */
#define HOTSPOT_CALLER_SP_SLOT (-8)
#define HOTSPOT_METHOD_SLOT (-24)

#define HOTSPOT_MAX_LOCALS_BYTES 65536
#define HOTSPOT_MAX_STUB_FRAME_BYTES 4096

#define X86_PUSH_RBP 0x55
#define X86_POP_RBP 0x5d
#define X86_LEAVE 0xc9
#define X86_CALL 0xe8
#define X86_POP_R13 0x5d41
#define X86_CALL_R10 0xd2ff41

/* 0 if it cannot be read. */
WALK_FUNCTION(hotspot_stack_word, host, address)
{
	__u64 word;

	return host_read_stack(host, address, &word) ? word : 0;
}

/* The target of the call that returns to `return_addr`; 0 if no call of a kind that HotSpot emits is there.
 */
WALK_FUNCTION(hotspot_call_target, host, return_addr)
{
	__u64 *code = hotspot_state(host)->code;

	if (!hotspot_holds(&hotspot_facts(host)->code_cache, return_addr) ||
	    !host_read(host, code, 16, return_addr - 16))
		return 0;
	/* movabs $target,%r10; call *%r10 */
	if (code[1] >> 40 == X86_CALL_R10)
		return code[0] >> 40 | code[1] << 24;
	return (__u8)(code[1] >> 24) == X86_CALL ? return_addr + (__s32)(code[1] >> 32) : 0;
}

RUNTIME_INLINE __u64 hotspot_frame_key(const runtime_host *host, __u64 native_frame)
{
	return host->runtime.time_ns << 12 | native_frame;
}

/* Notes that the current frame is a Java method's. Returns whether its callee was one too. */
RUNTIME_INLINE bool hotspot_note_java_frame(runtime_host *host)
{
	struct hotspot_walk *walk = hotspot_state(host);
	bool calls_java = walk->java_caller == hotspot_frame_key(host, host->runtime.native_frame);

	walk->java_caller = hotspot_frame_key(host, host->runtime.native_frame + 1);
	return calls_java;
}

/* Puts the 8 bytes before pc in code[0], and the 8 from pc on in code[1]. */
RUNTIME_INLINE const __u64 *hotspot_code_around_pc(runtime_host *host)
{
	host_read(host, hotspot_state(host)->code, 16, host->state.pc - 8);
	return hotspot_state(host)->code;
}

/* The return address lies just below the CFA, and any saved rbp below that. Java code saves nothing else. */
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
		.saved = { SAVED_LOST, SAVED_LOST, SAVED_LOST, SAVED_LOST, SAVED_LOST },
	};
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

RUNTIME_INLINE __u64 hotspot_frame_bytes(runtime_host *host)
{
	__s32 words = hotspot_blob_field(host, hotspot_facts(host)->blob_frame_size);

	return words > 0 && words < 1 << 24 ? words * 8 : 0;
}

/* Between `push %rbp` and the `sub` that makes the frame, or between the `add` that ends it and `pop %rbp`.
 */
RUNTIME_INLINE bool hotspot_has_only_pushed_fp(const __u64 *code)
{
	const __u64 mov_rsp_rbp = 0xec8b48;
	__u64 next = code[1] & 0xffffff;
	bool is_at_sub = next == 0xec8348 || next == 0xec8148;

	if (code[0] >> 56 == X86_PUSH_RBP)
		return is_at_sub || next == mov_rsp_rbp;
	return (is_at_sub && code[0] >> 32 == (mov_rsp_rbp << 8 | X86_PUSH_RBP)) ||
	       (__u8)code[1] == X86_POP_RBP;
}

/* C2 may begin with `sub $size,%rsp; mov %rbp,offset(%rsp)`. */
RUNTIME_INLINE bool hotspot_is_about_to_save_fp(const __u64 *code)
{
	return (code[0] >> 8 & 0xffffff) == 0xec8148 && (code[1] & 0xff3fffff) == 0x242c8948;
}

/* Frames of compiled methods are 16-byte aligned. So where the stack is not, only the return address is on
 * it. */
RUNTIME_INLINE bool hotspot_has_no_frame(const runtime_host *host)
{
	return host->state.interrupted && host->state.registers[REGISTER_SP] % 16;
}

RUNTIME_INLINE __u64 hotspot_try_interrupted_method(runtime_host *host)
{
	if (hotspot_has_no_frame(host))
		return hotspot_try_frame(host, REGISTER_SP, 8, false);

	const __u64 *code = hotspot_code_around_pc(host);

	if (hotspot_has_only_pushed_fp(code))
		return hotspot_try_frame(host, REGISTER_SP, 16, true);
	return hotspot_try_frame(host, REGISTER_SP, hotspot_frame_bytes(host),
				 !hotspot_is_about_to_save_fp(code));
}

WALK_FUNCTION(hotspot_add_compiled, host)
{
	const struct hotspot_facts *facts = hotspot_facts(host);
	__u64 nmethod = hotspot_state(host)->blob;
	__u32 check = hotspot_compiled_check(hotspot_blob_field(host, facts->nmethod_method),
					     hotspot_blob_field(host, facts->nmethod_compile_id));

	if (hotspot_has_no_frame(host) &&
	    host->state.pc - nmethod >= (__u32)hotspot_blob_field(host, facts->nmethod_stub_offset))
		runtime_add_stepped(host, HOTSPOT_TRAMPOLINE, 0, 0);
	else
		runtime_add_stepped_at(host, HOTSPOT_COMPILED, nmethod, check,
				       (host->state.pc - nmethod) |
					       (host->state.interrupted ? HOTSPOT_INTERRUPTED : 0));
	return 0;
}

RUNTIME_INLINE bool hotspot_compiled_rule(runtime_host *host)
{
	const struct hotspot_facts *facts = hotspot_facts(host);
	bool is_interrupted = host->state.interrupted;

	/* Read late, the address may belong to a newer method, which is unlikely to have a call just there.
	 */
	if (HOST_READS_LATE && !is_interrupted && !hotspot_call_target(host, host->state.pc))
		return false;

	__u64 caller = is_interrupted ? hotspot_try_interrupted_method(host)
				      : hotspot_try_frame(host, REGISTER_SP, hotspot_frame_bytes(host), true);

	hotspot_add_compiled(host);
	if (!hotspot_note_java_frame(host) && hotspot_may_have_spilled(host))
		return facts->preserves_frame_pointer && !is_interrupted &&
		       hotspot_holds(&facts->code_cache, hotspot_try_frame(host, REGISTER_FP, 16, true));
	if (!is_interrupted)
		return hotspot_holds(&facts->code_cache, caller);
	return hotspot_holds(&facts->interpreter, caller) || caller == facts->call_stub_return ||
	       hotspot_call_target(host, caller);
}

RUNTIME_INLINE bool hotspot_fp_is_within(const runtime_host *host, __u64 bytes)
{
	return (host->state.known >> REGISTER_FP & 1) &&
	       host->state.registers[REGISTER_FP] - host->state.registers[REGISTER_SP] < bytes;
}

/* Tries one shape of frame. It is the right one if the return address follows a call into this very blob. */
RUNTIME_INLINE bool hotspot_try_stub_frame(runtime_host *host, __u64 cfa_register, __u64 cfa_offset,
					   bool saves_fp)
{
	return hotspot_blob_holds(
		host, hotspot_call_target(host, hotspot_try_frame(host, cfa_register, cfa_offset, saves_fp)));
}

/* An adapter moves the return address away from its caller's frame, to make room for arguments. */
RUNTIME_INLINE bool hotspot_may_be_adapter(runtime_host *host)
{
	char name[4];

	return !host_read(host, name, sizeof(name),
			  hotspot_blob_field(host, hotspot_facts(host)->blob_name)) ||
	       (name[0] == 'I' && name[1] == '2' && name[2] == 'C');
}

/* Stubs are written by hand. Some keep a frame pointer, some have no frame, and only some state its size. */
RUNTIME_INLINE bool hotspot_stub_rule(runtime_host *host)
{
	const struct hotspot_facts *facts = hotspot_facts(host);
	__u64 size = hotspot_frame_bytes(host);

	runtime_add_stepped(host, HOTSPOT_STUB, hotspot_state(host)->blob,
			    hotspot_stub_check(hotspot_blob_field(host, facts->blob_name)));
	if (size && !host->state.interrupted) {
		__u64 caller = hotspot_try_frame(host, REGISTER_SP, size, true);

		/* A safepoint's stub returns to the instruction that polled, which may be in an epilogue. */
		if (!hotspot_call_target(host, caller))
			host->runtime.rule.flags = RULE_CALLER_INTERRUPTED;
		/* Below the stub that deoptimises are interpreted frames that it has yet to fill in. */
		return hotspot_holds(&facts->code_cache, caller) &&
		       !hotspot_holds(&facts->interpreter, caller);
	}
	if (hotspot_may_be_adapter(host))
		return false;
	/* This comes first, because a stub without a frame leaves an old value in rbp. One that never has a
	 * frame may have been reached by a jump. */
	if (hotspot_has_no_frame(host) &&
	    hotspot_call_target(host, hotspot_try_frame(host, REGISTER_SP, 8, false)))
		return !size || hotspot_try_stub_frame(host, REGISTER_SP, 8, false);
	if (hotspot_fp_is_within(host, HOTSPOT_MAX_STUB_FRAME_BYTES) &&
	    hotspot_try_stub_frame(host, REGISTER_FP, 16, true))
		return true;
	return host->state.interrupted && (hotspot_try_stub_frame(host, REGISTER_SP, 16, true) ||
					   (size && hotspot_try_stub_frame(host, REGISTER_SP, size, true)));
}

/* A running method has its bytecode pointer in r13, and saves it in its frame for a call. During a
 * collection, Java 8 saves an index. */
RUNTIME_INLINE __u64 hotspot_bytecode_index(const runtime_host *host, __u64 const_method, __u64 saved)
{
	__u64 bytecodes = const_method + hotspot_facts(host)->const_method_size;
	__u64 running = host->state.registers[HOTSPOT_R13] - bytecodes;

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

/* Before its frame exists, a method has its return address on the stack, or in rax while it pushes its
 * locals. */
RUNTIME_INLINE bool hotspot_entering_rule(runtime_host *host)
{
	const struct hotspot_range *code_cache = &hotspot_facts(host)->code_cache;
	__u64 on_stack = hotspot_stack_word(host, host->state.registers[REGISTER_SP]);
	__u64 in_rax = host->state.registers[HOTSPOT_RAX];
	struct unwind_rule *rule = hotspot_set_rule(host, HOTSPOT_R13, 0, false);
	bool is_on_stack = hotspot_holds(code_cache, on_stack);

	rule->return_place = is_on_stack ? PLACE_AT_SP : PLACE_IN_REGISTER;
	rule->return_offset = 0; /* both an offset from sp, and the number of rax */
	/* If both could be it, they must agree. */
	return hotspot_holds(code_cache, in_rax) ? !is_on_stack || on_stack == in_rax : is_on_stack;
}

/* A method returns by `leave; pop %r13; mov %rbx,%rsp; jmp *%r13`. False if pc is anywhere else. */
RUNTIME_INLINE bool hotspot_returning_rule(runtime_host *host)
{
	const __u64 *registers = host->state.registers;

	if (registers[HOTSPOT_RBX] - registers[REGISTER_SP] >= HOTSPOT_MAX_LOCALS_BYTES)
		return false;

	const __u64 *code = hotspot_code_around_pc(host);
	bool is_at_pop = code[0] >> 56 == X86_LEAVE && (__u16)code[1] == X86_POP_R13;
	struct unwind_rule *rule = hotspot_set_rule(host, HOTSPOT_RBX, 0, false);

	rule->return_place = is_at_pop ? PLACE_AT_SP : PLACE_IN_REGISTER;
	rule->return_offset = is_at_pop ? 0 : HOTSPOT_R13;
	return is_at_pop || hotspot_holds(&hotspot_facts(host)->code_cache, registers[HOTSPOT_R13]);
}

RUNTIME_INLINE bool hotspot_interpreted_rule(runtime_host *host)
{
	const struct hotspot_facts *facts = hotspot_facts(host);
	const __u64 *registers = host->state.registers;
	bool is_entering = host->state.interrupted && hotspot_holds(&facts->method_entries, host->state.pc);
	bool is_half_built = is_entering && hotspot_fp_is_within(host, -HOTSPOT_METHOD_SLOT);
	__u64 fp = registers[REGISTER_FP];

	if (is_entering && !is_half_built &&
	    registers[HOTSPOT_R13] - registers[REGISTER_SP] < HOTSPOT_MAX_LOCALS_BYTES)
		return hotspot_add_interpreted(host, registers[HOTSPOT_RBX], 0) &&
		       hotspot_entering_rule(host);
	if (host->state.interrupted && hotspot_returning_rule(host)) {
		runtime_add_stepped(host, HOTSPOT_RETURNING, 0, 0);
		return true;
	}
	if (!hotspot_fp_is_within(host, 8ULL * HOTSPOT_MAX_LOCALS_BYTES) ||
	    !hotspot_add_interpreted(host,
				     is_half_built ? registers[HOTSPOT_RBX]
						   : hotspot_stack_word(host, fp + HOTSPOT_METHOD_SLOT),
				     is_entering ? 0 : hotspot_stack_word(host, fp - facts->bytecode_slot)))
		return false;

	bool has_saved_sp = fp != registers[REGISTER_SP];
	struct unwind_rule *rule = hotspot_set_rule(host, has_saved_sp ? REGISTER_FP : HOTSPOT_R13,
						    has_saved_sp ? HOTSPOT_CALLER_SP_SLOT : 0, true);

	rule->flags = has_saved_sp ? RULE_CFA_IN_MEMORY : 0;
	rule->return_place = rule->fp_place = PLACE_AT_FP;
	rule->return_offset = 8;
	rule->fp_offset = 0;
	return hotspot_holds(&facts->code_cache, hotspot_stack_word(host, fp + 8));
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
	if (!hotspot_find_blob(host, addr))
		return false;
	if ((__u16)hotspot_blob_field(host, facts->blob_header_size) == facts->nmethod_size)
		return hotspot_compiled_rule(host);
	return hotspot_stub_rule(host);
}
