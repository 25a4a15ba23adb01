/* Rules for code that nothing describes, from its instructions alone. */
#pragma once

#include "base/buffer.h"
#include "unwind/rows.h"

struct address_range {
	uint64_t start;
	uint64_t end;
};

struct code_input {
	const struct machine *machine;
	struct address_range whole;  /* all the undescribed code hereabouts */
	struct address_range read;   /* the part of it that is in `bytes` */
	struct address_range wanted; /* the part of that to give rules for */
	const uint8_t *bytes;
	const uint64_t *entries; /* where functions are known to start; any outside of `read` are ignored */
	size_t entry_count;
	uint64_t program_entry;
};

struct code_rules {
	struct buffer table;
	VEC(uint64_t) function_starts; /* ascending */
	uint64_t unreached_size;       /* of the wanted instructions that no path reached */
};

/* `*rules` must be zero. Addresses for which the code gives no proof get UNWIND_NONE. */
void code_analyse(const struct code_input *input, struct code_rules *rules);
void code_rules_free(struct code_rules *rules);
