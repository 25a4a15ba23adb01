/*
 * A short cut through frames in generated code that a runtime has stepped before: see runtime_keep_frame(). A
 * JIT may have put other code there since, so each use reads the frame's witnesses again.
 */
#pragma once

#include "bpf/short_step.h"
#include "include/unwind_step.h"
#include "runtimes/table.h"
#include "runtimes/walk.h"

static __always_inline __u64 kept_key(const struct scratch *scratch, __u64 return_addr)
{
	return runtime_memo_key(scratch, return_addr ^ config.hash_seed);
}

static __always_inline struct kept_frame *kept_entry(__u64 key)
{
	return element(&kept_frames, key % KEPT_FRAMES);
}

static __always_inline __u64 add_to_seal(__u64 seal, __u64 word)
{
	return seal * 0x9e3779b97f4a7c15ULL + word;
}

/*
 * A hash of scratch->kept, and of what its witnesses hold now; 0 if one cannot be read. CPUs write entries
 * without a lock, so it also shows whether the entry is all of one piece.
 */
WALK_FUNCTION(seal_kept_frame, scratch)
{
	const struct kept_frame *kept = &scratch->kept;
	const __u64 *words = scratch->witness_words;
	__u64 seal = kept->flags & KEPT_FOR_THREAD ? scratch->runtime.tid : 0;

	for (__u64 i = 1; i < sizeof(*kept) / sizeof(__u64); i++)
		seal += ((const __u64 *)kept)[i];
	for (int i = 0; i < MAX_WITNESSES && kept->witnesses[i]; i++) {
		__u64 last = (kept->witnesses[i] >> WITNESS_ADDRESS_BITS) % MAX_WITNESS_WORDS;

		if (bpf_probe_read_user(scratch->witness_words, (last + 1) * sizeof(__u64),
					(const void *)(kept->witnesses[i] % (1ULL << WITNESS_ADDRESS_BITS))))
			return 0;
		seal = add_to_seal(add_to_seal(add_to_seal(add_to_seal(seal, words[0]), words[1]), words[2]),
				   words[last]);
	}
	return seal;
}

/* Keeps the frame at scratch->state, for which a runtime has just given a rule and an entry. */
WALK_FUNCTION(keep_frame, scratch)
{
	const struct runtime_walk *walk = &scratch->runtime;
	const struct runtime_entry *entry = &walk->entries[(walk->entry_count - 1) % ENTRIES_PER_ATTACHMENT];
	__u64 key = kept_key(scratch, scratch->state.pc);
	struct kept_frame *shared = kept_entry(key);

	if (!shared || scratch->state.interrupted ||
	    (shared->key == key && shared->id == entry->id && shared->check == entry->check))
		return 0;
	scratch->kept = (struct kept_frame){
		.key = key,
		.witnesses = { walk->keep.witnesses[0], walk->keep.witnesses[1], walk->keep.witnesses[2] },
		.id = entry->id,
		.check = entry->check,
		.position = entry->position,
		.short_rule = shorten_rule(&walk->rule),
		.code_kind = entry->code_kind,
		.runtime = entry->runtime,
		.flags = walk->keep.flags,
	};
	scratch->kept.seal = scratch->kept.short_rule ? seal_kept_frame(scratch) : 0;
	if (scratch->kept.seal)
		*shared = scratch->kept;
	return 0;
}

static __always_inline bool is_kept(const struct scratch *scratch, __u64 return_addr)
{
	__u64 key = kept_key(scratch, return_addr);
	const struct kept_frame *shared = kept_entry(key);

	return shared && shared->key == key;
}

/* Whether scratch->kept holds for the frame at scratch->state, given what its step would find. */
static __always_inline bool fits_kept_frame(const struct scratch *scratch, struct short_step step)
{
	return step.cfa % 8 == 0 &&
	       step.cfa - scratch->state.registers[REGISTER_SP] - 1 < MAX_FRAME_POINTER_DISTANCE &&
	       (!(scratch->kept.flags & KEPT_AMONG_KEPT) ||
		(scratch->runtime.own_caller == scratch->record.user_frames &&
		 is_kept(scratch, short_step_caller(scratch, step))));
}

static __always_inline void add_kept_entry(struct scratch *scratch)
{
	const struct kept_frame *kept = &scratch->kept;
	struct runtime_entry *entry = runtime_next_entry(scratch, ENTRY_STEPPED);

	entry->id = kept->id;
	entry->check = kept->check;
	entry->code_kind = kept->code_kind;
	entry->runtime = kept->runtime;
	entry->position = kept->position;
	entry->native_frame = scratch->record.user_frames - 1;
	scratch->record.flags |= RECORD_STEPPED;
	runtime_commit(scratch);
}

/* Returns whether to go on. If not, it has changed nothing of the frame. */
WALK_FUNCTION(walk_kept_frame, scratch)
{
	__u64 key = kept_key(scratch, scratch->state.pc);
	struct kept_frame *shared = kept_entry(key);

	if (!shared || shared->key != key)
		return false;
	scratch->kept = *shared;

	struct short_step step = plan_short_step(scratch, scratch->kept.short_rule);

	if (!is_in_window(scratch, step))
		return show_short_step(scratch, step);
	if (!fits_kept_frame(scratch, step))
		return false;
	if (scratch->kept.key != key || seal_kept_frame(scratch) != scratch->kept.seal) {
		shared->key = 0;
		return false;
	}
	if (!take_short_step(scratch, step))
		return false;
	if (scratch->kept.flags & KEPT_AMONG_KEPT)
		scratch->runtime.own_caller = scratch->record.user_frames;
	add_kept_entry(scratch);
	return true;
}

SHORT_CUT(walk_kept_frames, walk_kept_frame);

#define KEEPING_RUNTIME_BIT(name, parts) | ((parts)&KEEPS_FRAMES ? 1U << RUNTIME_##name : 0)

/* A search that is sure to fail would still cost a cache miss. */
static __always_inline bool may_have_kept_frames(const struct scratch *scratch)
{
	return scratch->runtime_count &&
	       (0 RUNTIMES(KEEPING_RUNTIME_BIT)) >> scratch->runtime.description.kind % 32 & 1;
}
