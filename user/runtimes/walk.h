/*
 * What a runtime's walk.h is written with. A walk is compiled twice, for BPF and for userspace. Each is a
 * host, and provides:
 *
 *   runtime_host               has `runtime` (struct runtime_walk), `runtime_cache`, `state` (the frame's
 *                              registers), and `attachment_bytes`, which any call that adds an entry may
 *                              overwrite
 *   WALK_FUNCTION, WALK_LOOP   see bpf/functions.h
 *   OPAQUE(variable)           keeps the compiler from removing a bound that the verifier needs
 *   host_read()                reads the target's memory; on failure it writes zeros
 *   host_word()                the same for one word, which it returns
 *   host_read_stack()          reads a word of the stack as it was at the sample
 *   host_native_frame()        a frame that the native walk has passed, for NAME_add_frames; 0 is the leaf
 *   HOST_READS_LATE            whether host_read() may see a later moment than that
 *   host_send(), host_copy()   send `attachment_bytes`; copy a number of bytes that is not constant
 */
#pragma once

#ifdef __bpf__
#include "bpf/runtime_host.h"
#else
#include "runtimes/user_host.h"
#endif

#define RUNTIME_INLINE static inline __attribute__((always_inline))

/* The runtime's own types for description.facts and for the state that runtimes share. */
#define RUNTIME_FACTS(host, type) ((const type *)(host)->runtime.description.facts)
#define RUNTIME_STATE(host, type) ((type *)(host)->runtime.state)
#define RUNTIME_TYPES_FIT(facts_type, state_type)                                                \
	_Static_assert(sizeof(facts_type) <= sizeof(((struct runtime_description *)0)->facts) && \
			       sizeof(state_type) <= sizeof(((struct runtime_walk *)0)->state),  \
		       "a runtime's facts and state must fit their places")

/* 0 if it cannot be read. */
RUNTIME_INLINE __u64 runtime_word(runtime_host *host, __u64 address)
{
	return host_word(host, address);
}

/* Whether `pthread`, a pthread_t of the target, is the sampled thread. */
RUNTIME_INLINE bool runtime_is_own_thread(runtime_host *host, __u64 pthread)
{
	enum {
		CONTROL_BLOCK_REACH =
			4096, /* a pthread_t is the thread pointer, or on arm64 lies just below it */
		ARM64_GLIBC_TID = 208,
		ARM64_MUSL_TID = 32, /* its structure begins with a pointer to itself */
	};

	if (host->runtime.thread_pointer - pthread < CONTROL_BLOCK_REACH)
		return true;
	if (!host->runtime.main_tid)
		return false;

	__u64 tid_offset = runtime_word(host, pthread) == pthread ? ARM64_MUSL_TID : ARM64_GLIBC_TID;

	return (__u32)runtime_word(host, pthread + tid_offset) == host->runtime.main_tid;
}

/* Whether the native walk has reached a frame that the description watches: runtime.native.watched. */
RUNTIME_INLINE bool runtime_has_watched_frame(const runtime_host *host)
{
	return host->runtime.native.watched_kind == host->runtime.description.kind + 1U;
}

/* Reads the start of a structure into `block`, an array of `words` words. `words` is a power of two. */
RUNTIME_INLINE bool runtime_read_block(runtime_host *host, __u64 *block, __u64 words, __u64 size,
				       __u64 address)
{
	OPAQUE(size);
	return size <= words * 8 && host_read(host, block, size, address);
}

/* The field at `offset` in such a block, with what follows it in its word. */
RUNTIME_INLINE __u64 runtime_field(const __u64 *block, __u64 words, __u64 offset)
{
	OPAQUE(offset);
	return block[offset / 8 % words] >> offset % 8 * 8;
}

/* The same in fewer instructions, for a field that is a whole word. */
RUNTIME_INLINE __u64 runtime_word_field(const __u64 *block, __u64 words, __u64 offset)
{
	OPAQUE(offset);
	return block[offset / 8 % words];
}

/* Sends the entries that are waiting. The host does this at the end of a walk. */
RUNTIME_INLINE bool runtime_flush(runtime_host *host)
{
	__u64 size = host->runtime.entry_count * sizeof(struct runtime_entry);

	host->runtime.entry_count = 0;
	OPAQUE(size);
	if (!size || size > sizeof(host->runtime.entries))
		return false;
	host_copy(host->attachment_bytes, host->runtime.entries, size);
	if (host_send(host, ATTACHMENT_RUNTIME_FRAMES, 0, size))
		return true;
	host->runtime.has_lost_entries = true;
	return false;
}

/* The next entry, all zero but for its type and runtime. Fill it in, then call runtime_commit(). */
RUNTIME_INLINE struct runtime_entry *runtime_next_entry(runtime_host *host, enum runtime_entry_type type)
{
	__u64 index = host->runtime.entry_count;

	OPAQUE(index);

	struct runtime_entry *entry = &host->runtime.entries[index % ENTRIES_PER_ATTACHMENT];

	*entry = (struct runtime_entry){ .type = type, .runtime = host->runtime.description.kind };
	return entry;
}

/* False if entries were lost. A walk over heap frames must then end, or it would leave a gap. */
RUNTIME_INLINE bool runtime_commit(runtime_host *host)
{
	return ++host->runtime.entry_count < ENTRIES_PER_ATTACHMENT || runtime_flush(host);
}

/* Ends a group of heap frames, or all of them. */
RUNTIME_INLINE bool runtime_add_marker(runtime_host *host, enum runtime_entry_type type, __u64 stack_addr)
{
	runtime_next_entry(host, type)->id = stack_addr;
	return runtime_commit(host);
}

/* Code that is new wakes userspace, to read its name while it exists. `key` is a hash, and includes
 * runtime.process_key. */
RUNTIME_INLINE void runtime_report_code(runtime_host *host, __u64 key)
{
	/*
	 * Two places for each key, or two functions of one stack could push each other out in every sample.
	 */
	__u32 *reported = &host->runtime_cache.reported_codes[key % (REPORTED_CODES / 2) * 2];
	__u32 mark = key >> 32;

	if (reported[0] != mark && reported[1] != mark) {
		reported[1] = reported[0];
		reported[0] = mark;
		host->runtime.has_new_code = true;
	}
}

/* Names the frame whose rule is wanted. */
RUNTIME_INLINE void runtime_add_stepped_at(runtime_host *host, __u8 code_kind, __u64 id, __u32 check,
					   __u32 position)
{
	struct runtime_entry *entry = runtime_next_entry(host, ENTRY_STEPPED);

	entry->id = id;
	entry->check = check;
	entry->code_kind = code_kind;
	entry->position = position;
	entry->native_frame = host->runtime.native_frame;
	runtime_report_code(host, runtime_code_key(host->runtime.process_key, entry));
	runtime_commit(host);
}

RUNTIME_INLINE void runtime_add_stepped(runtime_host *host, __u8 code_kind, __u64 id, __u32 check)
{
	runtime_add_stepped_at(host, code_kind, id, check, 0);
}

RUNTIME_INLINE __u32 runtime_sent_mark(const runtime_host *host, __u64 id)
{
	return id >> 32 ^ host->runtime.time_ns >> CODE_RESEND_BITS;
}

/* For a walk that sends the text of its functions. `id` is a hash, and includes runtime.process_key. */
RUNTIME_INLINE bool runtime_must_send_code(const runtime_host *host, __u64 id)
{
	return host->runtime_cache.reported_codes[id % REPORTED_CODES] != runtime_sent_mark(host, id);
}

/* Sends `size` bytes of `attachment_bytes`, for describe() to name the entries with this id. */
RUNTIME_INLINE void runtime_send_code(runtime_host *host, __u64 id, __u64 size)
{
	if (host_send(host, ATTACHMENT_CODE, id, (size + 7) & ~7ULL))
		host->runtime_cache.reported_codes[id % REPORTED_CODES] = runtime_sent_mark(host, id);
}

/*
 * A key lasts for some seconds, in case a read had failed. The period goes into the highest bits.
 * Otherwise an address would get the key that its neighbour had in an earlier period.
 */
RUNTIME_INLINE __u64 runtime_memo_key(const runtime_host *host, __u64 facts)
{
	return runtime_mix(host->runtime.process_key + (host->runtime.time_ns >> 33 << 48), facts);
}

/*
 * Each read of the target costs about as much as a native frame, so a walk may keep two values that took it
 * many. `facts` is a hash of what it has just read. Either that determines the values, or the walk checks
 * them later.
 */
WALK_FUNCTION(runtime_remember, host, facts, first, second)
{
	__u64 key = runtime_memo_key(host, facts);

	host->runtime_cache.memos[key % RUNTIME_MEMOS] = (struct runtime_memo){ key, first, second };
	return 0;
}

/* Those values, or zeros. */
RUNTIME_INLINE struct runtime_memo runtime_recall(const runtime_host *host, __u64 facts)
{
	__u64 key = runtime_memo_key(host, facts);
	const struct runtime_memo *memo = &host->runtime_cache.memos[key % RUNTIME_MEMOS];

	return memo->key == key ? *memo : (struct runtime_memo){ 0 };
}

/* The first three words of the structure at `address`, and the word that holds the byte at `offset`. */
RUNTIME_INLINE __u64 runtime_witness(__u64 address, __u64 offset)
{
	return address | (offset < 16 ? 2 : offset / 8) << WITNESS_ADDRESS_BITS;
}

/*
 * Says that the rule and the entry that were just given hold for every frame with this return address, for as
 * long as the witnesses are unchanged. BPF then passes such frames without asking the runtime. Unused
 * witnesses are 0, and come last.
 */
RUNTIME_INLINE void runtime_keep_frame(runtime_host *host, enum kept_flag flags, __u64 first, __u64 second,
				       __u64 third)
{
	host->runtime.keep = (struct keep_request){ { first, second, third }, flags };
}
