/*
 * The kernel names the function of each system call after it. That frame is absent in the entry and exit
 * code, and if the function ends with a tail call. Then the name is that of the other samples which entered
 * the kernel from the same stack, or else that of libc's wrapper.
 */
#include "profile/classify/system_calls.h"

#include "base/text.h"
#include "profile/classify/state_frames.h"
#include "profile/classify/wildcards.h"

#define SEVERAL_CALLS UINT32_MAX

struct place {
	stack_id caller;    /* the innermost frame outside the kernel */
	uint32_t seen_call; /* if this is a caller: what its other samples name */
	bool is_in_call;
	bool has_ended; /* at a wait's state frame */
};

/* What follows one of the prefixes, without a compiler's suffix; or 0. */
static uint32_t name_after(struct system_calls *calls, const char *name, const char *const *prefixes)
{
	for (; *prefixes; prefixes++) {
		if (text_starts_with(name, *prefixes)) {
			name += strlen(*prefixes);
			return interner_add_bytes(&calls->names, name, strcspn(name, ".@"));
		}
	}
	return 0;
}

static uint32_t call_of_kernel_function(struct system_calls *calls, const char *name)
{
	return name_after(calls, name, ANY_OF("__x64_sys_", "__arm64_sys_", "__se_sys_", "__do_sys_"));
}

static uint32_t call_of_wrapper(struct system_calls *calls, const struct profile *profile, stack_id stack)
{
	const struct profile_function *function = profile_leaf(profile, stack);
	const char *name = profile_text(profile, function->name);

	if (!wildcards_match(ANY_OF("libc.so*", "libc-*", "libpthread*", "ld-musl*"),
			     profile_text(profile, profile->modules.items[function->module].name)) ||
	    (function->flags & FUNCTION_UNNAMED) || strstr(name, "syscall"))
		return 0;
	if (wildcards_match(ANY_OF("*futex*", "*lll_*"), name))
		return interner_add(&calls->names, "futex");
	return name_after(calls, name, ANY_OF("__GI___libc_", "__libc_", "__GI___", "__GI_", "__", ""));
}

static void name_from_kernel_frames(struct system_calls *calls, const struct profile *profile,
				    struct place *places)
{
	for (stack_id id = 1; id < profile->stacks.len; id++) {
		stack_id parent = profile->stacks.items[id].parent;
		const struct profile_function *function = profile_leaf(profile, id);
		const char *name = profile_text(profile, function->name);
		struct place *place = &places[id];

		*place = places[parent];
		place->seen_call = 0;
		calls->by_stack[id] = calls->by_stack[parent];
		if (function->kind == KIND_LABEL)
			place->has_ended |= wait_is_state_name(name);
		if (function->kind == KIND_LABEL || place->has_ended || calls->by_stack[id])
			continue;
		if (function->kind != KIND_KERNEL) {
			*place = (struct place){ .caller = id };
			continue;
		}
		calls->by_stack[id] = call_of_kernel_function(calls, name);
		place->is_in_call |=
			wildcards_match(ANY_OF("entry_SYSCALL*", "do_syscall_64", "el0_svc*"), name);

		uint32_t *seen = &places[place->caller].seen_call;

		if (calls->by_stack[id] && *seen != calls->by_stack[id])
			*seen = *seen ? SEVERAL_CALLS : calls->by_stack[id];
	}
}

void system_calls_find(struct system_calls *calls, const struct profile *profile)
{
	AUTO_FREE struct place *places = xcalloc(profile->stacks.len, sizeof(*places));

	*calls = (struct system_calls){ .by_stack = xcalloc(profile->stacks.len, sizeof(uint32_t)) };
	interner_add(&calls->names, "");
	name_from_kernel_frames(calls, profile, places);
	for (stack_id id = 1; id < profile->stacks.len; id++) {
		stack_id caller = places[id].caller;

		if (calls->by_stack[id] || !places[id].is_in_call || !caller)
			continue;
		if (!places[caller].seen_call)
			places[caller].seen_call = call_of_wrapper(calls, profile, caller) ?: SEVERAL_CALLS;
		if (places[caller].seen_call != SEVERAL_CALLS)
			calls->by_stack[id] = places[caller].seen_call;
	}
}

void system_calls_free(struct system_calls *calls)
{
	interner_free(&calls->names);
	free(TAKE(calls->by_stack));
}
