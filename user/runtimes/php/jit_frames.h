/*
 * Frames in generated code. The interpreter jumps to the code of opcache's JIT, which so runs in the frame of
 * execute_ex() and leaves it by that function's rule.
 */
#pragma once

#include "runtimes/php/layout.h"
#include "runtimes/walk.h"

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#include "include/unwind_arm64.h"
#define PHP_IS_ARM64 1
#define PHP_FRAME_REGISTER 27
#define PHP_INSTRUCTION_REGISTER 28
#else
#include "include/unwind_x86_64.h"
#define PHP_IS_ARM64 0
#define PHP_FRAME_REGISTER 14
#define PHP_INSTRUCTION_REGISTER 15
#endif

RUNTIME_INLINE const struct php_facts *php_facts(const runtime_host *host)
{
	return RUNTIME_FACTS(host, struct php_facts);
}

RUNTIME_INLINE struct php_walk *php_state(runtime_host *host)
{
	return RUNTIME_STATE(host, struct php_walk);
}

RUNTIME_INLINE bool php_is_jit_code(const runtime_host *host, __u64 address)
{
	return address >= php_facts(host)->jit_start && address < php_facts(host)->jit_end;
}

/* 0 if it cannot be read. */
RUNTIME_INLINE __u64 php_return_address(runtime_host *host, __u64 slot)
{
	__u64 word = 0;

	host_read_stack(host, slot, &word);
	return CODE_ADDRESS(&host->state, word);
}

RUNTIME_INLINE bool php_follows_indirect_call(runtime_host *host, __u64 return_address)
{
	__u64 before = runtime_word(host, return_address - sizeof(before));

	if (PHP_IS_ARM64)
		return (before >> 32 & 0xfffffc1f) == 0xd63f0000; /* blr */
	/* call *%reg or *(%reg); call *offset(%rip); call *(%r12) or *offset(%reg) */
	return (before >> 48 & 0x38ff) == 0x10ff || (before >> 16 & 0xffff) == 0x15ff ||
	       (before >> 40 & 0xffff) == 0x14ff || (before >> 40 & 0xf8ff) == 0x50ff;
}

/* Sets the rule if `cfa` is that of execute_ex(), which only PHP calls, and only through a pointer. */
RUNTIME_INLINE bool php_try_loop_frame(runtime_host *host, __u8 base, __u64 cfa)
{
	__u64 caller = php_return_address(host, cfa + php_facts(host)->loop_rule.return_offset);

	if (caller < host->runtime.description.code_start || caller >= host->runtime.description.code_end ||
	    !php_follows_indirect_call(host, caller))
		return false;
	host->runtime.rule = php_facts(host)->loop_rule;
	host->runtime.rule.cfa_register = base;
	host->runtime.rule.cfa_offset = cfa - host->state.registers[base];
	return true;
}

/* The JIT leaves the frame pointer alone, except that a routine which its code calls may push a record. */
RUNTIME_INLINE bool php_find_loop_by_frame_pointer(runtime_host *host)
{
	__u64 fp = host->state.registers[REGISTER_FP];

	if (!(host->state.known >> REGISTER_FP & 1) ||
	    (php_is_jit_code(host, php_return_address(host, fp + 8)) && !host_read_stack(host, fp, &fp)))
		return false;
	return php_try_loop_frame(host, REGISTER_FP, fp - php_facts(host)->loop_rule.fp_offset);
}

/* Beneath the frame may lie a routine's return address, its padding, or the registers at a trace's exit. */
RUNTIME_INLINE bool php_find_loop_by_stack_pointer(runtime_host *host)
{
	enum {
		SAVED_AT_TRACE_EXIT = 256
	};
	__u64 cfa = host->state.registers[REGISTER_SP] + php_facts(host)->loop_rule.cfa_offset;

	return php_try_loop_frame(host, REGISTER_SP, cfa) || php_try_loop_frame(host, REGISTER_SP, cfa + 8) ||
	       php_try_loop_frame(host, REGISTER_SP, cfa + 16) ||
	       php_try_loop_frame(host, REGISTER_SP, cfa + SAVED_AT_TRACE_EXIT);
}

RUNTIME_INLINE bool php_find_loop_rule(runtime_host *host)
{
	const struct unwind_rule *loop_rule = &php_facts(host)->loop_rule;

	if (loop_rule->kind != UNWIND_CFA)
		return false;
	return PHP_IS_ARM64 || loop_rule->cfa_register == REGISTER_FP ? php_find_loop_by_frame_pointer(host)
								      : php_find_loop_by_stack_pointer(host);
}

/* The function that the JIT's code has called before `return_address`; 0 if the call does not show that. */
RUNTIME_INLINE __u64 php_jit_callee(runtime_host *host, __u64 return_address)
{
	__u64 before = runtime_word(host, return_address - sizeof(before));

	if (PHP_IS_ARM64) /* bl */
		return before >> 58 == 0x25 ? return_address - 4 + ((__s64)(before >> 32 << 38) >> 36) : 0;
	if ((before >> 24 & 0xff) == 0xe8) /* call offset */
		return return_address + ((__s64)before >> 32);
	/* movabs $address,%rax; call *%rax */
	return before >> 48 == 0xd0ff ? runtime_word(host, return_address - 10) : 0;
}
