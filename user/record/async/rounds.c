#include "record/async/rounds.h"

#include "record/async/pause.h"

#define SLICE_NS (250 * NS_PER_MS)
/* Reading and naming get one part in this many of a core. */
#define TIME_PER_CREDIT 50
#define MAX_CREDIT_NS (25 * NS_PER_MS)
#define MIN_READS 16
#define MAX_READS 1024
#define FIRST_READ_CPU_NS (10 * NS_PER_US)
/* Of a round's time. The first survey gets more, because rare tasks are mostly missed until it ends. */
#define SURVEY_SHARE 0.2
#define FIRST_SURVEY_SHARE 2.0

static const struct plan *plan_of(const struct rounds *rounds)
{
	return rounds->search.stacks->frames.modules->plan;
}

void rounds_begin(struct rounds *rounds, struct stacks *stacks, uint64_t start_ns)
{
	*rounds = (struct rounds){ .search = { .stacks = stacks, .since_ns = start_ns },
				   .credit_ns = MAX_CREDIT_NS,
				   .credited_ns = start_ns };
}

void rounds_take_sample(struct rounds *rounds, struct process *process, const struct sample *sample)
{
	struct stacks *stacks = rounds->search.stacks;
	struct stats *stats = &stacks->window->stats;
	struct followed *followed = search_check(&rounds->search, process, sample->record->time_ns);

	stats->sampled_cpu_ns += plan_of(rounds)->period_ns;
	/* A task in a system call does not count as running. */
	if (!followed || sample->record->kernel_frames) {
		/*
		 * This finds runtimes, and gives BPF the tables without which it would go on copying stacks.
		 */
		frames_resolve(&stacks->frames, process, sample, NULL);
		return;
	}

	const struct stats before = *stats;
	struct cpu_sample taken = { stacks_add(stacks, process, sample, NULL),
				    program_labels_add(&stacks->labels, stacks->window, sample->attachments),
				    sample->record->time_ns };

	*stats = before;
	slices_note_cpu_sample(&followed->slices, taken);
}

/* Each process that has tasks gets the same part of a round's time. */
static uint64_t share_of_round_ns(const struct rounds *rounds)
{
	size_t count = 0;

	VEC_EACH(followed, &rounds->search.followed)
		count += (*followed)->has_tasks;
	return MEAN_PAUSE_NS / TIME_PER_CREDIT / MAX(count, 1);
}

static void plan_reading(struct rounds *rounds, struct followed *followed, uint64_t share_ns)
{
	struct reading *reading = &rounds->reading;
	size_t affordable = share_ns * 2 / 3 / (followed->read_cpu_ns ?: FIRST_READ_CPU_NS);
	double survey_share = followed->choice.has_surveyed ? SURVEY_SHARE : FIRST_SURVEY_SHARE;

	reading->record = &followed->record;
	reading->memory = &rounds->search.stacks->frames.target;
	reading->choice = &followed->choice;
	reading->max_reads = MIN(MAX(affordable, MIN_READS), MAX_READS);
	reading->survey_ns = (uint64_t)((double)share_ns * survey_share);
}

static void note_reading(struct rounds *rounds, struct followed *followed)
{
	const struct reading *reading = &rounds->reading;

	followed->debt_ns += reading->cpu_ns;
	followed->has_tasks = reading->list.slots;
	if (reading->found_count)
		followed->read_cpu_ns = (7 * (followed->read_cpu_ns ?: FIRST_READ_CPU_NS) +
					 reading->read_cpu_ns / reading->found_count) /
					8;
	if (reading->list.problem)
		rounds->search.stacks->window->stats.tasks.problem = reading->list.problem;
}

/* False once the process has gone. */
static bool read_process(struct rounds *rounds, struct followed *followed, uint64_t now_ns, uint64_t share_ns)
{
	struct stacks *stacks = rounds->search.stacks;
	struct reading *reading = &rounds->reading;
	struct process *process = search_process_of(&rounds->search, followed, now_ns, &reading->instance);

	if (!process)
		return false;
	followed->record.time_ns = now_ns;
	plan_reading(rounds, followed, share_ns);
	target_memory_select(reading->memory, process->pid, process->pid, host_now_ns(plan_of(rounds)->host));
	frames_prepare_interpreters(&stacks->frames, process);
	if (!reading_run(reading)) {
		stacks->window->stats.tasks.dropped++;
		reading->found_count = 0;
	}
	note_reading(rounds, followed);
	/* The memory must have been that of this program. */
	if (reading->found_count &&
	    (!processes_confirm(stacks->frames.modules->processes, process) || process->ended_ns))
		return false;
	slices_charge(&followed->slices, stacks, process, reading,
		      plan_of(rounds)->settings->mode == MODE_WALL);
	return true;
}

static void end_slice(struct rounds *rounds, struct followed *followed)
{
	slices_end_slice(&followed->slices, rounds->search.stacks, &followed->record, followed->command_line);
}

/* False once the process has gone. */
static bool take_turn(struct rounds *rounds, struct followed *followed, const struct batch *batch,
		      uint64_t share_ns)
{
	const struct host *host = plan_of(rounds)->host;
	uint64_t before_ns = host_thread_cpu_ns(host);
	bool lives = read_process(rounds, followed, batch->horizon_ns, share_ns);

	if (!lives || batch->ends_window || batch->horizon_ns >= followed->slices.slice_start_ns + SLICE_NS)
		end_slice(rounds, followed);
	if (batch->ends_window)
		followed->slices.cpu_samples.len = 0;
	followed->debt_ns += host_thread_cpu_ns(host) - before_ns;
	return lives;
}

static void pay(struct rounds *rounds, struct followed *followed, uint64_t most_ns)
{
	uint64_t paid_ns = MIN(followed->debt_ns, MIN(most_ns, rounds->credit_ns));

	followed->debt_ns -= paid_ns;
	rounds->credit_ns -= paid_ns;
}

void rounds_end_batch(struct rounds *rounds, const struct batch *batch)
{
	if (!batch->is_round && !batch->ends_window)
		return;

	uint64_t earned_ns = (batch->horizon_ns - rounds->credited_ns) / TIME_PER_CREDIT;

	rounds->credit_ns = MIN(rounds->credit_ns + earned_ns, MAX_CREDIT_NS);
	rounds->credited_ns = batch->horizon_ns;
	search_step(&rounds->search, batch->horizon_ns);

	uint64_t share_ns = share_of_round_ns(rounds);
	uint64_t part_ns = rounds->credit_ns / MAX(rounds->search.followed.len, 1);

	/* Each pays from its own part of the credit, so a costly process delays only its own rounds. */
	for (size_t index = rounds->search.followed.len; index-- > 0;) {
		struct followed *followed = rounds->search.followed.items[index];

		pay(rounds, followed, part_ns);
		/* The end of a window cannot wait for credit, but then its reads are as few as can be. */
		if (followed->debt_ns && !batch->ends_window)
			continue;
		if (take_turn(rounds, followed, batch, followed->debt_ns ? 0 : share_ns))
			continue;
		pay(rounds, followed, part_ns);
		search_forget(&rounds->search, index);
	}
}

void rounds_free(struct rounds *rounds)
{
	search_free(&rounds->search);
	reading_free(&rounds->reading);
}
