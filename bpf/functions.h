/*
 * Functions and loops in the form that Linux 5.10 loads. That kernel has no bpf_loop, and it verifies a
 * function only once, by itself, if all its arguments are numbers. So a call passes the number of the scratch
 * slot, and the callee looks the slot up again. The two macros here hide that: write every walk with them.
 */
#pragma once

#include "bpf/maps.h"
#include "include/words.h"

/*
 * WALK_FUNCTION(name, scratch, a, b) { ... } defines `__u64 name(struct scratch *scratch, __u64 a, __u64 b)`,
 * with up to three numbers. Each level of such calls takes one of the 8 frames that the verifier allows.
 */
#define WALK_FUNCTION(name, scratch_name, ...)                                                     \
	static __always_inline __u64 name##_body(struct scratch *scratch_name WORDS(__VA_ARGS__)); \
	VERIFIED_ALONE __u64 name##_in_slot(__u32 slot WORDS(__VA_ARGS__))                         \
	{                                                                                          \
		struct scratch *found = find_scratch(slot);                                        \
		return found ? name##_body(found, ##__VA_ARGS__) : 0;                              \
	}                                                                                          \
	static __always_inline __attribute__((unused)) __u64 name(                                 \
		struct scratch *scratch_name WORDS(__VA_ARGS__))                                   \
	{                                                                                          \
		return name##_in_slot(scratch_name->record.slot, ##__VA_ARGS__);                   \
	}                                                                                          \
	static __always_inline __u64 name##_body(struct scratch *scratch_name WORDS(__VA_ARGS__))

/* The verifier follows every turn of a loop, so a long loop is made of two short ones. */
#define STEPS_PER_ROUND 32

/*
 * WALK_LOOP(name, step, limit) defines `void name(struct scratch *)`, which calls the WALK_FUNCTION `step`
 * for as long as that returns nonzero, and at most `limit` times. It takes one more frame.
 */
#define WALK_LOOP(name, step, limit)                                                      \
	VERIFIED_ALONE __u64 name##_round(__u32 slot)                                     \
	{                                                                                 \
		_Pragma("nounroll")                                                       \
		for (int i = 0; i < STEPS_PER_ROUND; i++)                                 \
			if (!step##_in_slot(slot))                                        \
				return false;                                             \
		return true;                                                              \
	}                                                                                 \
	static __always_inline void name(struct scratch *scratch)                         \
	{                                                                                 \
		__u32 slot = scratch->record.slot;                                        \
		_Pragma("nounroll")                                                       \
		for (int i = 0; i < (limit) / STEPS_PER_ROUND && name##_round(slot); i++) \
			continue;                                                         \
	}                                                                                 \
	_Static_assert((limit) % STEPS_PER_ROUND == 0, "a loop runs whole rounds")
