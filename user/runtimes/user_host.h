/* Userspace as the host of the runtimes' walks: runtimes/walk.h says what a host provides. */
#pragma once

#include "include/runtime.h"
#include "include/words.h"
#include "unwind/finish.h"

typedef struct runtime_host {
	struct runtime_walk runtime;
	struct runtime_cache runtime_cache;
	struct unwind_state state;
	_Alignas(8) uint8_t attachment_bytes[MAX_ATTACHMENT_BYTES];

	struct target_memory *memory;
	struct stack_memory *stack;
	const struct walked_frame *frames; /* of a sleeping thread */
	size_t frame_count;
	struct buffer attachments; /* what BPF would have sent with the record */
} runtime_host;

#define HOST_READS_LATE true
#define OPAQUE(variable) ((void)0)
#define WALK_FUNCTION(name, host, ...) static inline __u64 name(runtime_host *host WORDS(__VA_ARGS__))
#define WALK_LOOP(name, step, limit)                            \
	static inline void name(runtime_host *host)             \
	{                                                       \
		for (int i = 0; i < (limit) && step(host); i++) \
			continue;                               \
	}                                                       \
	_Static_assert((limit) > 0, "a loop has a limit")

static inline bool host_read(runtime_host *host, void *to, __u64 size, __u64 address)
{
	return target_memory_read(host->memory, address, to, size);
}

static inline __u64 host_word(runtime_host *host, __u64 address)
{
	return target_memory_word(host->memory, address);
}

static inline bool host_read_stack(runtime_host *host, __u64 address, __u64 *word)
{
	return stack_memory_read(host->stack, address, word);
}

static inline bool host_native_frame(runtime_host *host, __u64 index, struct walked_frame *frame)
{
	if (index < host->frame_count)
		*frame = host->frames[index];
	return index < host->frame_count;
}

static inline bool host_send(runtime_host *host, enum attachment_kind kind, __u64 address, __u64 size)
{
	struct attachment_record header = {
		.type = RECORD_ATTACHMENT, .kind = kind, .size = size, .address = address
	};

	buffer_append(&host->attachments, &header, sizeof(header));
	buffer_append(&host->attachments, host->attachment_bytes, size);
	return true;
}

static inline void host_copy(void *to, const void *from, __u64 size)
{
	memcpy(to, from, size);
}
