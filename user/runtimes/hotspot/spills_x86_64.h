/*
 * A compiled method's frame has a fixed size, except where the method saves registers below it for a moment:
 * in the slow path of a collector's barrier, and around C1's call of its subtype check. A walk by the fixed
 * size would then find an old return address. Nothing marks these places, so this looks at the code ahead.
 */
#pragma once

#include "runtimes/hotspot/code_cache.h"

enum hotspot_path_end {
	HOTSPOT_NO_END_YET,
	HOTSPOT_END_OF_BODY,      /* an epilogue, a return, or a jump back */
	HOTSPOT_END_OF_SLOW_PATH, /* the stack is given back, outside an epilogue */
};

RUNTIME_INLINE bool hotspot_is_jump_back(__u64 code)
{
	return (code & 0xffff0000ffULL) == 0xffff0000e9ULL;
}

/* `code` has 8 bytes from some offset on, which need not be where an instruction starts. */
RUNTIME_INLINE enum hotspot_path_end hotspot_path_end(__u64 code)
{
	/* add $n,%rsp, with n in one byte or in four. Only in an epilogue does pop %rbp follow. */
	if ((code & 0xfffdff) == 0xc48148)
		return (__u8)(code & 0x200 ? code >> 32 : code >> 56) == 0x5d ? HOTSPOT_END_OF_BODY
									      : HOTSPOT_END_OF_SLOW_PATH;
	/* pop %rax, then a long or a short jump back */
	if ((__u8)code == 0x58 && (hotspot_is_jump_back(code >> 8) || (code >> 8 & 0x80ff) == 0x80eb))
		return HOTSPOT_END_OF_SLOW_PATH;
	/* A jump back; ja or jne, then ret; or the sub $n,%rsp with which a slow path only begins. */
	if (hotspot_is_jump_back(code) || (code & 0xffffff0000fdffULL) == 0xc300000000850fULL ||
	    (code & 0xfffdff) == 0xec8148)
		return HOTSPOT_END_OF_BODY;
	return HOTSPOT_NO_END_YET;
}

/* Looks at 8 more offsets in walk->ahead. Returns whether to go on. */
WALK_FUNCTION(hotspot_scan_word, host)
{
	struct hotspot_walk *walk = hotspot_state(host);
	__u64 index = walk->scanned_words++;

	OPAQUE(index);

	__u64 code = walk->ahead[index % HOTSPOT_AHEAD_WORDS];
	__u64 next = walk->ahead[index % HOTSPOT_AHEAD_WORDS + 1];

	for (int i = 0; i < 8; i++, code = code >> 8 | next << 56, next >>= 8) {
		enum hotspot_path_end end = hotspot_path_end(code);

		if (end) {
			walk->path_end = end;
			return false;
		}
	}
	return true;
}

WALK_LOOP(hotspot_scan_words, hotspot_scan_word, HOTSPOT_AHEAD_WORDS);

/* Of any register but rbp. */
RUNTIME_INLINE bool hotspot_is_pop(__u64 code)
{
	return ((code & 0xf8) == 0x58 && (__u8)code != 0x5d) || (code & 0xf8ff) == 0x5841;
}

/* It errs towards true. */
RUNTIME_INLINE bool hotspot_may_have_spilled(runtime_host *host)
{
	struct hotspot_walk *walk = hotspot_state(host);

	host_read(host, walk->ahead, sizeof(walk->ahead), host->state.pc);

	__u64 code = walk->ahead[0];

	/* push; push; call; pop; pop */
	if (hotspot_is_pop((__u8)code == 0xe8 ? code >> 40 : code))
		return true;
	if ((__u8)code == 0xc3) /* ret */
		return false;
	walk->scanned_words = 0;
	walk->path_end = HOTSPOT_NO_END_YET;
	hotspot_scan_words(host);
	return walk->path_end == HOTSPOT_END_OF_SLOW_PATH;
}
