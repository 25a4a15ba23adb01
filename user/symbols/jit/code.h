/* Pieces of generated code, in the order in which a runtime announced them. Later ones may overlap earlier
 * ones. */
#pragma once

#include "base/hashmap.h"
#include "base/interner.h"

struct jit_line {
	uint64_t offset; /* from the start of the code */
	uint32_t line;
	uint32_t file; /* in `strings` */
};

struct jit_code {
	uint64_t runtime_addr;
	uint64_t from_ns;
	uint64_t until_ns;
	uint32_t size;
	uint32_t name; /* in `strings`, as the runtime wrote it */
	uint32_t first_line;
	uint32_t line_count;
};

/* Zero is empty. */
struct jit_codes {
	VEC(struct jit_code) all;
	VEC(struct jit_line) lines;
	struct interner strings;
	size_t string_bytes;
	struct hashmap newest_links; /* a stretch of addresses -> a position in `links`, from 1 */
	VEC(struct jit_link) links;
	bool is_full; /* something was dropped, so that what is here may be stale */
};

uint32_t jit_codes_keep_string(struct jit_codes *codes, const void *bytes, size_t size);

/* False if the code is empty or absurdly large, or if there is no more room. */
bool jit_codes_add(struct jit_codes *codes, struct jit_code code);

/* Steps through the code that has ever covered an address, newest first. `*position` starts at 0. */
const struct jit_code *jit_codes_next(const struct jit_codes *codes, uint64_t runtime_addr,
				      uint32_t *position);

/* The last line that starts at or before `offset`, or NULL. */
const struct jit_line *jit_codes_line(const struct jit_codes *codes, const struct jit_code *code,
				      uint64_t offset);
void jit_codes_free(struct jit_codes *codes);
