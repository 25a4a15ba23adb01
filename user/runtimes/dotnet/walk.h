/*
 * The rule for one frame in .NET's compiled, precompiled or stub code: docs/internals/dotnet.md has the
 * design. Each function whose name ends in _rule sets runtime.rule, or returns false.
 */
#pragma once

#include "runtimes/dotnet/rules.h"

RUNTIME_TYPES_FIT(struct dotnet_facts, struct dotnet_walk);

WALK_FUNCTION(dotnet_add_entry, host, kind, addr)
{
	const struct dotnet_walk *walk = dotnet_state(host);
	bool is_method = kind <= DOTNET_PRECOMPILED;

	runtime_add_stepped_at(host, kind, is_method ? walk->start : 0, is_method ? walk->check : 0,
			       is_method ? addr - walk->start : 0);
	return 0;
}

/*
 * The unwind data is proof enough, with three exceptions. An epilogue is known only by its instructions. Code
 * that is read late may have been replaced. And to stop a thread, the runtime replaces a return address by
 * that of a function of its own.
 */
RUNTIME_INLINE bool dotnet_is_caller_proven(runtime_host *host)
{
	__u64 return_addr = dotnet_return_addr(host);
	bool may_be_newer = HOST_READS_LATE && (dotnet_state(host)->section.flags & DOTNET_COLLECTIBLE);

	if (may_be_newer && !host->state.interrupted && !dotnet_follows_call(host, host->state.pc))
		return false;
	/* The step fails on the same word, and knows better why. */
	if (!return_addr)
		return true;
	if (!host->state.interrupted && !dotnet_is_in_runtime(host, return_addr) && !may_be_newer)
		return true;
	return dotnet_follows_call(host, return_addr);
}

/* Stubs have no unwind data, but they call nothing, and are called only by methods and by the runtime. */
RUNTIME_INLINE bool dotnet_proven_stub_rule(runtime_host *host, enum dotnet_code_kind kind)
{
	DOTNET_ROLLED
	for (int attempt = 0; attempt < DOTNET_STUB_DEPTHS; attempt++) {
		if (!host->state.interrupted || (attempt && kind == DOTNET_HELPER_STUB) ||
		    !dotnet_stub_rule(host, attempt))
			break;

		__u64 return_addr = dotnet_return_addr(host);

		if ((dotnet_is_in_runtime(host, return_addr) || dotnet_search_range_map(host, return_addr)) &&
		    dotnet_follows_call(host, return_addr))
			return true;
		if (dotnet_state(host)->was_unreadable)
			break;
	}
	return false;
}

RUNTIME_INLINE bool dotnet_frame_rule(runtime_host *host)
{
	enum dotnet_code_kind kind = dotnet_find_code(host, unwind_lookup_addr(&host->state));

	if (dotnet_state(host)->was_unreadable)
		return false;
	if (kind <= DOTNET_PRECOMPILED) {
		dotnet_add_entry(host, kind, unwind_lookup_addr(&host->state));
		return !host->state.sp_is_guess && dotnet_method_rule(host) && dotnet_is_caller_proven(host);
	}
	/* Without the proof, code that the runtime does not list may be another compiler's. */
	if (!dotnet_proven_stub_rule(host, kind))
		return false;
	dotnet_add_entry(host, kind, 0);
	return true;
}

WALK_FUNCTION(dotnet_find_rule, host)
{
	if (!DOTNET_IS_READABLE || !dotnet_facts(host)->range_map)
		return STOP_RUNTIME_FRAME;
	if (dotnet_frame_rule(host))
		return STOP_NOT_YET;
	/* BPF can read a page that the process has not touched only after userspace has. */
	return !HOST_READS_LATE && dotnet_state(host)->was_unreadable ? STOP_NO_TABLE : STOP_RUNTIME_FRAME;
}
