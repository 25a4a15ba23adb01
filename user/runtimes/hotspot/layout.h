/* What is known of one HotSpot JVM: where its generated code lies, and its structures as offsets. */
#pragma once

#include "include/runtime.h"

#define HOTSPOT_MAX_HEAPS 4
#define HOTSPOT_BLOCK_WORDS 64
#define HOTSPOT_AHEAD_WORDS 32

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
	struct hotspot_range range;
	__u64 segment_map;
};

/* A description's facts. */
struct hotspot_facts {
	struct hotspot_heap heaps[HOTSPOT_MAX_HEAPS];
	struct hotspot_range code_cache;
	struct hotspot_range interpreter;
	struct hotspot_range method_entries; /* the part of the interpreter that builds frames */
	__u64 call_stub_return;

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
	__u16 method_const_method;
	__u16 const_method_name_index;
	__u16 const_method_pool;
	__u16 pool_holder;
	__u16 pool_entries;
	__u16 class_name;
	__u16 symbol_refcount;

	__u16 nmethod_size;     /* a blob with a header of this size is a compiled method */
	__u8 const_method_size; /* the bytecodes follow it */
	__u8 bytecode_slot;     /* in an interpreted frame: so many bytes below the frame pointer */
	__u8 segment_bits;
	__u8 is_steppable; /* if not, only frame pointers are followed, and other facts may be 0 */
	__u8 preserves_frame_pointer;
};

struct hotspot_walk {
	__u64 blob;
	__u64 block[HOTSPOT_BLOCK_WORDS]; /* the start of the heap block that holds it */
	__u64 code[2];
	__u64 java_caller; /* hotspot_frame_key() of the last frame that was found to call a Java method */
	__u64 ahead[HOTSPOT_AHEAD_WORDS + 1]; /* the code from pc on */
	__u64 scanned_words;
	__u64 path_end;
	__u64 bytecode_index;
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

/* For when BPF cannot read the Symbols. Those of the JVM's shared archive are in no page until they are used.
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
