#include "profile/classify/activity.h"

#include "profile/classify/state_frames.h"

typedef const struct activity_rule *rule_ref;

static const struct activity_rule application = { ACTIVITY_APPLICATION, .scope = SCOPE_CALLEES };
static const struct activity_rule other_kernel = { ACTIVITY_KERNEL, .scope = SCOPE_CALLEES };

struct stack_activity {
	rule_ref own;                 /* of a sample that ends here */
	rule_ref for_callees;         /* of those that have no rule themselves */
	thread_rule_set thread_rules; /* those whose module is in the stack */
	bool has_ended;               /* at a wait's state frame */
};

struct function_rules {
	rule_ref rule; /* or NULL */
	thread_rule_set thread_rules;
};

static enum rule_code code_of(const struct profile_function *function)
{
	static const enum rule_code codes[KIND_COUNT] = { [KIND_NATIVE] = CODE_NATIVE,
							  [KIND_KERNEL] = CODE_KERNEL,
							  [KIND_JIT] = CODE_LANGUAGE,
							  [KIND_INTERPRETED] = CODE_LANGUAGE,
							  [KIND_LABEL] = CODE_LABEL };

	return codes[function->kind];
}

static struct function_rules rules_of_function(const struct profile *profile,
					       const struct profile_function *function)
{
	const char *module = profile_text(profile, profile->modules.items[function->module].name);
	const char *name = profile_text(profile, function->name);
	struct function_rules found = { 0 };

	for (size_t i = 0; i < thread_rule_count; i++)
		found.thread_rules |= wildcards_match(thread_rules[i].modules, module) << i;
	for (rule_ref rule = activity_rules; !found.rule && rule < activity_rules + activity_rule_count;
	     rule++)
		if (rule->code == code_of(function) &&
		    (!rule->modules || wildcards_match(rule->modules, module)) &&
		    (!rule->names || wildcards_match(rule->names, name)))
			found.rule = rule;
	return found;
}

static thread_rule_set rules_of_thread(const char *name)
{
	thread_rule_set found = 0;

	for (size_t i = 0; i < thread_rule_count; i++)
		found |= wildcards_match(thread_rules[i].names, name) << i;
	return found;
}

static struct stack_activity step(struct stack_activity stack, const struct profile *profile,
				  const struct profile_function *function, struct function_rules rules)
{
	if (stack.has_ended)
		return stack;
	if (function->kind == KIND_LABEL && !rules.rule) {
		stack.has_ended = wait_is_state_name(profile_text(profile, function->name));
		return stack;
	}
	stack.thread_rules |= rules.thread_rules;
	if (stack.for_callees->scope == SCOPE_ALL)
		return stack;
	if (!rules.rule && function->kind == KIND_KERNEL &&
	    stack.for_callees->activity == ACTIVITY_APPLICATION)
		rules.rule = &other_kernel;
	stack.own = rules.rule ?: stack.for_callees;
	if (stack.own->scope != SCOPE_SELF)
		stack.for_callees = stack.own;
	return stack;
}

void activities_find(struct activities *activities, const struct profile *profile)
{
	AUTO_FREE struct function_rules *functions = xcalloc(profile->functions.len, sizeof(*functions));
	struct stack_activity *stacks = xcalloc(profile->stacks.len, sizeof(*stacks));

	*activities = (struct activities){ stacks, xcalloc(profile->threads.len, sizeof(thread_rule_set)) };
	for (function_id id = 0; id < profile->functions.len; id++)
		functions[id] = rules_of_function(profile, &profile->functions.items[id]);
	for (thread_id id = 0; id < profile->threads.len; id++)
		activities->threads[id] =
			rules_of_thread(profile_text(profile, profile->threads.items[id].name));
	stacks[0] = (struct stack_activity){ &application, .for_callees = &application };
	for (stack_id id = 1; id < profile->stacks.len; id++) {
		const struct profile_function *function = profile_leaf(profile, id);

		stacks[id] = step(stacks[profile->stacks.items[id].parent], profile, function,
				  functions[function - profile->functions.items]);
	}
}

void activities_free(struct activities *activities)
{
	free(TAKE(activities->stacks));
	free(TAKE(activities->threads));
}

const struct activity_rule *activities_rule(const struct activities *activities, struct sample_key key)
{
	unsigned int both = activities->stacks[key.stack].thread_rules & activities->threads[key.thread];

	return both ? &thread_rules[__builtin_ctz(both)] : activities->stacks[key.stack].own;
}

const char *activity_name(enum activity activity)
{
	static const char *const names[ACTIVITY_COUNT] = {
		[ACTIVITY_APPLICATION] = "application",
		[ACTIVITY_GC] = "GC",
		[ACTIVITY_JIT] = "JIT",
		[ACTIVITY_VM] = "VM",
		[ACTIVITY_ALLOCATOR] = "allocator",
		[ACTIVITY_SPINNING] = "spinning",
		[ACTIVITY_IMPORTS] = "imports",
		[ACTIVITY_PAGE_FAULTS] = "page faults",
		[ACTIVITY_SYSTEM_CALLS] = "system calls",
		[ACTIVITY_KERNEL] = "other kernel",
	};

	return names[activity];
}
