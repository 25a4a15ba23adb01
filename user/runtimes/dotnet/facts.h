/* What the walk knows of one .NET runtime, and the state that it works with. */
#pragma once

#include <linux/types.h>

/* The walk reads this much of each of the runtime's structures. */
#define DOTNET_BLOCK_BYTES 48
#define DOTNET_BLOCK_WORDS 8

#define DOTNET_REGISTERS 16
#define DOTNET_MAP_UNITS 32
#define DOTNET_UNWIND_BYTES 128
#define DOTNET_CACHED_SECTIONS 32
#define DOTNET_FUNCTION_HINTS 1024

/* All but the first field are offsets in the runtime's structures. */
struct dotnet_facts {
	__u64 range_map; /* the top level of the RangeSectionMap; 0 if this runtime cannot be read */

	__u16 fragment_next; /* RangeSectionFragment */
	__u16 fragment_begin;
	__u16 fragment_end;
	__u16 fragment_section;
	__u16 section_flags; /* RangeSection */
	__u16 section_module;
	__u16 section_heap;
	__u16 heap_base; /* HeapList */
	__u16 heap_map;
	__u16 header_method; /* RealCodeHeader */
	__u16 header_function_count;
	__u16 header_functions;
	__u16 method_flags; /* MethodDesc */
	__u16 method_name;  /* DynamicMethodDesc */
};

/* A runtime_entry's code_kind. Its position is the offset from the address in its id. */
enum dotnet_code_kind {
	DOTNET_JITTED,      /* id is the method's start */
	DOTNET_PRECOMPILED, /* id is the start of a method, or of one of its funclets */
	DOTNET_CALL_STUB,   /* it leads to a method: a precode, a dispatch stub, an import thunk */
	DOTNET_HELPER_STUB, /* the runtime lists it nowhere, as the collector's write barrier */
};

enum dotnet_section_flag {
	DOTNET_COLLECTIBLE = 1, /* its code can be freed */
	DOTNET_CODE_HEAP = 2,
};

/* A range of executable memory: a heap of compiled methods, a precompiled image, or a page of stubs. */
struct dotnet_section {
	__u64 proof; /* in the cache: a hash of the other fields and of the sample */
	__u64 begin;
	__u64 end;
	__u64 flags;
	__u64 module; /* of an image */
	__u64 table;  /* a heap's nibble map; an image's table of functions */
	__u64 extent; /* the address at which that map begins; the length of that table */
};

/* An entry of a table of functions. Each funclet, which is a catch or finally block, has its own. */
struct dotnet_function {
	__u64 table;
	__u64 count;
	__u64 is_found;
	__u64 index;
	__u64 begin;
	__u64 end;
	__u64 unwind_data; /* as it is in the table */
};

/* A prologue as it is undone. Depths are in bytes above the stack pointer. */
struct dotnet_frame {
	__u64 done;  /* how much of the function has run */
	__u64 next;  /* offset in `unwind` */
	__u64 limit; /* of that */
	__s64 depth;
	__s64 fp_depth;
	__u64 is_based_on_fp;
	__u64 saved; /* a bit for each register, by the processor's numbers */
	__s32 saved_depths[DOTNET_REGISTERS];
};

struct dotnet_walk {
	/* The code at the address that was looked up last. */
	struct dotnet_section section;
	struct dotnet_function function;
	__u64 start;
	__u64 header; /* of a compiled method: its RealCodeHeader */
	__u64 method; /* and its MethodDesc */
	__u64 check;

	__u64 was_unreadable;
	__u64 low; /* of a search */
	__u64 high;
	__u64 block[DOTNET_BLOCK_WORDS];
	__u32 units[DOTNET_MAP_UNITS];
	__u8 unwind[DOTNET_UNWIND_BYTES + 8];
	struct dotnet_frame frame;

	struct dotnet_section sections[DOTNET_CACHED_SECTIONS];
	__u32 function_hints[DOTNET_FUNCTION_HINTS]; /* where to look first; any value is harmless */
};
