/* Finding the sampled thread's execution context, which is that of the fiber that the thread is running. */
#pragma once

#include "runtimes/ruby/objects.h"
#include "runtimes/tls_walk.h"

#define RUBY_MAX_THREADS 4096

RUNTIME_INLINE bool ruby_read_context(runtime_host *host, __u64 address)
{
	struct ruby_walk *walk = ruby_state(host);

	return host_read(host, walk->context, sizeof(walk->context), address) &&
	       walk->context[RB_CONTEXT_STACK];
}

RUNTIME_INLINE __u64 *ruby_known_thread(runtime_host *host)
{
	return &ruby_state(host)
			->known_threads[runtime_mix(host->runtime.process_key, host->runtime.thread_pointer) %
					RUBY_KNOWN_THREADS];
}

/* A thread that has ended may have had the same pthread_t, but has no stack. */
WALK_FUNCTION(ruby_try_thread, host, thread)
{
	const struct ruby_layout *layout = ruby_layout(host);

	if (!thread || !runtime_is_own_thread(host, runtime_word(host, thread + layout->thread_id)))
		return false;

	__u64 context = runtime_word(host, thread + layout->thread_context);

	return runtime_word(host, context + layout->context_thread) == thread &&
	       ruby_read_context(host, context);
}

/* The threads are a ring, and each begins with its link. Returns whether to go on. */
WALK_FUNCTION(ruby_seek_thread, host)
{
	struct ruby_walk *walk = ruby_state(host);

	if (ruby_try_thread(host, walk->thread)) {
		*ruby_known_thread(host) = walk->thread;
		return false;
	}
	walk->thread = runtime_word(host, walk->thread);
	return walk->thread && walk->thread != walk->first_thread;
}

WALK_LOOP(ruby_seek_threads, ruby_seek_thread, RUBY_MAX_THREADS);

/* Fills walk->context. False for a thread that is not Ruby's. */
RUNTIME_INLINE bool ruby_find_context(runtime_host *host)
{
	const struct ruby_facts *facts = ruby_facts(host);
	struct ruby_walk *walk = ruby_state(host);

	if (!facts->current_context)
		return ruby_read_context(host,
					 runtime_word(host, runtime_tls_address(host, &facts->own_context)));
	walk->context[RB_CONTEXT_STACK] = 0;
	if (ruby_try_thread(host, *ruby_known_thread(host)))
		return true;
	walk->thread = walk->first_thread =
		runtime_word(host, runtime_word(host, facts->current_context) + facts->layout.context_thread);
	ruby_seek_threads(host);
	return walk->context[RB_CONTEXT_STACK];
}
