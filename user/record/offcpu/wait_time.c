#include "record/offcpu/wait_time.h"

#include "base/clock.h"
#include "include/wait_split.h"

#define MAX_HELD_WAITS 131072

static enum thread_state state_of(enum wait_state state)
{
	static const enum thread_state states[] = {
		[WAIT_SLEEPING] = STATE_SLEEPING,
		[WAIT_IO] = STATE_IO,
		[WAIT_RUNNABLE] = STATE_RUNNABLE,
		[WAIT_THROTTLED] = STATE_THROTTLED,
	};

	return states[state];
}

static node_id add_state(struct wait_time *time, node_id stack, enum thread_state state)
{
	static const char *const labels[STATE_COUNT] = {
		[STATE_SLEEPING] = "[sleeping]",
		[STATE_IO] = "[io]",
		[STATE_RUNNABLE] = "[runnable]",
		[STATE_THROTTLED] = "[throttled]",
	};

	return stacks_add_label(time->stacks, stack, labels[state]);
}

static node_id add_unknown_stack(struct wait_time *time)
{
	return stacks_add_label(time->stacks, 0, INCOMPLETE_FRAME_NAME);
}

static struct sample_key key_of_task(struct wait_time *time, const struct sample_record *record,
				     const char *command_line)
{
	return (struct sample_key){ .thread = stacks_thread(time->stacks, record, command_line),
				    .cpu = time->keeps_cpus ? record->cpu : NO_CPU };
}

static void add_settled(void *context, struct profile_sample sample, label_id labels)
{
	window_add_sample_with(context, sample, labels);
}

static void settle(struct wait_time *time)
{
	wait_sampling_settle(&time->wait_sampling, add_settled, time->stacks->window);
}

/* For each captured wait like this one, how many both wait sampling and the scans are expected to miss. */
static double others_like(const struct wait_time *time, const struct timed_wait *wait, uint64_t length_ns)
{
	double chance = wait->task.flags & RECORD_SCANNED ? 0 : 1.0 / MAX(wait->task.wait.stands_for, 1);

	if (length_ns >= LONG_WAIT_NS)
		return 0;
	if (length_ns >= SHORT_WAIT_NS && time->scan_gap_ns)
		chance += (1 - chance) * (double)length_ns / (double)time->scan_gap_ns;
	return chance > 0 && chance < 1 ? 1 / chance - 1 : 0;
}

/* Also gives a long wait that has no stack its place in the stats. */
static node_id stack_of(struct wait_time *time, struct timed_wait *wait, uint64_t length_ns)
{
	if (wait->has_stack)
		return wait->stack;
	if (length_ns < LONG_WAIT_NS)
		return add_unknown_stack(time);

	struct sample_record record = wait->task;
	const struct sample sample = { .record = &record };

	record.stop = STOP_NOT_CAPTURED;
	record.kernel_frames = record.user_frames = record.flags = 0;
	wait->stack = stacks_add(time->stacks, stacks_process(time->stacks, &sample), &sample, NULL);
	wait->has_stack = true;
	return wait->stack;
}

/* Time in the run queue is not spent on a file. */
static label_id labels_of(struct wait_time *time, const struct timed_wait *wait, enum thread_state state)
{
	struct window *window = time->stacks->window;

	if (!wait->file || (state != STATE_SLEEPING && state != STATE_IO))
		return 0;
	return file_labels_add(&time->file_labels, window->profile, wait->file, window->room < 0);
}

void wait_time_charge(struct wait_time *time, struct timed_wait *wait, uint64_t until_ns, bool has_ended)
{
	const struct wait_facts *facts = &wait->task.wait;
	struct window *window = time->stacks->window;

	wait->charged_ns = MAX(wait->charged_ns, window->start_ns);
	if (until_ns <= wait->charged_ns)
		return;

	/* The first scan's waits count from the start of the recording, which is before it found them. */
	uint64_t length_ns = MAX(until_ns, facts->begin_ns) - facts->begin_ns;
	struct wait_split split = wait_split(facts, facts->begin_ns + length_ns);
	node_id stack = stack_of(time, wait, length_ns);
	const struct {
		enum thread_state state;
		uint64_t end_ns;
	} parts[] = {
		{ state_of(facts->state), split.runnable_ns },
		{ STATE_RUNNABLE, split.throttled_ns },
		{ STATE_THROTTLED, until_ns },
	};
	struct profile_sample sample = { .key = key_of_task(time, &wait->task, wait->command_line),
					 .count = 1 };
	double others = has_ended ? others_like(time, wait, length_ns) : 0;

	if (!has_ended && split.runnable_ns >= until_ns && facts->state < WAIT_RUNNABLE &&
	    wait->charged_ns == window->start_ns)
		sample.key.flags = SAMPLE_NEVER_WOKE;
	for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
		uint64_t end_ns = MIN(parts[i].end_ns, until_ns);

		if (end_ns <= wait->charged_ns)
			continue;
		sample.key.state = parts[i].state;
		sample.key.stack =
			!i && wait->woken_stack ? wait->woken_stack : add_state(time, stack, parts[i].state);
		sample.time_ns = wait->charged_ns;
		sample.weight = (double)(end_ns - wait->charged_ns) / NS_PER_US;
		if (!wait->has_stack)
			wait_sampling_skip(&time->wait_sampling, sample, true);
		else if (others > 0)
			wait_sampling_hold(&time->wait_sampling, sample,
					   labels_of(time, wait, parts[i].state), length_ns >= SHORT_WAIT_NS,
					   others);
		else
			window_add_sample_with(window, sample, labels_of(time, wait, parts[i].state));
		wait->charged_ns = end_ns;
	}
	if (time->wait_sampling.held.len >= MAX_HELD_WAITS)
		settle(time);
}

void wait_time_add_waker(struct wait_time *time, struct timed_wait *wait, const struct sample *sample)
{
	if (wait->has_stack)
		wait->woken_stack = stacks_add_waker(
			time->stacks, add_state(time, wait->stack, state_of(sample->record->wait.state)),
			sample);
}

static void add_skipped(struct wait_time *time, const struct sample_record *record)
{
	struct profile_sample sum = { .key = key_of_task(time, record, NULL) };
	node_id unknown = add_unknown_stack(time);

	for (size_t is_long = 0; is_long < ARRAY_LEN(record->skipped.ns); is_long++) {
		for (enum wait_state state = WAIT_SLEEPING; state <= WAIT_THROTTLED; state++) {
			uint64_t length_ns = record->skipped.ns[is_long][state - WAIT_SLEEPING];

			if (!length_ns)
				continue;
			sum.key.state = state_of(state);
			sum.key.stack = add_state(time, unknown, sum.key.state);
			/* A lower bound. */
			sum.count = 1 + length_ns / (is_long ? LONG_WAIT_NS : SHORT_WAIT_NS);
			sum.time_ns = record->time_ns - length_ns;
			sum.weight = (double)length_ns / NS_PER_US;
			wait_sampling_skip(&time->wait_sampling, sum, is_long);
		}
	}
}

/* Adds the share that lies in the window. Nothing is known of these waits, so they get no other's stack. */
static void add_unsent(struct wait_time *time, const struct sample_record *record, uint64_t end_ns)
{
	const struct unsent_waits *unsent = &record->unsent;
	struct window *window = time->stacks->window;
	uint64_t from_ns = MAX(unsent->since_ns, window->start_ns);
	uint64_t to_ns = MIN(unsent->until_ns, end_ns);

	if (to_ns <= from_ns)
		return;

	double share = (double)(to_ns - from_ns) / (double)(unsent->until_ns - unsent->since_ns);
	struct profile_sample sum = { .key = key_of_task(time, record, NULL),
				      .time_ns = from_ns,
				      .count = 1 };

	for (enum wait_state state = WAIT_SLEEPING; state <= WAIT_THROTTLED; state++) {
		sum.weight = share * unsent->us[state - WAIT_SLEEPING];
		if (sum.weight < 1)
			continue;
		sum.key.state = state_of(state);
		sum.key.stack = add_state(time, add_unknown_stack(time), sum.key.state);
		window_add_sample(window, sum);
	}
}

void wait_time_add_sums(struct wait_time *time, const struct sample_record *record)
{
	if (record->type == RECORD_WAITS_SKIPPED)
		add_skipped(time, record);
	else
		VEC_PUSH(&time->unsent, *record);
}

void wait_time_add_due(struct wait_time *time, uint64_t horizon_ns)
{
	size_t kept = 0;

	VEC_EACH(record, &time->unsent) {
		if (record->unsent.until_ns <= horizon_ns)
			add_unsent(time, record, horizon_ns);
		else
			time->unsent.items[kept++] = *record;
	}
	time->unsent.len = kept;
}

void wait_time_end_window(struct wait_time *time, uint64_t end_ns)
{
	wait_time_add_due(time, end_ns);
	VEC_EACH(record, &time->unsent)
		add_unsent(time, record, end_ns);
	settle(time);
	file_labels_free(&time->file_labels);
}

void wait_time_free(struct wait_time *time)
{
	file_labels_free(&time->file_labels);
	wait_sampling_free(&time->wait_sampling);
	VEC_FREE(&time->unsent);
}
