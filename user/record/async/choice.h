/*
 * Chooses which tasks of a process to read in a round, and how many each stands for. A slot's weight is the
 * inverse of its chance, and that chance depends only on earlier rounds, so the sums have no bias.
 *
 * A few busy tasks among very many idle ones would hardly ever be chosen. So a slow survey sorts the slots by
 * their sketches, and those with a rare sketch get half of the reads.
 */
#pragma once

#include "base/vec.h"

struct chosen_slot {
	size_t slot;
	double stands_for;
};

typedef VEC(struct chosen_slot) chosen_slots;

/* Set `seed` at random; the rest starts as zero. */
struct choice {
	uint64_t seed;
	uint64_t rounds;
	double tasks;           /* a mean of the last rounds */
	VEC(uint16_t) sketches; /* of the survey in progress, by slot */
	VEC(uint32_t) rare;     /* the slots that the last survey found rare, in order */
	bool has_surveyed;
};

/*
 * Replaces `*chosen` by at most `reads` of the slots: all of them, if that is enough. `reads` is 2 or more.
 */
void choice_draw(struct choice *choice, size_t slots, size_t reads, chosen_slots *chosen);

/* After each draw: how many tasks it has found, by their weights. */
void choice_note_tasks(struct choice *choice, double tasks);

/* Whether a survey is worth its cost. `sketches_places` is as in struct task_reader. */
bool choice_wants_survey(const struct choice *choice, size_t slots, size_t reads, bool sketches_places);

/* Takes the sketch of slot number `choice->sketches.len`. Returns false if that has ended the survey. */
bool choice_add_sketch(struct choice *choice, size_t slots, uint64_t sketch);

void choice_free(struct choice *choice);
