/* How to get from a frame to its caller, and the layout of a file's table of such rules. */
#pragma once

#include <linux/types.h>

enum unwind_kind {
	UNWIND_NONE,   /* nothing is known of this address: the walk stops */
	UNWIND_CFA,    /* the fields of the rule say it all */
	UNWIND_ROOT,   /* the outermost frame: the stack is whole */
	UNWIND_SIGNAL, /* a sigreturn trampoline: the kernel's signal frame lies at the stack pointer */
	UNWIND_FRAME_POINTER, /* no exact rule, but the code is known to keep a frame pointer */
	UNWIND_UNSUPPORTED,   /* the file has a rule that these fields cannot hold: the walk stops */
	UNWIND_JUMP,       /* a throw, longjmp or context switch is replacing the callers: the walk stops */
	UNWIND_FIBER_EXIT, /* the byte before the address that a fiber's first function returns to: a root */
	UNWIND_DEFERRED,   /* only in tables: userspace works the rule out when a sample needs it */
	UNWIND_RUNTIME,    /* only in BPF's rule cache: ask the runtime whose index is cfa_offset */
};

/* Where the caller's value of a register is. */
enum unwind_place {
	PLACE_SAME,        /* still in the register (for arm64's return address, the link register) */
	PLACE_AT_CFA,      /* in memory at the CFA plus the offset */
	PLACE_AT_FP,       /* in memory at this frame's frame pointer plus the offset */
	PLACE_AT_SP,       /* in memory at this frame's stack pointer plus the offset */
	PLACE_IN_REGISTER, /* in the register whose DWARF number is the offset */
	PLACE_LOST,
};

enum unwind_flag {
	/* CFA = *(cfa_register + cfa_offset) + cfa_addend, in place of cfa_register + cfa_offset. */
	RULE_CFA_IN_MEMORY = 1,
	/* With the flag above: 8 times cfa_index_register joins the address. */
	RULE_CFA_INDEXED = 2,
	/* x86-64's lazy PLT: the CFA is 8 higher where (pc & 15) >= cfa_addend. */
	RULE_CFA_PLT = 4,
	/* The caller's frame may lie on another stack, so the stack pointer may fall. */
	RULE_SWITCHES_STACK = 8,
	/*
	 * The runtime made this call in place of an instruction, so the return address is that instruction's.
	 */
	RULE_CALLER_INTERRUPTED = 16,
	/*
	 * At or just after the clone system call: where its result is 0, this is a new thread's first frame.
	 */
	RULE_AFTER_CLONE = 32,
	/*
	 * Go before 1.21 on x86-64 has left a goroutine's stack, and only the goroutine's record says where.
	 */
	RULE_CFA_IN_GOROUTINE = 64,
	/* Go is calling C. At cfa_register + cfa_offset lies the depth in the goroutine's stack, and next to
	 * it the goroutine. The CFA is cfa_addend above that depth. */
	RULE_CFA_AT_GOROUTINE_DEPTH = 128,
};

/* What Go's signal handler pushes on arm64 before it makes a thread call a function. */
#define GO_ARM64_INJECTED_CALL_SIZE 16

/* Callee-saved registers besides the frame pointer: rbx and r12 to r15, or x19 to x28. */
#define UNWIND_SAVED_REGISTERS 10
#define SAVED_SAME 0
#define SAVED_LOST 127

/* Registers go by their DWARF numbers. Unused fields are zero, so that rules compare as bytes. */
struct unwind_rule {
	__u8 kind;
	__u8 flags;
	__u8 cfa_register;
	__u8 cfa_index_register;
	__s32 cfa_offset;
	__s32 return_offset;
	__s32 fp_offset;
	__u8 return_place;
	__u8 fp_place;
	__s16 cfa_addend;
	/*
	 * In words from the CFA, or SAVED_SAME or SAVED_LOST. Needed when a caller's CFA is in one of them.
	 */
	__s8 saved[UNWIND_SAVED_REGISTERS];
	/* The function has no epilogue, so a fiber library may have given it zero for a return address. */
	__u8 never_returns;
	/* An enum runtime_kind plus one, or 0. If the process has that runtime, its walk sees the frame. */
	__u8 runtime;
};

_Static_assert(sizeof(struct unwind_rule) == 32, "a rule is one aligned unit of table space");

/*
 * A table is one relocatable block, a multiple of 32 bytes long: this header, the rules, a page index and the
 * rows. Offsets are in bytes from the header.
 *
 * A row is 32 bits: an offset in its page above TABLE_RULE_BITS of rule number. It holds until the next row,
 * on whatever page that is. Entry p of the index, which has page_count + 1 entries of 32 bits, is the number
 * of the first row at or after page p. Rule 0 is UNWIND_NONE. Row 0 has rule 0 and lies before every page.
 */
struct unwind_table_header {
	__u64 first_elf_addr; /* of page 0 */
	__u32 page_count;
	__u32 rules_offset;
	__u32 index_offset;
	__u32 rows_offset;
	__u32 padding[2];
};

#define TABLE_PAGE_BITS 12
#define TABLE_RULE_BITS 20

_Static_assert(sizeof(struct unwind_table_header) == 32, "the header keeps the rules aligned");
