/* Option tables. The parser, the help, the man page and the shell completions all read them. */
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
	size_t offset;  /* of the field in the group's struct; with 0, `parse` may use the whole struct */
	bool is_common; /* listed by --help. --help-all lists every option */
	/* Used instead of `parse`: stores 1 + the number of operands so far in a size_t field. */
	bool splits_operands;
	/* Words of digits that follow its value are values too, as from $(pgrep ...). */
	bool takes_more_numbers;
};

struct option_group {
	const char *title;                 /* "View" */
	const struct option_spec *options; /* ends with { 0 } */
	void (*release)(void *settings);   /* frees what parsing allocated in the group's struct; or NULL */
};

/* A group that a command takes, and the offset of the group's struct in the command's settings. */
struct option_use {
	const struct option_group *group;
	size_t offset;
};

/* What is left of a command line once the options are taken out. The strings are argv's. */
struct arguments {
	VEC(char *) operands;
	char **command; /* what follows "--", ending in NULL; NULL if there is no "--" */
	bool wants_help;
	bool wants_all_options; /* --help-all, which also sets wants_help */
};

/* --help and --help-all, which every command takes. They are stored in struct arguments. */
extern const struct option_group help_options;

option_parser option_flag;           /* bool */
option_parser option_text;           /* const char *, not empty */
option_parser option_positive;       /* uint64_t, at least 1 */
option_parser option_count_plus_one; /* size_t, so that 0 is left for "not given" */
option_parser option_time;           /* uint64_t nanoseconds, above 0 */
option_parser option_percent;        /* double, not negative; a % sign may follow */
option_parser option_numbers;        /* number_list, which each use extends; the group must release it */

/* Whether the value of -p is a name. If not, it is meant as pids, or is the next option. */
static inline bool option_is_process_name(const char *text)
{
	return text[strspn(text, "0123456789,- \t\r\n")] && text[0] != '-';
}

/*
 * Accepts -d 5, -d5, -aU, --duration 5 and --duration=5, anywhere among the operands. Stops at a help option.
 * `uses` ends with { 0 }; `words` ends with NULL. Free `arguments->operands` whatever the result.
 */
struct error *options_parse(const struct option_use *uses, void *settings, char **words,
			    struct arguments *arguments);

void options_release(const struct option_use *uses, void *settings);
