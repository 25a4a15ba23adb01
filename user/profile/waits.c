/*
 * Separates the function that waits from the library and kernel functions that pass the wait on to the
 * scheduler.
 */
#include "profile/waits.h"

#include "base/gil_labels.h"
#include "base/text.h"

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

static enum site_rank rank_of(const struct profile *profile, const struct profile_function *function)
{
	static const char *const scheduler[] = { "__schedule",       "schedule",       "io_schedule",
						 "preempt_schedule", "try_to_wake_up", "ttwu_",
						 "wake_up_",         "__wake_up",      NULL };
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

bool wait_is_state_name(const char *name)
{
	for (enum thread_state state = STATE_SLEEPING; name[0] == '[' && state < STATE_COUNT; state++) {
		size_t len = strlen(thread_state_name(state));

		if (strncmp(name + 1, thread_state_name(state), len) == 0 && strcmp(name + 1 + len, "]") == 0)
			return true;
	}
	return false;
}

/* What is known of a stack, were a wait to follow it. */
struct candidate {
	stack_id site;
	stack_id callee;     /* of the site */
	stack_id user_leaf;  /* the innermost frame outside the kernel */
	enum site_rank rank; /* of the stack's own leaf */
	stack_id gil;        /* these three as in struct wait_parts */
	stack_id holder;
	stack_id holder_site;
};

/* In a stripped program the unnamed caller is the site: a named function far above it would be `main`. */
static void choose_site(struct candidate *candidates, stack_id id, stack_id parent)
{
	struct candidate *own = &candidates[id], *above = &candidates[parent];
	enum site_rank best = candidates[above->site].rank;

	own->user_leaf = own->rank >= RANK_PLUMBING ? id : above->user_leaf;
	if (best > own->rank && !(best == RANK_NATIVE && own->rank == RANK_UNNAMED)) {
		own->site = above->site;
		own->callee = above->site == parent ? id : above->callee;
	} else if (own->rank != RANK_LABEL) {
		own->site = id;
	}
}

static void note_gil(struct candidate *own, const struct candidate *above, stack_id id, const char *name)
{
	own->gil = !strcmp(name, GIL_WAIT_LABEL) ? id : above->gil;
	own->holder = own->gil && text_starts_with(name, GIL_HOLDER_LABEL) ? id : above->holder;
	own->holder_site =
		own->holder && text_starts_with(name, GIL_HOLDER_FUNCTION_LABEL) ? id : above->holder_site;
}

static stack_id call_of(const struct profile *profile, const struct candidate *candidate)
{
	if (candidate->gil)
		return candidate->gil;
	if (!candidate->user_leaf || candidate->site == candidate->user_leaf || !candidate->callee)
		return 0;
	return profile_leaf(profile, candidate->callee)->flags & FUNCTION_UNNAMED ? candidate->user_leaf
										  : candidate->callee;
}

static enum site_rank waker_rank(const struct candidate *candidate)
{
	return candidate->rank == RANK_UNNAMED ? RANK_NATIVE : candidate->rank;
}

/* The waker's frames run from its leaf to its root, so of equal ones the first is the innermost. */
struct wait_parts *wait_parts_by_stack(const struct profile *profile)
{
	struct wait_parts *parts = xcalloc(profile->stacks.len, sizeof(*parts));
	AUTO_FREE struct candidate *candidates = xcalloc(profile->stacks.len, sizeof(*candidates));
	AUTO_FREE uint8_t *ranks = xcalloc(profile->functions.len, sizeof(*ranks));

	for (function_id id = 0; id < profile->functions.len; id++)
		ranks[id] = rank_of(profile, &profile->functions.items[id]);
	for (stack_id id = 1; id < profile->stacks.len; id++) {
		stack_id parent = profile->stacks.items[id].parent;
		const struct candidate *above = &candidates[parent];
		const char *name = profile_text(profile, profile_leaf(profile, id)->name);

		candidates[id].rank = ranks[profile_leaf(profile, id) - profile->functions.items];
		choose_site(candidates, id, parent);
		note_gil(&candidates[id], above, id, name);
		parts[id] = parts[parent];
		if (wait_is_state_name(name))
			parts[id] = (struct wait_parts){
				id,         above->site,   call_of(profile, above),
				above->gil, above->holder, .holder_site = above->holder_site
			};
		else if (parent && parts[id].state == parent)
			parts[id].waker = id;
		else if (parts[id].state &&
			 waker_rank(&candidates[id]) > waker_rank(&candidates[parts[id].waker_site]))
			parts[id].waker_site = id;
	}
	return parts;
}
