/* BPF as the host of the runtimes' walks: runtimes/walk.h says what a host provides. */
#pragma once

#include "bpf/attachments.h"
#include "bpf/stack_window.h"

typedef struct scratch runtime_host;

#define HOST_READS_LATE false

static __always_inline bool host_read(runtime_host *host, void *to, __u64 size, __u64 address)
{
	return read_user(host, to, size, address);
}

static __always_inline __u64 host_word(runtime_host *host, __u64 address)
{
	return user_word(host, address);
}

static __always_inline bool host_read_stack(runtime_host *host, __u64 address, __u64 *word)
{
	return stack_read(&host->window, address, word);
}

/* Only the low half of a stack pointer is kept, so one of another stack than the leaf's may be wrong. */
static __always_inline bool host_native_frame(runtime_host *host, __u64 index, struct walked_frame *frame)
{
	__u64 at = host->record.kernel_frames + index;
	__u64 leaf_sp = host->runtime.native.leaf_sp;

	OPAQUE(at);
	if (index >= host->record.user_frames || at >= MAX_KERNEL_FRAMES + MAX_USER_FRAMES)
		return false;
	OPAQUE(index);
	frame->runtime_addr = host->frames[at];
	frame->stack_pointer = leaf_sp + (__u32)(host->stack_pointers[index % MAX_USER_FRAMES] - leaf_sp);
	return true;
}

static __always_inline bool host_send(runtime_host *host, enum attachment_kind kind, __u64 address,
				      __u64 size)
{
	return emit_attachment(host, kind, address, size);
}

static __always_inline void host_copy(void *to, const void *from, __u64 size)
{
	bpf_probe_read_kernel(to, size, from);
}
