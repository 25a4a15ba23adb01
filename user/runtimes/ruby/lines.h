/* From a frame's program counter to its line. */
#pragma once

#include "runtimes/ruby/objects.h"

RUNTIME_INLINE __u64 ruby_body_field(runtime_host *host, __u64 offset)
{
	return runtime_field(ruby_state(host)->body, RUBY_BODY_WORDS, offset);
}

RUNTIME_INLINE __u64 ruby_count_bits(__u64 bits)
{
	bits -= bits >> 1 & 0x5555555555555555;
	bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
	return ((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

/*
 * How many entries of the line table begin at or before `position`. The index states that for the first 54
 * positions, in 7 bits each. Then come blocks of 512 positions. Each has the count before it, the counts
 * before its last 7 words in 9 bits each, and 8 words with a bit for each position.
 */
RUNTIME_INLINE __u64 ruby_rank(runtime_host *host, __u64 index, __u64 position)
{
	enum {
		STATED = 54,
		STATED_PER_WORD = 9,
		BLOCK_POSITIONS = 512,
		BLOCK_BYTES = 80
	};
	__u64 *block = ruby_state(host)->block;

	if (position < STATED)
		return runtime_word(host, index + position / STATED_PER_WORD * 8) >>
			       position % STATED_PER_WORD * 7 &
		       0x7f;
	position -= STATED;
	if (!host_read(host, block, BLOCK_BYTES,
		       index + 8ULL * STATED / STATED_PER_WORD + position / BLOCK_POSITIONS * BLOCK_BYTES))
		return 0;

	__u64 word = position / 64;

	OPAQUE(word);
	word %= 8;
	return (__u32)block[0] + (word ? block[1] >> (word - 1) * 9 & 0x1ff : 0) +
	       ruby_count_bits(block[2 + word] << (63 - position % 64));
}

/* In the code of walk->body. 0 if unknown. */
WALK_FUNCTION(ruby_line, host, pc)
{
	const struct ruby_layout *layout = ruby_layout(host);
	const __u64 *body = ruby_state(host)->body;
	/* The table is followed by a pointer that is unused by now, its size, and its index. */
	__u32 count = ruby_body_field(host, layout->body_lines + 16);
	__u64 position = (pc - body[RB_BODY_CODE]) / 8;
	__u64 rank = 1;
	__s32 line = 0;

	if (position > body[0] >> 32)
		return 0;
	/* The program counter is already past the instruction. */
	if (count > 1)
		rank = ruby_rank(host, ruby_body_field(host, layout->body_lines + 24),
				 position - (position > 0));
	if (rank - 1 < count)
		host_read(host, &line, sizeof(line),
			  ruby_body_field(host, layout->body_lines) + (rank - 1) * layout->line_size);
	return line > 0 ? line : 0;
}
