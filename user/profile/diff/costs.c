#include "profile/diff/costs.h"

#include <math.h>

#include "profile/holders.h"
#include "profile/values.h"
#include "profile/waits.h"

/*
 * A stay is a run of consecutive samples of one thread in one function. This is the variance of a stay of
 * several samples, relative to one independent sample: 1/6, with a margin.
 */
#define LONG_STAY_VARIANCE 0.25

/* A function of fewer samples may be one rare burst, and gets the full variance of a count. Above, that
 * fades. */
#define BURST_SAMPLES 100

/*
 * Waits are timed, not sampled, but vary from run to run: by this share of their own sum, and of the whole.
 */
#define WAIT_SPREAD 0.03
#define WAIT_FLOOR 0.002

/* Past the first entries of a stay in a function, each adds to its tally what it adds to the whole's. */
#define STAY_HEAD_ENTRIES 8

/*
 * If samples in a row differ in more frames than this, all count as independent. That widens the intervals.
 */
#define STEPS_PER_ENTRY 512
#define RESERVE_STEPS (1 << 24)

/* One function in one run. */
struct tally {
	double running;
	double count_variance; /* if every sample were independent */
	double stay_variance;  /* by its stays: runs of samples in a row, in one thread */
	size_t stay_length;
	double waiting;
	double waits;
	double wait_squares;
	size_t last_entry; /* the newest entry that it was in, counted from 1 */
};

/* One function while a run is read. */
struct function_tally {
	struct tally self;
	struct tally total;
	uint32_t on_path; /* how often it is in the stack at hand */
	size_t entered;   /* the entry since which it has been there */
	bool is_listed;
};

struct entry {
	struct profile_total total;
	uint64_t time_ns; /* UINT64_MAX if unknown */
	bool follows;     /* it came directly after the one before */
};

/* Follows a run from entry to entry, and visits only the frames in which one differs from the last. */
struct run_tallies {
	const struct profile *paths;
	struct function_tally *functions; /* all zero between runs */
	VEC(function_id) listed;          /* those that are not zero */
	struct entry *entries;
	VEC(struct tally) before; /* the whole's tally before each entry, and at the end */
	stack_id stack;
	VEC(function_id) left;
};

static int by_stack(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return COMPARE(a->total.key.stack, b->total.key.stack);
}

static int by_thread_and_time(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	int order = COMPARE(a->total.key.thread, b->total.key.thread) ?: COMPARE(a->time_ns, b->time_ns);

	return order || a->time_ns != UINT64_MAX ? order : by_stack(a, b);
}

static bool is_cheap_to_follow(const struct profile *profile, const struct entry *entries, size_t count)
{
	size_t steps_left = RESERVE_STEPS + count * STEPS_PER_ENTRY;

	for (size_t i = 1; i < count; i++) {
		stack_id a = entries[i - 1].total.key.stack, b = entries[i].total.key.stack;

		for (; a != b; steps_left--) {
			stack_id *deeper = a > b ? &a : &b;

			if (!steps_left)
				return false;
			*deeper = profile->stacks.items[*deeper].parent;
		}
	}
	return true;
}

static struct entry *sorted_entries(const struct profile *profile)
{
	size_t count = profile_weight_count(profile);
	struct entry *entries = xcalloc(count + 1, sizeof(*entries));

	for (size_t i = 0; i < count; i++) {
		entries[i].total = profile_weight_at(profile, i);
		entries[i].time_ns =
			i < profile->samples.len ? profile->samples.items[i].time_ns : UINT64_MAX;
		/* Memory is sampled at random, not periodically, so samples in a row are independent too. */
		if (profile->memory.sample_bytes) {
			entries[i].total.longest = profile_sample_step(profile, i);
			entries[i].time_ns = UINT64_MAX;
		}
	}
	qsort(entries, count, sizeof(*entries), by_thread_and_time);

	bool keeps_order = is_cheap_to_follow(profile, entries, count);

	if (!keeps_order)
		qsort(entries, count, sizeof(*entries), by_stack);
	for (size_t i = 0; i < count; i++) {
		struct profile_total *total = &entries[i].total;

		entries[i].follows = keeps_order && i > 0 && entries[i].time_ns != UINT64_MAX &&
				     total->count == 1 &&
				     entries[i - 1].total.key.thread == total->key.thread;
		total->longest = profile->unit == UNIT_SAMPLES ? 1 : total->longest;
	}
	return entries;
}

/*
 * Periodic sampling has an error only where a thread enters or leaves a function, so a run of a thousand
 * samples in it is as exact as a single sample.
 */
static void tally_add(struct tally *tally, const struct entry *entry, size_t number)
{
	const struct profile_total *total = &entry->total;
	double variance = total->weight * total->longest;

	if (total->key.state == STATE_RUNNING) {
		tally->running += total->weight;
		tally->count_variance += variance;
		tally->stay_length =
			entry->follows && tally->last_entry == number - 1 ? tally->stay_length + 1 : 1;
		if (tally->stay_length <= 2)
			tally->stay_variance +=
				variance * (tally->stay_length == 1 ? 1 : LONG_STAY_VARIANCE - 1);
	} else {
		tally->waiting += total->weight;
		tally->waits += (double)total->count;
		tally->wait_squares += variance;
	}
	tally->last_entry = number;
}

static struct measure measure_of(const struct tally *tally, const struct tally *whole,
				 const struct matched_run *run)
{
	double variance = 0;

	if (tally->count_variance > 0) {
		double samples = pow(tally->running, 2) / tally->count_variance;

		variance = fmax(tally->stay_variance,
				tally->count_variance * fmin(pow(BURST_SAMPLES / samples, 2), 1));
	}
	if (tally->waits > 0)
		variance += 2 * fmax(tally->wait_squares - pow(tally->waiting, 2) / tally->waits, 0) +
			    pow(WAIT_SPREAD * tally->waiting, 2) + pow(WAIT_FLOOR * whole->waiting, 2);
	return (struct measure){ (tally->running + tally->waiting) * run->scale,
				 variance * run->scale * run->scale, run->index };
}

static function_id leaf_id(const struct profile *paths, stack_id stack)
{
	return profile_leaf(paths, stack) - paths->functions.items;
}

static struct function_tally *tally_of(struct run_tallies *tallies, function_id id)
{
	if (!tallies->functions[id].is_listed)
		VEC_PUSH(&tallies->listed, id);
	tallies->functions[id].is_listed = true;
	return &tallies->functions[id];
}

/* Adds the entries from `first` to `end`. */
static void tally_stay(const struct run_tallies *tallies, struct tally *tally, size_t first, size_t end)
{
	size_t at = first;

	for (; at < MIN(end, first + STAY_HEAD_ENTRIES); at++)
		tally_add(tally, &tallies->entries[at], at + 1);

	const struct tally *from = &tallies->before.items[at], *to = &tallies->before.items[end];

	tally->running += to->running - from->running;
	tally->count_variance += to->count_variance - from->count_variance;
	tally->stay_variance += to->stay_variance - from->stay_variance;
	tally->waiting += to->waiting - from->waiting;
	tally->waits += to->waits - from->waits;
	tally->wait_squares += to->wait_squares - from->wait_squares;
}

/* Functions are entered first, so that one which is in both stacks is not left. */
static void move_to(struct run_tallies *tallies, stack_id stack, size_t entry)
{
	const struct profile *paths = tallies->paths;

	/* A parent's id is below its children's, so the higher id is never a caller that both share. */
	for (stack_id old = tallies->stack, new = stack; old != new;) {
		if (old > new) {
			VEC_PUSH(&tallies->left, leaf_id(paths, old));
			old = paths->stacks.items[old].parent;
			continue;
		}

		struct function_tally *function = tally_of(tallies, leaf_id(paths, new));

		if (!function->on_path++)
			function->entered = entry;
		new = paths->stacks.items[new].parent;
	}
	VEC_EACH(id, &tallies->left) {
		struct function_tally *function = &tallies->functions[*id];

		if (!--function->on_path)
			tally_stay(tallies, &function->total, function->entered, entry);
	}
	tallies->left.len = 0;
	tallies->stack = stack;
}

static void tally_run(struct run_tallies *tallies, const struct profile *profile, const stack_id *matched)
{
	const struct profile *paths = tallies->paths;
	AUTO_FREE struct wait_parts *waits = wait_parts_by_stack(profile);
	AUTO_FREE stack_id *holders = profile->memory.kind ? memory_usual_holders(profile) : NULL;
	size_t count = profile_weight_count(profile);

	tallies->entries = sorted_entries(profile);
	tallies->before.len = 0;
	VEC_RESIZE(&tallies->before, count + 1);
	for (size_t i = 0; i < count; i++) {
		stack_id stack = tallies->entries[i].total.key.stack;
		bool ends_in_label = stack && profile_leaf(paths, matched[stack])->kind == KIND_LABEL;
		stack_id wait_site = ends_in_label ? waits[stack].site : 0;
		stack_id own = matched[(holders ? holders[stack] : wait_site) ?: stack];

		move_to(tallies, matched[stack], i);
		tallies->before.items[i + 1] = tallies->before.items[i];
		tally_add(&tallies->before.items[i + 1], &tallies->entries[i], i + 1);
		if (own)
			tally_add(&tally_of(tallies, leaf_id(paths, own))->self, &tallies->entries[i], i + 1);
	}
	move_to(tallies, 0, count);
	free(TAKE(tallies->entries));
}

/* Moves the tallies of a run that has been read into `measures`. */
static void measure_run(struct measures *measures, struct run_tallies *tallies, const struct matched_run *run)
{
	const struct tally *whole = &VEC_LAST(&tallies->before);

	VEC_PUSH(&measures->whole, measure_of(whole, whole, run));
	VEC_EACH(id, &tallies->listed) {
		struct function_tally *function = &tallies->functions[*id];

		if (function->self.last_entry)
			VEC_PUSH(&measures->self[*id], measure_of(&function->self, whole, run));
		VEC_PUSH(&measures->total[*id], measure_of(&function->total, whole, run));
		*function = (struct function_tally){ 0 };
	}
	tallies->listed.len = 0;
}

struct measures measures_of_functions(const struct profile *paths, const struct matched_run *runs,
				      size_t run_count)
{
	size_t count = paths->functions.len;
	AUTO_FREE struct function_tally *functions = xcalloc(count, sizeof(*functions));
	struct run_tallies tallies = { paths, .functions = functions };
	struct measures measures = { .self = xcalloc(count, sizeof(measure_list)),
				     .total = xcalloc(count, sizeof(measure_list)),
				     .function_count = count };

	for (const struct matched_run *run = runs; run < runs + run_count; run++) {
		tally_run(&tallies, run->profile, run->matched);
		measure_run(&measures, &tallies, run);
	}
	VEC_FREE(&tallies.listed);
	VEC_FREE(&tallies.before);
	VEC_FREE(&tallies.left);
	return measures;
}

void measures_free(struct measures *measures)
{
	for (size_t i = 0; i < measures->function_count; i++) {
		VEC_FREE(&measures->self[i]);
		VEC_FREE(&measures->total[i]);
	}
	free(measures->self);
	free(measures->total);
	VEC_FREE(&measures->whole);
}

void measures_add_moves(measure_list *lists, size_t move_count, const uint32_t *move_of,
			const struct matched_run *run)
{
	AUTO_FREE struct entry *entries = sorted_entries(run->profile);
	AUTO_FREE struct tally *tallies = xcalloc(move_count + 1, sizeof(*tallies));
	struct tally whole = { 0 };

	for (size_t i = 0; i < profile_weight_count(run->profile); i++) {
		tally_add(&whole, &entries[i], i + 1);
		tally_add(&tallies[move_of[run->matched[entries[i].total.key.stack]]], &entries[i], i + 1);
	}
	for (size_t move = 0; move < move_count; move++)
		VEC_PUSH(&lists[move], measure_of(&tallies[move + 1], &whole, run));
}
