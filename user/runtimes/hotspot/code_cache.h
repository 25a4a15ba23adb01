/* From an address in HotSpot's code cache to the blob that holds it. */
#pragma once

#include "runtimes/hotspot/layout.h"
#include "runtimes/walk.h"

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#include "include/unwind_arm64.h"
#define HOTSPOT_IS_ARM64 1
#else
#include "include/unwind_x86_64.h"
#define HOTSPOT_IS_ARM64 0
#endif

#define HOTSPOT_FREE_SEGMENT 0xff
/* One hop crosses up to 254 segments, or fewer where free blocks were joined. */
#define HOTSPOT_MAX_HOPS 32

/* Before a loop that would only make the BPF object larger if it were unrolled. */
#ifdef __bpf__
#define HOTSPOT_ROLLED _Pragma("nounroll")
#else
#define HOTSPOT_ROLLED
#endif

/*
 * Without OPAQUE in these two, the compiler keeps their results on the BPF stack, which has no room for them.
 */
RUNTIME_INLINE const struct hotspot_facts *hotspot_facts(const runtime_host *host)
{
	OPAQUE(host);
	return RUNTIME_FACTS(host, struct hotspot_facts);
}

RUNTIME_INLINE struct hotspot_walk *hotspot_state(runtime_host *host)
{
	OPAQUE(host);
	return RUNTIME_STATE(host, struct hotspot_walk);
}

/* A field of the blob that was found last. */
RUNTIME_INLINE __u64 hotspot_blob_field(runtime_host *host, __u64 offset)
{
	return runtime_field(hotspot_state(host)->block, HOTSPOT_BLOCK_WORDS,
			     hotspot_facts(host)->block_blob + offset);
}

RUNTIME_INLINE bool hotspot_blob_holds(runtime_host *host, __u64 addr)
{
	return addr - hotspot_state(host)->blob <
	       (__u32)hotspot_blob_field(host, hotspot_facts(host)->blob_size);
}

/* The address of the heap block that holds `addr`, or 0. */
RUNTIME_INLINE __u64 hotspot_find_block(runtime_host *host, __u64 addr, __u64 heap_start, __u64 segment_map)
{
	__u64 bits = hotspot_facts(host)->segment_bits % 64;
	__u64 segment = (addr - heap_start) >> bits;

	HOTSPOT_ROLLED
	for (int hop = 0; hop < HOTSPOT_MAX_HOPS; hop++) {
		__u8 distance;

		if (!host_read(host, &distance, sizeof(distance), segment_map + segment) ||
		    distance == HOTSPOT_FREE_SEGMENT)
			break;
		if (!distance)
			return heap_start + (segment << bits);
		segment -= distance;
	}
	return 0;
}

RUNTIME_INLINE bool hotspot_read_block(runtime_host *host, __u64 block, __u64 addr)
{
	const struct hotspot_facts *facts = hotspot_facts(host);
	struct hotspot_walk *walk = hotspot_state(host);

	walk->blob = block + facts->block_blob;
	return block &&
	       runtime_read_block(host, walk->block, HOTSPOT_BLOCK_WORDS,
				  facts->block_blob + facts->nmethod_size, block) &&
	       (__u8)runtime_field(walk->block, HOTSPOT_BLOCK_WORDS, facts->block_used) &&
	       hotspot_blob_holds(host, addr);
}

/* No two compiled methods have the same. For any other blob it is some bytes that never change. */
RUNTIME_INLINE __u64 hotspot_blob_identity(runtime_host *host)
{
	return runtime_mix(hotspot_blob_field(host, hotspot_facts(host)->blob_name),
			   (__u32)hotspot_blob_field(host, hotspot_facts(host)->nmethod_compile_id));
}

/* The same for the instruction at pc in that blob. */
RUNTIME_INLINE __u64 hotspot_place_identity(runtime_host *host)
{
	return runtime_mix(hotspot_blob_identity(host), host->state.pc);
}

/* Reads the header of the blob that holds `addr`. It first tries the one that held it last time. */
WALK_FUNCTION(hotspot_find_blob, host, addr)
{
	const struct hotspot_facts *facts = hotspot_facts(host);
	const struct hotspot_heap *heap = facts->heaps;
	struct runtime_memo last = runtime_recall(host, addr);

	if (!hotspot_holds(&facts->code_cache, addr))
		return false;
	if (last.first && hotspot_read_block(host, last.first, addr) &&
	    hotspot_blob_identity(host) == last.second)
		return true;
	for (int i = 1; i < HOTSPOT_MAX_HEAPS; i++)
		if (addr - facts->heaps[i].start < addr - heap->start)
			heap = &facts->heaps[i];
	if (!hotspot_read_block(host, hotspot_find_block(host, addr, heap->start, heap->segment_map), addr))
		return false;
	runtime_remember(host, addr, hotspot_state(host)->blob - facts->block_blob,
			 hotspot_blob_identity(host));
	return true;
}
