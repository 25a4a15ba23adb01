/* Reading a thread-local variable in a walk. tls.h finds the variable. */
#pragma once

#include "runtimes/tls.h"
#include "runtimes/walk.h"

/* The address of the sampled thread's copy. It is 0, or cannot be read, if the thread has none yet. */
RUNTIME_INLINE __u64 runtime_tls_address(runtime_host *host, const struct tls_variable *variable)
{
	if (!variable->module)
		return host->runtime.thread_pointer + variable->offset;

	__u64 dtv = runtime_word(host, host->runtime.thread_pointer + variable->dtv_offset);

	/* A thread's table grows only when the thread first uses a library that was loaded later. */
	if (runtime_word(host, dtv + variable->dtv_length_offset) < variable->module)
		return 0;

	__u64 block = runtime_word(host, dtv + (__u64)variable->module * variable->dtv_entry_size);

	return block + 1 > 1 ? block + variable->offset : 0; /* glibc marks a missing block with -1 */
}
