/* What a thread is doing, as rules on the names that a saved profile has too. */
#pragma once

#include <stdint.h>

#include "profile/classify/wildcards.h"

enum activity {
	ACTIVITY_APPLICATION,
	ACTIVITY_GC,
	ACTIVITY_JIT,
	ACTIVITY_VM, /* a runtime's other work, such as loading classes */
	ACTIVITY_ALLOCATOR,
	ACTIVITY_SPINNING,
	ACTIVITY_IMPORTS,
	ACTIVITY_PAGE_FAULTS,
	ACTIVITY_SYSTEM_CALLS,
	ACTIVITY_KERNEL, /* interrupts, and the kernel's own threads */
	ACTIVITY_COUNT,
};

/* How far a rule that matches a frame reaches. */
enum rule_scope {
	SCOPE_SELF,    /* that frame's own time */
	SCOPE_CALLEES, /* also what it calls, down to the next frame that has a rule */
	SCOPE_ALL,     /* everything that it calls */
};

/* The functions that a rule is tried on. */
enum rule_code {
	CODE_NATIVE,
	CODE_KERNEL,
	CODE_LANGUAGE, /* interpreted, or compiled by a JIT */
	CODE_LABEL,
};

/* A frame gets the first rule that matches it. */
struct activity_rule {
	enum activity activity;
	enum rule_scope scope;
	enum rule_code code;
	wildcards modules;  /* NULL for any */
	wildcards names;    /* NULL for any */
	const char *remedy; /* for when this takes much of the time; or NULL */
};

extern const struct activity_rule activity_rules[];
extern const size_t activity_rule_count;

/*
 * These come first, and their names are those of threads. They decide where a runtime has no symbols, or a
 * stack is incomplete. One frame of the stack must be in the rule's modules.
 */
extern const struct activity_rule thread_rules[];
extern const size_t thread_rule_count;

typedef uint8_t thread_rule_set; /* a bit for each */

/* System calls that are overhead when they take much of the time, unlike those that move data. */
struct system_call_rule {
	const char *title;
	wildcards calls;  /* of which one must be seen */
	wildcards others; /* that then count too; or NULL */
	const char *remedy;
};

extern const struct system_call_rule system_call_rules[];
extern const size_t system_call_rule_count;
