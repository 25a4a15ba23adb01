/*
 * A short cut through native frames whose short rules are cached. It keeps
 * the walk in registers. At anything else it stops, having changed nothing of that frame, and the full step
 * decides.
 */
#pragma once

#include "bpf/short_step.h"

#define PLAIN_FRAMES_AT_ONCE 8

/* A cached word has the hash's 40 highest bits, above a short rule. Its place comes from 14 of the others. */
static __always_inline __u64 plain_hash(const struct scratch *scratch, __u64 return_addr)
{
	return (return_addr ^ scratch->list_salt) * 0x9e3779b97f4a7c15ULL;
}

static __always_inline volatile __u64 *plain_entry(struct plain_rules *cache, __u64 hash)
{
	return &cache->entries[(hash >> (SHORT_RULE_BITS - PLAIN_RULE_BITS)) % (1 << PLAIN_RULE_BITS)];
}

static __always_inline bool is_rule_for(__u64 word, __u64 hash)
{
	return (word ^ hash) < 1 << SHORT_RULE_BITS;
}

/* For the frame at scratch->state. */
static __always_inline void cache_plain_rule(const struct scratch *scratch, const struct unwind_rule *rule)
{
	struct plain_rules *cache = element(&plain_rules, 0);
	__u64 hash = plain_hash(scratch, scratch->state.pc);
	__u64 short_rule = shorten_rule(rule);

	if (cache && short_rule && !scratch->state.interrupted)
		*plain_entry(cache, hash) = hash >> SHORT_RULE_BITS << SHORT_RULE_BITS | short_rule;
}

/* The short rule of the frame that `walk` has reached, or 0. */
static __always_inline __u64 find_plain_rule(struct scratch *scratch, struct plain_rules *cache,
					     struct short_walk walk)
{
	__u64 hash = plain_hash(scratch, walk.pc);
	/* Outer frames seldom change, and this place is known before the return address has been read. */
	__u64 *last = &scratch->last_rules[(walk.sp + scratch->window.start) / 16 % LAST_RULES];

	if (is_rule_for(*last, hash))
		return *last;

	__u64 rule = *plain_entry(cache, hash);

	return is_rule_for(rule, hash) ? *last = rule : 0;
}

/* Returns whether it has passed any frame. */
WALK_FUNCTION(walk_plain_frames, scratch)
{
	struct plain_rules *cache = element(&plain_rules, 0);
	struct short_walk walk = begin_short_walk(scratch);
	__u64 first = scratch->record.user_frames;
	__u64 passed = 0;
	__u64 rule;

	if (!cache || !may_step_short(&scratch->state) || first >= MAX_USER_FRAMES - PLAIN_FRAMES_AT_ONCE)
		return false;

	__u64 *frames = &scratch->frames[(scratch->record.kernel_frames & MAX_KERNEL_FRAMES) + first];

	_Pragma("unroll")
	for (; passed < PLAIN_FRAMES_AT_ONCE; passed++) {
		rule = find_plain_rule(scratch, cache, walk);

		__u64 cfa = short_cfa(scratch, rule, walk.sp);
		__u64 return_slot = short_return_slot(rule, cfa);

		if (!rule || return_slot >= scratch->window.word_limit)
			break;

		__u64 caller = window_word(&scratch->window, return_slot);

		if (!caller || !restore_short_fp(scratch, rule, return_slot))
			break;
		frames[passed] = walk.pc - 1;
		scratch->stack_pointers[first + passed] = walk.sp + scratch->window.start;
		walk = (struct short_walk){ CODE_ADDRESS(&scratch->state, caller), cfa };
	}
	if (!passed)
		return false;
	scratch->record.user_frames += passed;
	end_short_walk(scratch, walk);
	if (rule && passed < PLAIN_FRAMES_AT_ONCE)
		show_short_frame(scratch, rule, short_return_slot(rule, short_cfa(scratch, rule, walk.sp)));
	return true;
}
