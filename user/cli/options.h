/* Options as tables, which give both the parser and the help. A command is made of groups of them. */
#pragma once

#include "base/text.h"

/* Stores `text` (NULL for an option without a value) in `field`. The caller adds the flag to an error. */
typedef struct error *option_parser(void *field, const char *text);

struct option_spec {
	const char *name;  /* "duration", for --duration */
	char letter;       /* 'd', or 0 */
	const char *value; /* "TIME", or NULL if it takes none */
	const char *help;  /* lower case, no full stop */
	option_parser *parse;
	size_t offset;        /* of the field, in the group's struct; 0 also serves for the whole struct */
	bool splits_operands; /* in place of `parse`: the size_t field gets 1 + the number of operands so far
			       */
};

struct option_group {
	const char *title;                 /* "View" */
	const struct option_spec *options; /* ends with { 0 } */
	void (*release)(void *settings);   /* frees what parsing allocated in the group's struct; or NULL */
};

/* A group, and where its struct lies in a command's settings. */
struct option_use {
	const struct option_group *group;
	size_t offset;
};

/* What is left of a command line once the options are taken out. The strings are argv's. */
struct arguments {
	VEC(char *) operands;
	char **command; /* what follows "--", ending in NULL; NULL if there is no "--" */
	bool wants_help;
};

option_parser option_flag;           /* bool */
option_parser option_text;           /* const char *, not empty */
option_parser option_positive;       /* uint64_t, at least 1 */
option_parser option_count_plus_one; /* size_t, so that 0 is left for "not given" */
option_parser option_time;           /* uint64_t nanoseconds, above 0 */
option_parser option_percent;        /* double, not negative; a % sign may follow */
option_parser option_numbers;        /* number_list, added to each time; the group must release it */

/*
 * Takes -d 5, -d5, -aU, --duration 5 and --duration=5, before, between and after operands, and -h and --help.
 * `uses` ends with { 0 }; `words` ends with NULL. Free `arguments->operands` whatever the result.
 */
struct error *options_parse(const struct option_use *uses, void *settings, char **words,
			    struct arguments *arguments);

/* Appends a titled section for each group. */
void options_describe(const struct option_use *uses, struct buffer *help);
void options_release(const struct option_use *uses, void *settings);
