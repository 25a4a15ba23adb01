/*
 * Separates the function that waits from the library and kernel functions that pass the wait on to the
 * scheduler.
 */
#include "profile/waits.h"

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++) {
		if (strncmp(text, *prefixes, strlen(*prefixes)) == 0)
			return true;
	}
	return false;
}

static bool equals_any(const char *text, const char *const *choices)
{
	for (; *choices; choices++) {
		if (strcmp(text, *choices) == 0)
			return true;
	}
	return false;
}

/* By library where there is one, and by name for static binaries and runtimes that are linked in. */
static bool is_native_plumbing(const char *module, const char *name)
{
	static const char *const modules[] = { "libc.so",   "libc-",  "libc.musl", "libpthread", "ld-",
					       "libstdc++", "libc++", "libgomp",   "libomp",     "libuv",
					       "libevent",  "[vdso]", "libjvm",    NULL };
	static const char *const prefixes[] = {
		"__",         "_IO_",     "pthread_", "futex",      "lll_",        "sem_",
		"std::",      "<std::",   "core::",   "<core::",    "parking_lot", "boost::",
		"absl::",     "runtime.", "runtime/", "sync.",      "syscall.",    "internal/",
		"time.Sleep", "epoll_",   "uv_",      "void std::", NULL
	};
	static const char *const names[] = {
		"syscall", "read",  "write",   "poll",  "ppoll",     "select",    "accept",
		"accept4", "recv",  "recvmsg", "sleep", "usleep",    "nanosleep", "clock_nanosleep",
		"pause",   "wait4", "waitpid", "fsync", "fdatasync", NULL
	};

	return starts_with_any(module, modules) || starts_with_any(name, prefixes) || equals_any(name, names);
}

static bool is_runtime_plumbing(const char *file, const char *name)
{
	static const char *const files[] = { "threading.py", "queue.py",      "selectors.py",
					     "socket.py",    "subprocess.py", NULL };
	static const char *const prefixes[] = { "java.", "jdk.", "sun.", "Interpreter", NULL };

	return equals_any(basename(file), files) || starts_with_any(name, prefixes);
}

/* How well a function tells the user where in the program a wait is. */
enum site_rank {
	RANK_LABEL,
	RANK_SCHEDULER,
	RANK_KERNEL,
	RANK_PLUMBING,
	RANK_UNNAMED,
	RANK_NATIVE,
	RANK_RUNTIME,
};

static enum site_rank rank_of(const struct profile *profile, stack_id stack)
{
	static const char *const scheduler[] = { "__schedule",       "schedule",       "io_schedule",
						 "preempt_schedule", "try_to_wake_up", "ttwu_",
						 "wake_up_",         "__wake_up",      NULL };
	const struct profile_function *function = profile_leaf(profile, stack);
	const char *name = profile_text(profile, function->name);

	switch (function->kind) {
	case KIND_KERNEL:
		return starts_with_any(name, scheduler) ? RANK_SCHEDULER : RANK_KERNEL;
	case KIND_JIT:
	case KIND_INTERPRETED:
		return is_runtime_plumbing(profile_text(profile, function->file), name) ? RANK_PLUMBING
											: RANK_RUNTIME;
	case KIND_NATIVE:
		if (is_native_plumbing(profile_text(profile, profile->modules.items[function->module].name),
				       name))
			return RANK_PLUMBING;
		return function->flags & FUNCTION_UNNAMED ? RANK_UNNAMED : RANK_NATIVE;
	default:
		return RANK_LABEL;
	}
}

bool wait_is_state_frame(const struct profile *profile, stack_id stack)
{
	const char *name = profile_text(profile, profile_leaf(profile, stack)->name);

	for (enum thread_state state = STATE_SLEEPING; name[0] == '[' && state < STATE_COUNT; state++) {
		size_t len = strlen(thread_state_name(state));

		if (strncmp(name + 1, thread_state_name(state), len) == 0 && strcmp(name + 1 + len, "]") == 0)
			return true;
	}
	return false;
}

static stack_id parent_of(const struct profile *profile, stack_id stack)
{
	return profile->stacks.items[stack].parent;
}

/* In a stripped program the unnamed caller is the site: a named function far above it would be `main`. */
static void find_site(const struct profile *profile, struct wait_parts *parts)
{
	enum site_rank best = RANK_LABEL;
	stack_id callee = 0, user_leaf = 0;

	for (stack_id at = parent_of(profile, parts->state); at; callee = at, at = parent_of(profile, at)) {
		enum site_rank rank = rank_of(profile, at);

		if (rank >= RANK_PLUMBING && !user_leaf)
			user_leaf = at;
		if (rank <= best || (rank == RANK_NATIVE && best == RANK_UNNAMED))
			continue;
		best = rank;
		parts->site = at;
		parts->call = at == user_leaf || !user_leaf ? 0 : callee;
	}
	if (parts->call && (profile_leaf(profile, parts->call)->flags & FUNCTION_UNNAMED))
		parts->call = user_leaf;
}

/* The waker's frames run from its leaf to its root, so the innermost is the last one met from `stack`. */
static void find_waker(const struct profile *profile, stack_id stack, struct wait_parts *parts)
{
	enum site_rank best = RANK_SCHEDULER;

	for (stack_id at = stack; at != parts->state; at = parent_of(profile, at)) {
		enum site_rank rank = rank_of(profile, at);

		rank = rank == RANK_UNNAMED ? RANK_NATIVE : rank;
		if (parent_of(profile, at) == parts->state) {
			parts->waker = at;
		} else if (rank >= best) {
			best = rank;
			parts->waker_site = at;
		}
	}
}

struct wait_parts wait_parts_of(const struct profile *profile, stack_id stack)
{
	struct wait_parts parts = { .state = stack };

	while (parts.state && !wait_is_state_frame(profile, parts.state))
		parts.state = parent_of(profile, parts.state);
	if (parts.state) {
		find_site(profile, &parts);
		find_waker(profile, stack, &parts);
	}
	return parts;
}
