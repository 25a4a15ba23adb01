#include "record/async/choice.h"

#include "base/hash.h"
#include "base/search.h"
#include "runtimes/async.h"

#define GOLDEN_FRACTION 0x9e3779b97f4a7c15ULL
#define SKETCH_VALUES (UINT16_MAX + 1)
#define MAX_SURVEYED_SLOTS (2U << 20)
#define MIN_SLOTS_PER_READ 8
#define SPARSE_SLOTS_PER_TASK 32
#define ROUNDS_PER_MEAN 8
#define MAX_RARE_SLOTS 2048
#define SLOTS_PER_RARE_SLOT 8

/*
 * One position in each of `reads` equal parts. In each part it starts at random, and moves on by the golden
 * ratio in each round, which covers the part more evenly than new random numbers would.
 */
static size_t draw_in_part(const struct choice *choice, size_t part, size_t reads, size_t count)
{
	uint64_t fraction = hash_word(choice->seed + part) + choice->rounds * GOLDEN_FRACTION;
	double position = ((double)part + (double)fraction * 0x1p-64) * (double)count / (double)reads;

	return reads == count ? part : MIN((size_t)position, count - 1);
}

static size_t count_rare_below(const struct choice *choice, size_t slot)
{
	return BINARY_SEARCH(at, 0, choice->rare.len, choice->rare.items[at] < slot);
}

void choice_draw(struct choice *choice, size_t slots, size_t reads, chosen_slots *chosen)
{
	size_t rare = slots > reads ? count_rare_below(choice, slots) : 0;
	size_t rare_reads = MIN(rare, reads / 2), common = slots - rare;
	size_t common_reads = MIN(common, reads - rare_reads);

	chosen->len = 0;
	choice->rounds++;
	for (size_t i = 0; i < rare_reads; i++)
		VEC_PUSH(chosen,
			 (struct chosen_slot){ choice->rare.items[draw_in_part(choice, i, rare_reads, rare)],
					       (double)rare / (double)rare_reads });
	for (size_t i = 0; i < common_reads; i++) {
		size_t position = draw_in_part(choice, i, common_reads, common);
		size_t skipped = BINARY_SEARCH(at, 0, rare, choice->rare.items[at] - at <= position);

		VEC_PUSH(chosen,
			 (struct chosen_slot){ position + skipped, (double)common / (double)common_reads });
	}
}

void choice_note_tasks(struct choice *choice, double tasks)
{
	choice->tasks += (tasks - choice->tasks) / (double)MIN(choice->rounds, ROUNDS_PER_MEAN);
}

bool choice_wants_survey(const struct choice *choice, size_t slots, size_t reads, bool sketches_places)
{
	bool is_sparse = slots > reads && choice->tasks * SPARSE_SLOTS_PER_TASK <= (double)slots;

	return slots <= MAX_SURVEYED_SLOTS &&
	       (is_sparse || (sketches_places && slots / MIN_SLOTS_PER_READ > reads));
}

/* The rarest sketches count as rare, for as long as all their slots together are few. Where nearly all slots
 * are empty, the others are rare. */
static void find_rare(struct choice *choice)
{
	AUTO_FREE uint32_t *counts = xcalloc(SKETCH_VALUES, sizeof(*counts));
	AUTO_FREE uint32_t *slots_by_count = xcalloc(MAX_RARE_SLOTS + 1, sizeof(*slots_by_count));
	size_t room = MIN(choice->sketches.len / SLOTS_PER_RARE_SLOT, MAX_RARE_SLOTS);
	uint32_t max_count = 0;

	VEC_EACH(sketch, &choice->sketches)
		counts[*sketch]++;
	VEC_EACH(sketch, &choice->sketches)
		if (counts[*sketch] <= MAX_RARE_SLOTS)
			slots_by_count[counts[*sketch]]++;
	while (max_count < MAX_RARE_SLOTS && slots_by_count[max_count + 1] <= room)
		room -= slots_by_count[++max_count];

	uint16_t empty = hash_word(SKETCH_EMPTY);

	if (choice->sketches.len - counts[empty] <= choice->sketches.len / SLOTS_PER_RARE_SLOT)
		max_count = counts[empty] - 1;
	choice->rare.len = 0;
	for (size_t slot = 0; slot < choice->sketches.len; slot++)
		if (counts[choice->sketches.items[slot]] <= max_count)
			VEC_PUSH(&choice->rare, slot);
}

bool choice_add_sketch(struct choice *choice, size_t slots, uint64_t sketch)
{
	VEC_PUSH(&choice->sketches, hash_word(sketch));
	if (choice->sketches.len < slots)
		return true;
	find_rare(choice);
	choice->sketches.len = 0;
	choice->has_surveyed = true;
	return false;
}

void choice_free(struct choice *choice)
{
	VEC_FREE(&choice->sketches);
	VEC_FREE(&choice->rare);
}
