/* The parts of the pprof reader. */
#pragma once

#include "base/error.h"
#include "base/hashmap.h"
#include "formats/pprof/schema.h"
#include "io/input.h"
#include "io/protobuf.h"
#include "profile/profile.h"

/* The numbers of a message, by field. Of a repeated field, the last. */
struct pprof_record {
	uint64_t field[PPROF_FIELD_LIMIT];
};

struct pprof_reader {
	struct profile *profile;
	const struct input *in;
	uint64_t work; /* in bytes: the text, and what its messages refer to, each time */
	struct cursor whole;
	VEC(string_id) strings;
	VEC(frame_id) frames;     /* of all locations, each a run with its innermost first */
	struct hashmap locations; /* by id: pack_pair(start, length) of its run */
	const char *damage;       /* the first thing found wrong: checked once, after a run of reads */
};

/* What reading one message counts for, besides its bytes. */
#define PPROF_MESSAGE_WORK 16

/* Counts more work, and refuses a file that has taken too much work or memory for its size. */
struct error *pprof_charge(struct pprof_reader *reader, uint64_t work);

void pprof_note_damage(struct pprof_reader *reader, const char *cause);
struct pprof_record pprof_record(struct pprof_reader *reader, struct cursor message);
string_id pprof_string(struct pprof_reader *reader, uint64_t index);

/* The next field of this number in `message`. False at its end, or once there is damage. */
bool pprof_next(struct pprof_reader *reader, struct cursor *message, unsigned int number,
		struct cursor *bytes);

/* Reads the strings, mappings, functions and locations. */
struct error *pprof_read_tables(struct pprof_reader *reader);
