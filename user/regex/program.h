/* A compiled pattern: Thompson's construction, as instructions. */
#pragma once

#include "base/hashmap.h"
#include "base/interner.h"
#include "regex/regex.h"

#define REGEX_MAX_GROUP 9 /* that a back-reference can name */

enum regex_op {
	OP_BYTE,
	OP_SET,    /* any byte of `sets[argument]` */
	OP_ANCHOR, /* one of ^ $ < > b B */
	OP_JUMP,   /* by `argument` instructions */
	OP_FORK,   /* goes on, and also jumps */
	OP_OPEN,   /* the start of a group */
	OP_CLOSE,
	OP_BACK_REFERENCE,
	OP_MATCH,
};

struct regex_instruction {
	enum regex_op op;
	int32_t argument;
};

struct byte_set {
	uint8_t bits[32];
};

struct regex {
	VEC(struct regex_instruction) code;
	INTERNED(struct byte_set) sets;
	uint32_t referenced_groups; /* a bit for each */
	int64_t steps_left;

	/* The part of the deterministic automaton that searches have needed so far. */
	struct interner states; /* each is the kind of the last byte, then the instructions to go on from */
	struct hashmap moves;   /* by state and byte */
	size_t cached_bytes;
	VEC(uint32_t) pending, next; /* scratch */
	VEC(uint64_t) visited;       /* by instruction: the last move that reached it */
	uint64_t move_count;
};
