/* From an address to the method that holds it, and to its entry in a table of functions. */
#pragma once

#include "runtimes/dotnet/facts.h"
#include "runtimes/walk.h"

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#include "include/unwind_arm64.h"
#define DOTNET_IS_READABLE 0 /* its unwind data has another format */
#else
#include "include/unwind_x86_64.h"
#define DOTNET_IS_READABLE 1
#endif

#ifdef __bpf__
#define DOTNET_ROLLED _Pragma("nounroll")
#else
#define DOTNET_ROLLED
#endif

#define DOTNET_FUNCTION_BYTES 12ULL
#define DOTNET_CHUNK_BITS 17 /* the lowest level of the range map has an entry for each chunk */
#define DOTNET_MAP_LEVELS 5
#define DOTNET_MAX_FRAGMENTS 8
#define DOTNET_UNIT_BYTES 256 /* of code, for each 32-bit unit of a nibble map */
#define DOTNET_MAX_MAP_READS 64
#define DOTNET_MAX_SEARCH_STEPS 24
#define DOTNET_LAST_STUB_KIND 15
#define DOTNET_METHOD_KIND_MASK 7
#define DOTNET_DYNAMIC_METHOD 7

/* In a PE file: where the offset of the main header is, and where that has the table of functions. */
#define DOTNET_PE_HEADER_AT 0x3c
#define DOTNET_PE_FUNCTIONS_AT 160

/* Without OPAQUE in these two, the compiler keeps their results on the BPF stack. */
RUNTIME_INLINE const struct dotnet_facts *dotnet_facts(const runtime_host *host)
{
	OPAQUE(host);
	return RUNTIME_FACTS(host, struct dotnet_facts);
}

RUNTIME_INLINE struct dotnet_walk *dotnet_state(runtime_host *host)
{
	OPAQUE(host);
	return RUNTIME_STATE(host, struct dotnet_walk);
}

RUNTIME_INLINE bool dotnet_read(runtime_host *host, void *to, __u64 size, __u64 address)
{
	if (host_read(host, to, size, address))
		return true;
	dotnet_state(host)->was_unreadable = true;
	return false;
}

RUNTIME_INLINE bool dotnet_read_block(runtime_host *host, __u64 size, __u64 address)
{
	return dotnet_read(host, dotnet_state(host)->block, size, address);
}

/* 0 if it cannot be read. */
RUNTIME_INLINE __u64 dotnet_word(runtime_host *host, __u64 address)
{
	dotnet_read_block(host, sizeof(__u64), address);
	return dotnet_state(host)->block[0];
}

RUNTIME_INLINE __u64 dotnet_field(runtime_host *host, __u64 offset)
{
	return runtime_field(dotnet_state(host)->block, DOTNET_BLOCK_WORDS, offset);
}

/* The address of the RangeSection that holds `addr`, or 0. Sets the bounds of walk->section. */
WALK_FUNCTION(dotnet_search_range_map, host, addr)
{
	const struct dotnet_facts *facts = dotnet_facts(host);
	__u64 node = facts->range_map;

	/* The lowest bit of each pointer says whether the code is collectible. */
	DOTNET_ROLLED
	for (int level = DOTNET_MAP_LEVELS - 1; level >= 0 && node; level--)
		node = dotnet_word(host, node + (addr >> (DOTNET_CHUNK_BITS + 8 * level) & 255) * 8) & ~1ULL;
	DOTNET_ROLLED
	for (int i = 0; i < DOTNET_MAX_FRAGMENTS && node && dotnet_read_block(host, DOTNET_BLOCK_BYTES, node);
	     i++) {
		struct dotnet_section *section = &dotnet_state(host)->section;

		section->begin = dotnet_field(host, facts->fragment_begin);
		section->end = dotnet_field(host, facts->fragment_end);
		if (addr >= section->begin && addr < section->end)
			return dotnet_field(host, facts->fragment_section);
		node = dotnet_field(host, facts->fragment_next) & ~1ULL;
	}
	return 0;
}

/* Sets the rest of walk->section. */
WALK_FUNCTION(dotnet_read_section, host, address)
{
	const struct dotnet_facts *facts = dotnet_facts(host);
	struct dotnet_section *section = &dotnet_state(host)->section;

	if (!address || !dotnet_read_block(host, DOTNET_BLOCK_BYTES, address))
		return false;
	section->flags = (__u32)dotnet_field(host, facts->section_flags);
	section->module = dotnet_field(host, facts->section_module);
	if (section->flags & DOTNET_CODE_HEAP) {
		dotnet_read_block(host, DOTNET_BLOCK_BYTES, dotnet_field(host, facts->section_heap));
		section->table = dotnet_field(host, facts->heap_map);
		section->extent = dotnet_field(host, facts->heap_base);
	} else if (section->module) {
		__u32 header = dotnet_word(host, section->begin + DOTNET_PE_HEADER_AT);
		__u64 directory = dotnet_word(host, section->begin + header + DOTNET_PE_FUNCTIONS_AT);

		section->table = section->begin + (__u32)directory;
		section->extent = (directory >> 32) / DOTNET_FUNCTION_BYTES;
	}
	return !dotnet_state(host)->was_unreadable;
}

/* A cached section counts for one sample, and only if no other runtime has written over it. */
RUNTIME_INLINE __u64 dotnet_section_proof(const runtime_host *host, const struct dotnet_section *section)
{
	__u64 sum = section->begin + section->end + section->flags + section->module + section->table;

	return runtime_mix(runtime_mix(host->runtime.process_key + host->runtime.time_ns, sum),
			   section->extent);
}

RUNTIME_INLINE struct dotnet_section *dotnet_cached_section(runtime_host *host, __u64 addr)
{
	__u64 index = addr >> DOTNET_CHUNK_BITS;

	OPAQUE(index);
	return &dotnet_state(host)->sections[index % DOTNET_CACHED_SECTIONS];
}

WALK_FUNCTION(dotnet_recall_section, host, addr)
{
	const struct dotnet_section *cached = dotnet_cached_section(host, addr);

	if (addr < cached->begin || addr >= cached->end ||
	    cached->proof != dotnet_section_proof(host, cached))
		return false;
	dotnet_state(host)->section = *cached;
	return true;
}

WALK_FUNCTION(dotnet_remember_section, host, addr)
{
	struct dotnet_section *section = &dotnet_state(host)->section;

	section->proof = dotnet_section_proof(host, section);
	*dotnet_cached_section(host, addr) = *section;
	return true;
}

RUNTIME_INLINE bool dotnet_find_section(runtime_host *host, __u64 addr)
{
	return dotnet_recall_section(host, addr) ||
	       (dotnet_read_section(host, dotnet_search_range_map(host, addr)) &&
		dotnet_remember_section(host, addr));
}

/*
 * A unit of a nibble map has 4 bits for each 32 bytes of code, the highest first: 0, or 1 to 8 for the word
 * at which a method starts. From .NET 10, a unit that one method covers has that method's offset instead.
 *
 * Sets walk->start to the last start that walk->units[index] has at or before `offset`, if it has one.
 */
WALK_FUNCTION(dotnet_read_unit, host, index, offset)
{
	struct dotnet_walk *walk = dotnet_state(host);

	OPAQUE(index);

	__u64 unit = walk->units[index % DOTNET_MAP_UNITS];

	if ((unit & 15) > 8) {
		walk->start = walk->section.extent + (unit & ~15ULL) + ((unit & 15) - 9) * 4;
		return true;
	}
	DOTNET_ROLLED
	for (__u64 bucket = 8; bucket-- > 0 && unit; unit >>= 4) {
		__u64 start = index * DOTNET_UNIT_BYTES + bucket * 32 + (unit & 15) * 4 - 4;

		if ((unit & 15) && start <= offset) {
			walk->start = walk->section.extent + start;
			return true;
		}
	}
	return false;
}

/* Lowers walk->high to the next of walk->units that is not empty; or to their first, and returns false. */
WALK_FUNCTION(dotnet_skip_empty_units, host)
{
	struct dotnet_walk *walk = dotnet_state(host);
	__u64 first = (walk->high - 1) / DOTNET_MAP_UNITS * DOTNET_MAP_UNITS;

	DOTNET_ROLLED
	for (int i = DOTNET_MAP_UNITS - 1; i >= 0; i--) {
		if (first + i < walk->high && walk->units[i]) {
			walk->high = first + i;
			return true;
		}
	}
	walk->high = first;
	return false;
}

/* Searches some more units below walk->high. Returns whether to go on. */
WALK_FUNCTION(dotnet_search_units, host, offset)
{
	struct dotnet_walk *walk = dotnet_state(host);
	__u64 count = walk->high - 1;

	OPAQUE(count);
	count = count % DOTNET_MAP_UNITS + 1;
	return walk->high &&
	       dotnet_read(host, walk->units, count * 4, walk->section.table + (walk->high - count) * 4) &&
	       !(dotnet_skip_empty_units(host) && dotnet_read_unit(host, walk->high, offset));
}

/* Sets walk->start, for an address in a code heap. */
RUNTIME_INLINE bool dotnet_find_start(runtime_host *host, __u64 addr)
{
	struct dotnet_walk *walk = dotnet_state(host);
	__u64 offset = addr - walk->section.extent;

	walk->start = 0;
	walk->high = offset / DOTNET_UNIT_BYTES + 1;
	DOTNET_ROLLED
	for (int i = 0; i < DOTNET_MAX_MAP_READS && dotnet_search_units(host, offset); i++)
		continue;
	return dotnet_state(host)->start;
}

/* Reads the header of the method at walk->start. False for a block of stubs, which has none. */
WALK_FUNCTION(dotnet_read_header, host)
{
	const struct dotnet_facts *facts = dotnet_facts(host);
	struct dotnet_walk *walk = dotnet_state(host);

	walk->header = dotnet_word(host, walk->start - 8);
	if (walk->header <= DOTNET_LAST_STUB_KIND ||
	    !dotnet_read_block(host, DOTNET_BLOCK_BYTES, walk->header))
		return false;
	walk->method = dotnet_field(host, facts->header_method);
	walk->function.table = walk->header + facts->header_functions;
	walk->function.count = (__u32)dotnet_field(host, facts->header_function_count);
	walk->check = walk->method;
	return true;
}

/*
 * Collectible code is freed, and then its address and its MethodDesc are used again. So its identity also has
 * its token and its first instructions, or the name of a dynamic method.
 */
WALK_FUNCTION(dotnet_extend_check, host)
{
	const struct dotnet_facts *facts = dotnet_facts(host);
	struct dotnet_walk *walk = dotnet_state(host);
	__u64 text = walk->start;

	dotnet_read_block(host, DOTNET_BLOCK_BYTES, walk->method);
	walk->check = runtime_mix(walk->check, walk->block[0] & 0xfff);

	bool has_name =
		(dotnet_field(host, facts->method_flags) & DOTNET_METHOD_KIND_MASK) == DOTNET_DYNAMIC_METHOD;

	if (has_name)
		text = dotnet_field(host, facts->method_name);
	if (!text)
		return !walk->was_unreadable;

	/* A name may end just before memory that cannot be read. */
	__u64 size = 4096 - text % 4096;

	OPAQUE(size);
	if (size > sizeof(walk->block))
		size = sizeof(walk->block);
	__builtin_memset(walk->block, 0, sizeof(walk->block));
	dotnet_read_block(host, size, text);
	DOTNET_ROLLED
	for (int i = 0; i < DOTNET_BLOCK_WORDS; i++) {
		__u64 word = walk->block[i];
		__u64 zeros = has_name ? (word - 0x0101010101010101) & ~word & 0x8080808080808080 : 0;

		walk->check = runtime_mix(walk->check, word & (zeros ^ (zeros - 1)));
		if (zeros || (!has_name && i))
			break;
	}
	return !walk->was_unreadable;
}

RUNTIME_INLINE __u32 *dotnet_function_hint(runtime_host *host, __u64 addr)
{
	__u64 slot = runtime_mix(0, addr);

	OPAQUE(slot);
	return &dotnet_state(host)->function_hints[slot % DOTNET_FUNCTION_HINTS];
}

/* One step of a binary search, at walk->function.index. Returns whether to go on. */
WALK_FUNCTION(dotnet_try_function, host, addr)
{
	struct dotnet_walk *walk = dotnet_state(host);
	struct dotnet_function *function = &walk->function;
	const __u32 *entry = walk->units;

	if (function->index < walk->low || function->index >= walk->high)
		function->index = (walk->low + walk->high) / 2;
	if (walk->low >= walk->high ||
	    !dotnet_read(host, walk->units, DOTNET_FUNCTION_BYTES,
			 function->table + function->index * DOTNET_FUNCTION_BYTES))
		return false;
	function->begin = walk->section.begin + entry[0];
	function->end = walk->section.begin + entry[1];
	if (addr < function->begin) {
		walk->high = function->index;
	} else if (addr >= function->end) {
		walk->low = function->index + 1;
	} else {
		function->unwind_data = entry[2];
		function->is_found = true;
		*dotnet_function_hint(host, addr) = function->index;
	}
	return !function->is_found;
}

/* Searches the table that walk->function names for the entry that holds `addr`. */
RUNTIME_INLINE bool dotnet_find_function(runtime_host *host, __u64 addr)
{
	struct dotnet_walk *walk = dotnet_state(host);

	walk->low = 0;
	walk->high = walk->function.count;
	walk->function.index = *dotnet_function_hint(host, addr);
	walk->function.is_found = false;
	DOTNET_ROLLED
	for (int i = 0; i < DOTNET_MAX_SEARCH_STEPS && dotnet_try_function(host, addr); i++)
		continue;
	return dotnet_state(host)->function.is_found;
}

/* What lies at `addr`, unless a read failed. For a method, sets the first part of the walk's state. */
RUNTIME_INLINE enum dotnet_code_kind dotnet_find_code(runtime_host *host, __u64 addr)
{
	struct dotnet_walk *walk = dotnet_state(host);

	walk->was_unreadable = false;
	walk->check = 0;
	if (!dotnet_find_section(host, addr))
		return DOTNET_HELPER_STUB;
	if (walk->section.flags & DOTNET_CODE_HEAP) {
		if (!dotnet_find_start(host, addr) || !dotnet_read_header(host))
			return DOTNET_CALL_STUB;
	} else {
		walk->function.table = walk->section.table;
		walk->function.count = walk->section.module ? walk->section.extent : 0;
	}
	if (!dotnet_find_function(host, addr))
		return DOTNET_CALL_STUB;
	walk = dotnet_state(host);
	if (walk->section.flags & DOTNET_CODE_HEAP) {
		if (walk->section.flags & DOTNET_COLLECTIBLE)
			dotnet_extend_check(host);
		return DOTNET_JITTED;
	}
	walk->start = walk->function.begin;
	return DOTNET_PRECOMPILED;
}
