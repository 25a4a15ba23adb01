#include "record/offcpu/waits.h"

#include "base/clock.h"
#include "include/wait_split.h"

/*
 * After a scan, the pause is this many times the CPU time of the kernel's pass over the tasks, plus this
 * many times that of reading the stacks. That limits scans to a small share of one core.
 */
#define PASS_PAUSE_FACTOR 50
#define READING_PAUSE_FACTOR 20
#define MIN_SCAN_PAUSE_NS (10 * NS_PER_MS)
#define MAX_HELD_WAITS 131072

struct open_wait {
	struct sample_record task; /* of its beginning, with the latest facts of the wait */
	char *command_line;
	enum walk_stop stop;
	bool finished_in_user;
	node_id stack;
	node_id woken_stack; /* with the state and the waker; 0 if that is not known */
	uint64_t charged_ns; /* its time up to here has been added to a window */
	uint64_t read_ns;    /* when a scan had read its stack */
	uint64_t read_in_window;
	bool is_misread; /* the thread ran on meanwhile */
};

static uint64_t key_of(const struct wait_facts *wait)
{
	return hash_word(wait->kernel_tid) ^ wait->begin_ns;
}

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

static node_id add_state(struct waits *waits, node_id stack, enum thread_state state)
{
	static const char *const labels[STATE_COUNT] = {
		[STATE_SLEEPING] = "[sleeping]",
		[STATE_IO] = "[io]",
		[STATE_RUNNABLE] = "[runnable]",
		[STATE_THROTTLED] = "[throttled]",
	};

	return stacks_add_label(waits->stacks, stack, labels[state]);
}

static node_id add_unknown_stack(struct waits *waits)
{
	return stacks_add_label(waits->stacks, 0, INCOMPLETE_FRAME_NAME);
}

static struct sample_key key_of_task(struct waits *waits, const struct sample_record *record,
				     const char *command_line)
{
	return (struct sample_key){ .thread = stacks_thread(waits->stacks, record, command_line),
				    .cpu = waits->keeps_cpus ? record->cpu : NO_CPU };
}

static void add_settled(void *context, struct profile_sample sample)
{
	window_add_sample(context, sample);
}

static void settle(struct waits *waits)
{
	wait_sampling_settle(&waits->wait_sampling, add_settled, waits->stacks->window);
}

/* For each captured wait like this one, how many both wait sampling and the scans are expected to miss. */
static double others_like(const struct waits *waits, const struct open_wait *wait, uint64_t length_ns)
{
	double chance = wait->task.flags & RECORD_SCANNED ? 0 : 1.0 / MAX(wait->task.wait.stands_for, 1);

	if (length_ns >= LONG_WAIT_NS)
		return 0;
	if (length_ns >= SHORT_WAIT_NS && waits->scan_gap_ns)
		chance += (1 - chance) * (double)length_ns / (double)waits->scan_gap_ns;
	return chance > 0 && chance < 1 ? 1 / chance - 1 : 0;
}

static void charge(struct waits *waits, struct open_wait *wait, uint64_t until_ns, bool has_ended)
{
	const struct wait_facts *facts = &wait->task.wait;
	struct window *window = waits->stacks->window;

	wait->charged_ns = MAX(wait->charged_ns, window->start_ns);

	/* A scan looks at the present, so a wait may begin past the end of the window. */
	uint64_t length_ns = MAX(until_ns, facts->begin_ns) - facts->begin_ns;
	struct wait_split split = wait_split(facts, facts->begin_ns + length_ns);
	const struct {
		enum thread_state state;
		uint64_t end_ns;
	} parts[] = {
		{ state_of(facts->state), split.runnable_ns },
		{ STATE_RUNNABLE, split.throttled_ns },
		{ STATE_THROTTLED, until_ns },
	};
	struct profile_sample sample = { .key = key_of_task(waits, &wait->task, wait->command_line),
					 .count = 1 };
	double others = has_ended ? others_like(waits, wait, length_ns) : 0;

	if (!has_ended && facts->state < WAIT_RUNNABLE && !facts->woken_ns &&
	    wait->charged_ns == window->start_ns)
		sample.key.flags = SAMPLE_NEVER_WOKE;
	for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
		uint64_t end_ns = MIN(parts[i].end_ns, until_ns);

		if (end_ns <= wait->charged_ns)
			continue;
		sample.key.state = parts[i].state;
		sample.key.stack = !i && wait->woken_stack ? wait->woken_stack
							   : add_state(waits, wait->stack, parts[i].state);
		sample.time_ns = wait->charged_ns;
		sample.weight = (double)(end_ns - wait->charged_ns) / NS_PER_US;
		if (wait->is_misread && length_ns < LONG_WAIT_NS)
			wait_sampling_skip(&waits->wait_sampling, sample, true);
		else if (others > 0)
			wait_sampling_hold(&waits->wait_sampling, sample, length_ns >= SHORT_WAIT_NS, others);
		else
			window_add_sample(window, sample);
		wait->charged_ns = end_ns;
	}
	if (waits->wait_sampling.held.len >= MAX_HELD_WAITS)
		settle(waits);
}

static void take_skipped(struct waits *waits, const struct sample_record *record)
{
	struct profile_sample sum = { .key = key_of_task(waits, record, NULL) };
	node_id unknown = add_unknown_stack(waits);

	for (size_t is_long = 0; is_long < ARRAY_LEN(record->skipped.ns); is_long++) {
		for (enum wait_state state = WAIT_SLEEPING; state <= WAIT_THROTTLED; state++) {
			uint64_t length_ns = record->skipped.ns[is_long][state - WAIT_SLEEPING];

			if (!length_ns)
				continue;
			sum.key.state = state_of(state);
			sum.key.stack = add_state(waits, unknown, sum.key.state);
			/* A lower bound. */
			sum.count = 1 + length_ns / (is_long ? LONG_WAIT_NS : SHORT_WAIT_NS);
			sum.time_ns = record->time_ns - length_ns;
			sum.weight = (double)length_ns / NS_PER_US;
			wait_sampling_skip(&waits->wait_sampling, sum, is_long);
		}
	}
}

/* A scan sees a wait before the rings deliver it, so each source has its own latest wait for a thread. */
static uint64_t latest_key(const struct wait_facts *wait, bool is_scanned)
{
	return pack_pair(wait->kernel_tid, is_scanned);
}

static void close_wait(struct waits *waits, struct open_wait *wait)
{
	uint64_t key = key_of(&wait->task.wait);
	uint64_t latest = latest_key(&wait->task.wait, wait->task.flags & RECORD_SCANNED);

	if (hashmap_get(&waits->latest, latest) == key)
		hashmap_remove(&waits->latest, latest);
	hashmap_remove(&waits->open, key);
	free(wait->command_line);
	free(wait);
}

/* A thread has one wait at a time, so the end of any earlier one was lost. */
static void close_waits_before(struct waits *waits, const struct wait_facts *later)
{
	for (int is_scanned = 0; is_scanned <= 1; is_scanned++) {
		uint64_t key = hashmap_get(&waits->latest, latest_key(later, is_scanned));
		struct open_wait *wait = hashmap_get_pointer(&waits->open, key);

		if (wait && wait->task.wait.begin_ns < later->begin_ns)
			close_wait(waits, wait);
	}
}

/* Where the end of a thread's last wait was lost, nothing else would ever close it. */
static void close_waits_of_dead_threads(struct waits *waits)
{
	VEC(struct open_wait *) dead = { 0 };

	HASHMAP_EACH(entry, &waits->open) {
		struct open_wait *wait = entry->pointer;

		if (!host_process_lives(waits->host, wait->task.tid))
			VEC_PUSH(&dead, wait);
	}
	VEC_EACH(wait, &dead)
		close_wait(waits, *wait);
	VEC_FREE(&dead);
}

static struct open_wait *open_wait(struct waits *waits, const struct sample *sample,
				   const struct unwind_state *asleep)
{
	const struct sample_record *record = sample->record;
	struct process *process = stacks_process(waits->stacks, sample);
	uint64_t key = key_of(&record->wait);
	struct open_wait *wait = hashmap_get_pointer(&waits->open, key);

	if (wait)
		return wait;
	if (!asleep)
		close_waits_before(waits, &record->wait);
	wait = NEW(struct open_wait);
	wait->task = *record;
	wait->command_line = process->command_line ? xstrdup(process->command_line) : NULL;
	wait->stack = stacks_add(waits->stacks, process, sample, asleep);
	wait->stop = waits->stacks->frames.stop;
	wait->finished_in_user = waits->stacks->frames.finished_in_user;
	wait->charged_ns = record->wait.begin_ns;
	hashmap_put_pointer(&waits->open, key, wait);
	hashmap_put(&waits->latest, latest_key(&record->wait, asleep), key);
	return wait;
}

/* Drops a stack that was read while its thread ran on. The wait then counts like any that was not captured.
 */
static void discard_stack(struct waits *waits, struct open_wait *wait, uint64_t length_ns)
{
	struct stats *stats = &waits->stacks->window->stats;

	wait->is_misread = true;
	wait->stack = add_unknown_stack(waits);
	wait->woken_stack = 0;
	if (wait->read_in_window != waits->stacks->window->serial)
		return;
	stats->stops[wait->stop]--;
	if (length_ns >= LONG_WAIT_NS) {
		stats->stops[STOP_NOT_CAPTURED]++;
		return;
	}
	stats->samples--;
	stats->finished_in_user -= wait->finished_in_user;
	if (wait->task.time_ns >= waits->stacks->settled_ns) {
		stats->settled_samples--;
		stats->settled_finished_in_user -= wait->finished_in_user;
	}
}

static void end_wait(struct waits *waits, struct open_wait *wait, const struct sample *sample)
{
	struct sample_record record = *sample->record;

	if (!wait) {
		record.stop = STOP_NOT_CAPTURED;
		wait = open_wait(waits,
				 &(struct sample){ .record = &record, .attachments = sample->attachments },
				 NULL);
	} else if (wait->read_ns > record.time_ns) {
		discard_stack(waits, wait, record.time_ns - record.wait.begin_ns);
	}
	wait->task.wait = record.wait;
	charge(waits, wait, record.time_ns, true);
	close_wait(waits, wait);
}

void waits_take(struct waits *waits, const struct sample *sample)
{
	const struct sample_record *record = sample->record;

	if (record->type == RECORD_WAITS_SKIPPED) {
		take_skipped(waits, record);
		return;
	}
	if (record->type == RECORD_WAIT_BEGIN) {
		open_wait(waits, sample, NULL);
		return;
	}

	struct open_wait *wait = hashmap_get_pointer(&waits->open, key_of(&record->wait));

	if (record->type == RECORD_WAIT_END) {
		end_wait(waits, wait, sample);
	} else if (wait && record->type == RECORD_WAIT_WOKEN) {
		wait->task.wait = record->wait;
	} else if (wait) {
		wait->woken_stack = stacks_add_waker(
			waits->stacks, add_state(waits, wait->stack, state_of(record->wait.state)), sample);
	}
}

/* Returns how long to pause before the next scan. */
static uint64_t scan(struct waits *waits)
{
	CLEANUP(buffer_free) struct buffer found = { 0 };
	uint64_t before_ns = waits->host->clock_ns(waits->host, CLOCK_THREAD_CPUTIME_ID);
	struct sample sample;

	waits->capture->scan_sleepers(waits->capture, &found);

	uint64_t cost_ns = waits->host->clock_ns(waits->host, CLOCK_THREAD_CPUTIME_ID) - before_ns;
	struct cursor records = cursor_over(found.data, found.len);

	while (sample_parse(&records, &sample)) {
		const struct unwind_state *state = (const void *)cursor_take(&records, sizeof(*state));

		if (!state)
			break;

		struct open_wait *wait = open_wait(waits, &sample, state);

		wait->read_ns = sample.record->user_frames ? host_now_ns(waits->host) : 0;
		wait->read_in_window = waits->stacks->window->serial;
		if (!waits->has_scanned && (sample.record->flags & RECORD_BEGAN_UNSEEN))
			wait->charged_ns = 0;
	}

	/* The first scan reads every idle thread, so its cost does not predict that of the next. */
	uint64_t reading_ns =
		waits->has_scanned
			? waits->host->clock_ns(waits->host, CLOCK_THREAD_CPUTIME_ID) - before_ns - cost_ns
			: 0;

	waits->has_scanned = true;
	return MAX(cost_ns * PASS_PAUSE_FACTOR + reading_ns * READING_PAUSE_FACTOR, MIN_SCAN_PAUSE_NS);
}

void waits_scan_if_due(struct waits *waits)
{
	bool is_wanted = waits->capture->wants_scan(waits->capture);
	uint64_t now_ns = host_now_ns(waits->host);

	if (waits->has_scanned && (!(is_wanted || waits->needs_another_scan) || now_ns < waits->next_scan_ns))
		return;
	if (waits->needs_another_scan)
		waits->scan_gap_ns = (3 * waits->scan_gap_ns + now_ns - waits->scanned_ns) / 4;
	else
		waits->scan_gap_ns = waits->scan_gap_ns ?: 2 * MIN_SCAN_PAUSE_NS;
	waits->scanned_ns = now_ns;
	/* A wait that is still too short for this scan is found by the next. */
	waits->needs_another_scan = is_wanted;

	uint64_t pause_ns = scan(waits);

	waits->next_scan_ns = host_now_ns(waits->host) + pause_ns;
}

void waits_end_window(struct waits *waits, uint64_t end_ns, struct window *next)
{
	const struct window *window = waits->stacks->window;

	/* A wait that has not been captured yet also has time in this window. */
	if (waits->has_scanned) {
		waits->next_scan_ns = 0;
		waits_scan_if_due(waits);
	}
	if (!next)
		waits->capture->stop_waits(waits->capture);
	if (stats_lost(&window->stats))
		close_waits_of_dead_threads(waits);
	HASHMAP_EACH(entry, &waits->open)
		charge(waits, entry->pointer, end_ns, false);
	settle(waits);
	if (!next)
		return;
	/* This comes last, because a module belongs to one window at a time. */
	HASHMAP_EACH(entry, &waits->open) {
		struct open_wait *wait = entry->pointer;

		wait->stack = window_import(next, window, wait->stack);
		wait->woken_stack = window_import(next, window, wait->woken_stack);
	}
}

void waits_free(struct waits *waits)
{
	HASHMAP_EACH(entry, &waits->open) {
		struct open_wait *wait = entry->pointer;

		free(wait->command_line);
		free(wait);
	}
	hashmap_free(&waits->open);
	hashmap_free(&waits->latest);
	wait_sampling_free(&waits->wait_sampling);
}
