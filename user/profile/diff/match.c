/* Matches functions by name alone: file names, lines and addresses all move from one build to the next. */
#include "profile/diff/match.h"

#include "profile/waits.h"

static uint64_t build_key(struct profile *paths, const struct profile *profile,
			  const struct profile_module *module)
{
	return pack_pair(profile_string(paths, profile_text(profile, module->name)),
			 profile_string(paths, profile_text(profile, module->build_id)));
}

void diff_find_rebuilt(struct profile *paths, const struct profile *const *runs, size_t run_count,
		       struct hashmap *rebuilt)
{
	/* By build: one more than the number of runs in a row, from the first, that have it. */
	CLEANUP(hashmap_free) struct hashmap streaks = { 0 };
	CLEANUP(hashmap_free) struct hashmap builds_by_name = { 0 };

	for (size_t run = 0; run < run_count; run++) {
		VEC_EACH(module, &runs[run]->modules) {
			uint64_t key = build_key(paths, runs[run], module),
				 streak = hashmap_get(&streaks, key);

			if (!streak)
				hashmap_put(&builds_by_name, key >> 32,
					    hashmap_get(&builds_by_name, key >> 32) + 1);
			streak = MAX(streak, 1);
			hashmap_put(&streaks, key, streak + (streak == run + 1));
		}
	}
	HASHMAP_EACH(build, &streaks)
		if (build->number <= run_count && hashmap_get(&builds_by_name, build->key >> 32) > 1)
			hashmap_put(rebuilt, build->key, true);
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
			    const struct hashmap *rebuilt)
{
	AUTO_FREE bool *was_rebuilt = xcalloc(profile->modules.len, sizeof(*was_rebuilt));
	AUTO_FREE struct wait_parts *waits = wait_parts_by_stack(profile);
	AUTO_FREE frame_id *frames = xcalloc(profile->functions.len + 1, sizeof(*frames));
	AUTO_FREE bool *ends_wait = xcalloc(profile->stacks.len, sizeof(*ends_wait));
	stack_id *matched = xcalloc(profile->stacks.len, sizeof(*matched));

	for (module_id id = 1; id < profile->modules.len; id++)
		was_rebuilt[id] =
			hashmap_get(rebuilt, build_key(paths, profile, &profile->modules.items[id]));
	for (function_id id = 0; id < profile->functions.len; id++) {
		const struct profile_function *function = &profile->functions.items[id];

		frames[id] = match_function(paths, profile, function, was_rebuilt[function->module]);
	}
	for (stack_id id = 1; id < profile->stacks.len; id++) {
		struct profile_stack stack = profile->stacks.items[id];

		ends_wait[id] = ends_wait[stack.parent] || (profile_leaf(profile, id)->kind == KIND_LABEL &&
							    waits[id].waker == id && waits[id].site);
		matched[id] = ends_wait[id]
				      ? matched[stack.parent]
				      : profile_stack(paths, matched[stack.parent],
						      frames[profile->frames.items[stack.frame].function]);
	}
	return matched;
}
