/* BPF as the host of the runtimes' walks: see include/runtime_walk.h. */
#pragma once

#include "bpf/attachments.h"

typedef struct scratch runtime_host;

static __always_inline bool host_read(runtime_host *host __attribute__((unused)), void *to, __u64 size,
				      __u64 address)
{
	return !bpf_probe_read_user(to, size, (const void *)address);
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

#include "include/runtime_walk.h"
