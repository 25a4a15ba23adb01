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

static __always_inline bool host_read_stack(runtime_host *host, __u64 address, __u64 *word)
{
	return stack_read(&host->window, address, word);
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
