/* What a sample of a runtime's process was doing, as rules on names that a saved profile has too. */
#pragma once

#include <stddef.h>

enum activity {
	ACTIVITY_APPLICATION,
	ACTIVITY_VM, /* the runtime's other work, such as loading classes */
	ACTIVITY_GC,
	ACTIVITY_JIT,
	ACTIVITY_COUNT,
};

enum rule_subject {
	RULE_THREAD,   /* the name of a thread, in a process that some other rule has matched */
	RULE_FUNCTION, /* the name of a function */
	RULE_LANGUAGE, /* the language of a function */
};

/*
 * A frame gets the first rule that matches it. A sample gets the activity of its innermost such frame, except
 * that all that runs within GC or JIT, or in a thread with a rule, belongs to that.
 */
struct activity_rule {
	const char *runtime; /* its title in the summary. A runtime's rules are next to each other */
	enum activity activity;
	enum rule_subject subject;
	const char *module;          /* a shell pattern for the function's module; NULL for any */
	const char *const *patterns; /* shell patterns, of which one must match. NULL ends them */
};

extern const struct activity_rule activity_rules[];
extern const size_t activity_rule_count;
