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
	uint64_t from_ns;    /* the runtime's own time if is_timed; else it was announced no earlier */
	uint64_t written_ns; /* and no later than this */
	uint64_t until_ns;   /* when it moved, or if is_withdrawn, when the file was last seen to list it */
	uint32_t size;
	uint32_t name; /* in `strings`, as the runtime wrote it */
	uint32_t first_line;
	uint32_t line_count : 30;
	uint32_t is_timed : 1;
	uint32_t is_withdrawn : 1; /* the file was written anew without it */
};

/* Zero is empty. */
struct jit_codes {
	VEC(struct jit_code) all;
	VEC(struct jit_line) lines;
	struct interner strings;
	size_t string_bytes;
	struct hashmap newest_links; /* a stretch of addresses -> a position in `links`, from 1 */
	VEC(struct jit_link) links;
	struct hashmap
		renewable; /* the entries that were withdrawn last: a hash -> a position in `all`, from 1 */
	uint64_t forgotten_ns; /* entries that were withdrawn before this are no longer in `all` */
	bool is_full;          /* something was dropped, so that what is here may be stale */
};

uint32_t jit_codes_keep_string(struct jit_codes *codes, const void *bytes, size_t size);

/* False if the code is empty or absurdly large, or if there is no more room. */
bool jit_codes_add(struct jit_codes *codes, struct jit_code code);

/* The file, last seen at `seen_ns`, is being written anew. May renumber the entries and the strings. */
void jit_codes_withdraw(struct jit_codes *codes, uint64_t seen_ns);

/* If the same code was listed just before that, it stays as it was and the result is true. */
bool jit_codes_renew(struct jit_codes *codes, const struct jit_code *code);

/* Steps through the code that has ever covered an address, newest first. `*position` starts at 0. */
const struct jit_code *jit_codes_next(const struct jit_codes *codes, uint64_t runtime_addr,
				      uint32_t *position);

/* The last line that starts at or before `offset`, or NULL. */
const struct jit_line *jit_codes_line(const struct jit_codes *codes, const struct jit_code *code,
				      uint64_t offset);
void jit_codes_free(struct jit_codes *codes);
