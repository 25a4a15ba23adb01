#include "record/symbolize/hidden_inlines.h"

#include "profile/classify/own_code.h"
#include "profile/classify/wildcards.h"

/* Functions that do next to nothing but run the code that they were given. */
static const wildcards rust_callers = ANY_OF(
	"std::*__rust_begin_short_backtrace*", "core::ops::function::*", "*as core::ops::function::Fn*",
	"std::thread::*closure*", "std::panicking::*", "std::rt::lang_start*",
	"std::thread::local::LocalKey*", "*as core::iter::traits::iterator::Iterator>::*", "core::iter::*",
	"*::SpecFromIter*", "*as core::future::future::Future>::poll*", "tokio::runtime::task::*::poll*",
	"rayon::iter::*");
static const wildcards cxx_callers =
	ANY_OF("std::thread::_State_impl<*", "std::_Function_handler<*", "std::*__thread_proxy<*",
	       "void* std::*__thread_proxy<*", "std::*__function::__func<*");

/* The fix, if the function may hide another; else NULL. */
static const char *fix_for(const struct profile *profile, const struct profile_function *function)
{
	const char *name = profile_text(profile, function->name);

	if (function->kind != KIND_NATIVE || function->file || !strstr(name, "::"))
		return NULL;
	if (wildcards_match(rust_callers, name))
		return "build it with debug = true in Cargo's profile, or give its debug file with --debug-dir";
	return wildcards_match(cxx_callers, name)
		       ? "build it with -g, or give its debug file with --debug-dir"
		       : NULL;
}

void hidden_inlines_note(const struct profile *profile, struct findings *findings)
{
	AUTO_FREE const char **fixes = xcalloc(profile->functions.len, sizeof(*fixes));
	bool has_callers = false;

	for (function_id id = 0; id < profile->functions.len; id++) {
		fixes[id] = fix_for(profile, &profile->functions.items[id]);
		has_callers |= fixes[id] != NULL;
	}
	if (!has_callers)
		return;

	AUTO_FREE uint8_t *owners = own_code_owners(profile, &(struct view){ 0 });
	/* By stack: one more than the function that hides its code. Below it, only the system's code runs. */
	AUTO_FREE function_id *hiders = xcalloc(profile->stacks.len, sizeof(*hiders));
	AUTO_FREE uint64_t *counts = xcalloc(profile->functions.len + 1, sizeof(*counts));

	for (stack_id id = 1; id < profile->stacks.len; id++) {
		function_id own = profile->frames.items[profile->stacks.items[id].frame].function;
		function_id above = hiders[profile->stacks.items[id].parent];

		if (fixes[own] && owners[own] != OWNER_PROGRAM)
			hiders[id] = own + 1;
		else if (above && owners[own] <= OWNER_PLATFORM &&
			 profile->functions.items[own].module != profile->functions.items[above - 1].module)
			hiders[id] = above;
	}
	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);

		if (total.key.state == STATE_RUNNING)
			counts[hiders[total.key.stack]] += total.count;
	}
	for (function_id id = 0; id < profile->functions.len; id++)
		findings_note(
			findings, FINDING_HIDDEN_INLINES, counts[id + 1], fixes[id],
			"%.80s has no debug information, so functions that were inlined in a library's template are shown under the template's name",
			profile_text(profile,
				     profile->modules.items[profile->functions.items[id].module].name));
}
