/* Matches functions by name alone: file names, lines and addresses all move from one build to the next. */
#include "profile/diff_match.h"

#include "profile/waits.h"

static bool was_rebuilt(const struct profile *profile, const struct profile_module *module,
			const struct profile *const *runs, size_t run_count)
{
	bool has_other_build = false, lacks_same_build = false;

	for (const struct profile *const *run = runs; run < runs + run_count; run++) {
		bool has_same_build = false;

		VEC_EACH(other, &(*run)->modules) {
			bool is_same_build = strcmp(profile_text(*run, other->build_id),
						    profile_text(profile, module->build_id)) == 0;

			if (strcmp(profile_text(*run, other->name), profile_text(profile, module->name)) != 0)
				continue;
			has_same_build |= is_same_build;
			has_other_build |= !is_same_build;
		}
		lacks_same_build |= !has_same_build;
	}
	return has_other_build && lacks_same_build;
}

static size_t length_without_clone_suffix(const char *name)
{
	static const char *const suffixes[] = { ".constprop.", ".isra.",     ".part.",
						".llvm.",      ".lto_priv.", " [clone " };
	size_t len = strlen(name);

	for (size_t i = 0; i < ARRAY_LEN(suffixes); i++) {
		const char *found = strstr(name, suffixes[i]);
		const char *rest = found ? found + strlen(suffixes[i]) : "";

		if (found > name && (*rest == '.' || (*rest >= '0' && *rest <= '9')))
			len = MIN(len, (size_t)(found - name));
	}
	return len;
}

/* An offset means nothing in another build, so a rebuilt module's unnamed code becomes one function. */
static frame_id match_function(struct profile *paths, const struct profile *profile,
			       const struct profile_function *function, bool rebuilt)
{
	const char *name = profile_text(profile, function->name);
	const char *module = profile_text(profile, profile->modules.items[function->module].name);
	AUTO_FREE char *matched_name = rebuilt && (function->flags & FUNCTION_UNNAMED)
					       ? xasprintf("[%s]", module)
					       : xstrndup(name, length_without_clone_suffix(name));
	/* Folded files do not tell inlined, JIT and interpreted code apart, so only the name may. */
	bool is_user_code = function->kind != KIND_KERNEL && function->kind != KIND_LABEL;
	struct profile_function matched = { .name = profile_string(paths, matched_name),
					    .kind = is_user_code ? KIND_NATIVE : function->kind,
					    .language = profile_string(
						    paths, profile_text(profile, function->language)) };

	return profile_frame(paths, (struct profile_frame){ .address = NO_ADDRESS,
							    .function = profile_function(paths, matched) });
}

stack_id *diff_match_stacks(struct profile *paths, const struct profile *profile,
			    const struct profile *const *runs, size_t run_count)
{
	AUTO_FREE bool *rebuilt = xcalloc(profile->modules.len, sizeof(*rebuilt));
	AUTO_FREE frame_id *frames = xcalloc(profile->functions.len + 1, sizeof(*frames));
	AUTO_FREE bool *ends_wait = xcalloc(profile->stacks.len, sizeof(*ends_wait));
	stack_id *matched = xcalloc(profile->stacks.len, sizeof(*matched));

	for (module_id id = 1; id < profile->modules.len; id++)
		rebuilt[id] = was_rebuilt(profile, &profile->modules.items[id], runs, run_count);
	for (function_id id = 0; id < profile->functions.len; id++) {
		const struct profile_function *function = &profile->functions.items[id];

		frames[id] = match_function(paths, profile, function, rebuilt[function->module]);
	}
	for (stack_id id = 1; id < profile->stacks.len; id++) {
		struct profile_stack stack = profile->stacks.items[id];

		ends_wait[id] = ends_wait[stack.parent] ||
				(profile_leaf(profile, id)->kind == KIND_LABEL &&
				 wait_parts_of(profile, id).waker == id && wait_parts_of(profile, id).site);
		matched[id] = ends_wait[id]
				      ? matched[stack.parent]
				      : profile_stack(paths, matched[stack.parent],
						      frames[profile->frames.items[stack.frame].function]);
	}
	return matched;
}
