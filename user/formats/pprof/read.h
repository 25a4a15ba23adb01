/* The parts of the pprof reader. */
#pragma once

#include "base/error.h"
#include "base/hashmap.h"
#include "formats/pprof/schema.h"
#include "io/protobuf.h"
#include "profile/profile.h"

/* The numbers of a message, by field. Of a repeated field, the last. */
struct pprof_record {
	uint64_t field[PPROF_FIELD_LIMIT];
};

struct pprof_reader {
	struct profile *profile;
	struct cursor whole;
	VEC(string_id) strings;
	VEC(frame_id) frames;     /* of all locations, each a run with its innermost first */
	struct hashmap locations; /* by id: pack_pair(start, length) of its run */
	const char *damage;       /* the first thing found wrong: checked once, after a run of reads */
};

void pprof_note_damage(struct pprof_reader *reader, const char *cause);
struct pprof_record pprof_record(struct pprof_reader *reader, struct cursor message);
string_id pprof_string(struct pprof_reader *reader, uint64_t index);

/* The next field of this number in `message`. False at its end, or once there is damage. */
bool pprof_next(struct pprof_reader *reader, struct cursor *message, unsigned int number,
		struct cursor *bytes);

/* Reads the strings, mappings, functions and locations. */
void pprof_read_tables(struct pprof_reader *reader);
