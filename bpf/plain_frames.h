/*
 * A short cut through native frames that have short rules. At anything else it stops, having changed nothing
 * of that frame, and the full step decides.
 */
#pragma once

#include "bpf/rules.h"
#include "bpf/short_step.h"

/* A cached word has the hash's 40 highest bits, above a short rule. Its place comes from 14 of the others. */
static __always_inline __u64 plain_hash(const struct scratch *scratch, __u64 return_addr)
{
	return (return_addr ^ scratch->list_salt) * 0x9e3779b97f4a7c15ULL;
}

static __always_inline bool is_rule_for(__u64 word, __u64 hash)
{
	return (word ^ hash) < 1 << SHORT_RULE_BITS;
}

/* The cached word for the frame at scratch->state; 0 if that has no short rule. */
static __always_inline __u64 find_plain_rule(struct scratch *scratch, __u64 hash)
{
	volatile __u64 *shared =
		element(&plain_rules, (hash >> (SHORT_RULE_BITS - PLAIN_RULE_BITS)) % PLAIN_RULES);
	__u64 word = shared ? *shared : 0;

	if (!shared || is_rule_for(word, hash))
		return word;

	const struct cached_rule *cached = rule_at(scratch, scratch->state.pc - 1);
	__u64 rule = cached ? shorten_rule(&cached->rule) : 0;

	if (!rule)
		return 0;
	word = hash >> SHORT_RULE_BITS << SHORT_RULE_BITS | rule;
	*shared = word;
	return word;
}

/* Returns whether to go on. */
WALK_FUNCTION(walk_plain_frame, scratch)
{
	__u64 hash = plain_hash(scratch, scratch->state.pc);
	/* Outer frames seldom change, and this place is known before the return address has been read. */
	__u64 *last = &scratch->last_rules[scratch->state.registers[REGISTER_SP] / 16 % LAST_RULES];
	__u64 rule = *last;

	if (!is_rule_for(rule, hash)) {
		rule = find_plain_rule(scratch, hash);
		if (!rule)
			return false;
		*last = rule;
	}

	struct short_step step = plan_short_step(scratch, rule);

	if (!is_in_window(scratch, step))
		return show_short_step(scratch, step);
	return take_short_step(scratch, step);
}

SHORT_CUT(walk_plain_frames, walk_plain_frame);
