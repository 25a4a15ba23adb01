/*
 * What the runtimes' walks are written on, once for BPF and for userspace. The includer first defines
 *
 *     runtime_host, a struct with `struct runtime_walk runtime`, `attachment_bytes` and each runtime's own
 * state; RUNTIME_FUNCTION, the storage class of a step, which BPF's verifier checks by itself;
 *     OPAQUE(variable), which hides a value from the optimiser;
 *     bool host_read(runtime_host *host, void *to, __u64 size, __u64 address);
 *     bool host_send(runtime_host *host, enum attachment_kind kind, __u64 address, __u64 size), from
 * attachment_bytes; void host_copy(void *to, const void *from, __u64 size).
 */
#pragma once

#include "include/records.h"
#include "include/runtime.h"

#define RUNTIME_INLINE static inline __attribute__((always_inline))

RUNTIME_INLINE __u64 runtime_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

/* Call once the description is in place. */
RUNTIME_INLINE void runtime_begin(runtime_host *host, const struct sample_record *record)
{
	host->runtime.thread_pointer = record->thread_pointer;
	host->runtime.time_ns = record->time_ns;
	host->runtime.process_key = runtime_mix(record->start_ns, (__u64)record->pid << 32 | record->exec_id);
	host->runtime.entry_count = 0;
}

/* 0 if it cannot be read. */
RUNTIME_INLINE __u64 runtime_word(runtime_host *host, __u64 address)
{
	__u64 word = 0;

	host_read(host, &word, sizeof(word), address);
	return word;
}

WALK_FUNCTION(runtime_flush, host)
{
	__u64 size = host->runtime.entry_count * sizeof(struct runtime_entry);

	host->runtime.entry_count = 0;
	OPAQUE(size);
	if (!size || size > sizeof(host->runtime.entries))
		return false;
	host_copy(host->attachment_bytes, host->runtime.entries, size);
	return host_send(host, ATTACHMENT_INTERPRETED, 0, size);
}

/* False if the walk should end, because what it has found could not be sent. */
RUNTIME_INLINE bool runtime_add(runtime_host *host, struct runtime_entry entry)
{
	__u64 index = host->runtime.entry_count++;

	OPAQUE(index);
	host->runtime.entries[index % ENTRIES_PER_ATTACHMENT] = entry;
	return host->runtime.entry_count < ENTRIES_PER_ATTACHMENT || runtime_flush(host);
}

/* Where it is noted that the code with this id has been sent, and in `*mark` what to note. */
RUNTIME_INLINE __u64 *runtime_sent_slot(runtime_host *host, __u64 id, __u64 *mark)
{
	*mark = id ^ host->runtime.time_ns >> CODE_RESEND_BITS;
	return &host->runtime.sent_codes[id % SENT_CODES];
}
