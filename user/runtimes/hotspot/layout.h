/* What is known of one HotSpot JVM: where its generated code lies, and its structures as offsets. */
#pragma once

#include "include/runtime.h"

#define HOTSPOT_MAX_HEAPS 4
#define HOTSPOT_BLOCK_WORDS 64
#define HOTSPOT_AHEAD_WORDS 64

/* An entry's code_kind, with what its id and its check are. */
enum hotspot_code {
	HOTSPOT_COMPILED,    /* the nmethod; hotspot_compiled_check() */
	HOTSPOT_INTERPRETED, /* the Method; hotspot_method_check() */
	HOTSPOT_STUB,        /* the blob; hotspot_stub_check() */
	HOTSPOT_CALL_STUB,   /* through which native code calls Java */
	HOTSPOT_TRAMPOLINE,  /* at the end of an nmethod: through it, the method calls an interpreted one */
	HOTSPOT_RETURNING,   /* the interpreter, after it has taken down a method's frame */
};

/*
 * An entry's position. In compiled code it is the pc's offset in the nmethod, with this bit if the pc is no
 * return address. In the interpreter it is the bytecode index; one beyond the method's end means unknown.
 */
#define HOTSPOT_INTERRUPTED (1U << 31)
#define HOTSPOT_MAX_BYTECODES 65535

struct hotspot_range {
	__u64 start;
	__u64 end;
};

/* A part of the code cache. Its segment map has a byte for each segment: how far back its block starts. */
struct hotspot_heap {
	__u64 start;
	__u64 segment_map;
};

/* Variables of the JVM that only its symbol table names. Those of a class have the offset of a field. */
enum hotspot_variable {
	HOTSPOT_RETURN_BARRIER,
	HOTSPOT_ENTRY_RETURN,
	HOTSPOT_YIELD_METHOD,
	HOTSPOT_CONTINUATION_TAIL,
	HOTSPOT_CHUNK_CONTINUATION,
	HOTSPOT_CHUNK_PARENT,
	HOTSPOT_CHUNK_SP,
	HOTSPOT_CHUNK_BOTTOM,
	HOTSPOT_CHUNK_STACK,
	HOTSPOT_VARIABLE_COUNT,
};

/* Zero if the frozen frames of virtual threads cannot be read. */
struct hotspot_continuations {
	__u64 library; /* its bias */
	__u64 reference_base;
	/* ELF addresses: the JVM sets some only when it needs them. */
	__u32 variables[HOTSPOT_VARIABLE_COUNT];
	__u32 return_barrier; /* an offset in the code cache */
	__u8 has_compressed_references;
	__u8 reference_shift;
};

/* A description's facts. */
struct hotspot_facts {
	struct hotspot_heap heaps[HOTSPOT_MAX_HEAPS];
	struct hotspot_range code_cache;
	struct hotspot_range interpreter;
	struct hotspot_range method_entries; /* the part of the interpreter that builds frames */
	__u64 call_stub_return;
	struct hotspot_continuations continuations;

	/* Byte offsets, each named for its structure and its field. A heap block is a header and a blob. */
	__u16 block_used;
	__u16 block_blob;
	__u16 blob_name;
	__u16 blob_size;
	__u16 blob_header_size;
	__u16 blob_frame_size;
	__u16 nmethod_method;
	__u16 nmethod_compile_id;
	__u16 nmethod_stub_offset;
	__u16 nmethod_orig_pc_offset;
	__u16 nmethod_deopt_handlers[2]; /* the second is for calls through method handles */
	__u16 method_const_method;
	__u16 const_method_name_index;
	__u16 const_method_pool;
	__u16 pool_holder;
	__u16 pool_entries;
	__u16 class_name;
	__u16 symbol_refcount;

	__u16 nmethod_size;      /* a blob with a header of this size is a compiled method */
	__u8 const_method_size;  /* the bytecodes follow it */
	__u8 bytecode_slot;      /* in an interpreted frame: so many bytes below the frame pointer */
	__u8 sender_sp_register; /* on arm64: has the caller's stack pointer on entry to the interpreter */
	__u8 segment_bits;
	__u8 is_steppable; /* if not, only frame pointers are followed, and other facts may be 0 */
	__u8 preserves_frame_pointer;
};

/* On x86-64. */
struct hotspot_instruction {
	__u64 code; /* from its opcode on */
	__u64 rex;
	__u64 end;            /* an offset in walk->ahead */
	__u64 immediate_size; /* of a full-sized immediate operand */
};

/* What the code ahead of pc does with the stack. Registers stand for their values at pc. */
struct hotspot_trace {
	__u64 start;     /* of the code in walk->ahead */
	__u64 size;      /* 0 if it could not be read */
	__u64 offset;    /* in that code, of the next instruction */
	__u64 loop_exit; /* the target of the last branch forward */
	__s64 loop_exit_depth;
	__s64 depth; /* the stack pointer is now `base` plus this */
	__s64 highest;
	__s64 fp_depth; /* the frame pointer is now `fp_base` plus this */
	__s64 saved_fp_depth;
	__u8 base;
	__u8 fp_base;
	__u8 has_saved_fp; /* it was popped from a place that held it at pc */
	__u8 pushed_fps;
	__u8 has_called;      /* on arm64: the link register has changed */
	__u8 has_far_address; /* on arm64: an adrp has been passed, so a br leaves the blob */
	__u8 goal;
	__u8 end;
};

/* The stack chunk in which the walk is. */
struct hotspot_frozen {
	__u64 time_ns; /* of the sample */
	__u64 entry;
	__u64 continuation;
	__u64 next_chunk;
	struct hotspot_range frames;
};

struct hotspot_walk {
	__u64 blob;
	__u64 block[HOTSPOT_BLOCK_WORDS]; /* the start of the heap block that holds it */
	union {
		__u64 code[2];
		__u32 instructions[4];
	};
	__u64 ahead[HOTSPOT_AHEAD_WORDS + 1];
	struct hotspot_instruction instruction;
	struct hotspot_trace trace;
	__u64 doubtful_caller; /* a return address that follows no call, or 0 */
	__u64 bytecode_index;

	/* The first frame in generated code, of the sample at this time. */
	__u64 time_ns;
	__u64 first_frame;
	__u64 first_pc;
	struct hotspot_frozen frozen;
};

static inline __attribute__((always_inline)) int hotspot_holds(const struct hotspot_range *range, __u64 addr)
{
	return addr - range->start < range->end - range->start;
}

/* No two compilations have the same compile id. */
static inline __attribute__((always_inline)) __u32 hotspot_compiled_check(__u64 method, __u32 compile_id)
{
	return runtime_mix(method, compile_id) >> 32;
}

/*
 * After a class is unloaded, the next one of the same shape gets the same addresses. So a method is known by
 * the Symbols of its class's name and its own. A Symbol's first word has its length, a random hash, and a
 * reference count that changes.
 */
static inline __attribute__((always_inline)) __u32 hotspot_method_check(const struct hotspot_facts *facts,
									__u64 class_word, __u64 name_word)
{
	__u64 mask = ~(0xffffULL << facts->symbol_refcount % 8 * 8);

	return runtime_mix(runtime_mix(1, class_word & mask), name_word & mask) >> 32;
}

/*
 * For when BPF cannot read the Symbols. Those of the JVM's shared archive are in no page until they are used.
 */
static inline __attribute__((always_inline)) __u32 hotspot_unread_method_check(__u64 class_symbol,
									       __u64 name_symbol)
{
	return runtime_mix(runtime_mix(2, class_symbol), name_symbol) >> 32;
}

static inline __attribute__((always_inline)) __u32 hotspot_stub_check(__u64 name_addr)
{
	return runtime_mix(1, name_addr) >> 32;
}

/* By default compiled methods keep no frame pointer, and a walk through them would skip to an older frame. */
static inline __attribute__((always_inline)) int
hotspot_keeps_frame_pointer(const struct hotspot_facts *facts, __u64 lookup_addr)
{
	return facts->preserves_frame_pointer || lookup_addr + 1 == facts->call_stub_return ||
	       hotspot_holds(&facts->interpreter, lookup_addr);
}
