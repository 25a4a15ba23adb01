#include "record/waits.h"

#include "base/clock.h"

/* Sweeps take at most this fraction of a core. */
#define SWEEP_REST_FACTOR 50

struct open_wait {
	struct sample_record task; /* of its beginning, with the latest facts of the wait */
	char *command_line;
	node_id stack;
	node_id woken_stack; /* with the state and the waker; 0 if that is not known */
	uint64_t charged_ns; /* up to here */
	uint64_t read_ns;    /* when a sweep had read its stack */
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

/* `sample` has all but the stack, the state, the time and the weight. */
static void charge_part(struct waits *waits, struct open_wait *wait, struct profile_sample sample,
			enum thread_state state, uint64_t until_ns)
{
	if (until_ns <= wait->charged_ns)
		return;
	sample.key.state = state;
	sample.key.stack = state < STATE_RUNNABLE && wait->woken_stack ? wait->woken_stack
								       : add_state(waits, wait->stack, state);
	sample.time_ns = wait->charged_ns;
	sample.weight = (double)((until_ns - wait->charged_ns) * sample.count) / NS_PER_US;
	window_add_sample(waits->stacks->window, sample);
	wait->charged_ns = until_ns;
}

static void charge(struct waits *waits, struct open_wait *wait, uint64_t until_ns, bool has_ended)
{
	const struct wait_facts *facts = &wait->task.wait;
	enum thread_state state = state_of(facts->state);
	struct profile_sample sample = {
		.key.thread = stacks_thread(waits->stacks, &wait->task, wait->command_line),
		.key.cpu = waits->keeps_cpus ? wait->task.cpu : NO_CPU,
		.count = until_ns >= facts->begin_ns + LONG_WAIT_NS ? 1 : MAX(facts->stands_for, 1),
	};

	wait->charged_ns = MAX(wait->charged_ns, waits->stacks->window->start_ns);
	if (facts->woken_ns) {
		charge_part(waits, wait, sample, state, MIN(facts->woken_ns, until_ns));
		state = state_of(facts->woken_state);
	} else if (!has_ended && state < STATE_RUNNABLE &&
		   wait->charged_ns == waits->stacks->window->start_ns) {
		sample.key.flags = SAMPLE_NEVER_WOKE;
	}
	/* Its quota may have run out while it stood in the queue. */
	if (state == STATE_RUNNABLE && facts->throttled_ns) {
		charge_part(waits, wait, sample, state, until_ns - MIN(facts->throttled_ns, until_ns));
		state = STATE_THROTTLED;
	}
	charge_part(waits, wait, sample, state, until_ns);
}

static void close_wait(struct waits *waits, struct open_wait *wait)
{
	uint64_t key = key_of(&wait->task.wait);

	if (hashmap_get(&waits->latest, wait->task.wait.kernel_tid) == key)
		hashmap_remove(&waits->latest, wait->task.wait.kernel_tid);
	hashmap_remove(&waits->open, key);
	free(wait->command_line);
	free(wait);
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
	if (!asleep) {
		/* A thread has one wait at a time, so the end of any earlier one was lost, and is counted so.
		 */
		struct open_wait *endless = hashmap_get_pointer(
			&waits->open, hashmap_get(&waits->latest, record->wait.kernel_tid));

		if (endless && endless->task.wait.begin_ns < record->wait.begin_ns)
			close_wait(waits, endless);
	}
	wait = NEW(struct open_wait);
	wait->task = *record;
	wait->command_line = process->command_line ? xstrdup(process->command_line) : NULL;
	wait->stack = stacks_add(waits->stacks, process, sample, asleep);
	wait->charged_ns = record->wait.begin_ns;
	hashmap_put_pointer(&waits->open, key, wait);
	hashmap_put(&waits->latest, record->wait.kernel_tid, key);
	return wait;
}

static void end_wait(struct waits *waits, struct open_wait *wait, const struct sample *sample)
{
	struct sample_record record = *sample->record;

	if (!wait) {
		record.stop = STOP_NOT_CAPTURED;
		wait = open_wait(waits, &(struct sample){ .record = &record, .pieces = sample->pieces },
				 NULL);
	} else if (wait->read_ns > record.time_ns) {
		/* The thread ran on while its stack was being read. */
		struct accounts *accounts = &waits->stacks->window->accounts;

		if (wait->task.stop != STOP_NO_USER_STACK && accounts->stops[STOP_ROOT]) {
			accounts->stops[STOP_ROOT]--;
			accounts->stops[STOP_NOT_CAPTURED]++;
		}
		wait->stack = stacks_add_label(waits->stacks, 0, INCOMPLETE_FRAME_NAME);
		wait->woken_stack = 0;
	}
	wait->task.wait = record.wait;
	charge(waits, wait, record.time_ns, true);
	close_wait(waits, wait);
}

void waits_take(struct waits *waits, const struct sample *sample)
{
	const struct sample_record *record = sample->record;

	if (record->type == RECORD_WAIT_BEGIN) {
		open_wait(waits, sample, NULL);
		return;
	}

	struct open_wait *wait = hashmap_get_pointer(&waits->open, key_of(&record->wait));

	if (record->type == RECORD_WAIT_END) {
		end_wait(waits, wait, sample);
	} else if (wait) {
		wait->task.wait = record->wait;
		if (waits->wakers)
			wait->woken_stack = stacks_add_waker(
				waits->stacks, add_state(waits, wait->stack, state_of(record->wait.state)),
				sample);
	}
}

/* Returns the CPU time that the kernel's pass over the tasks took. */
static uint64_t sweep(struct waits *waits)
{
	CLEANUP(buffer_free) struct buffer found = { 0 };
	uint64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct sample sample;

	programs_sweep(waits->programs, &found);

	uint64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
	struct cursor records = cursor_over(found.data, found.len);

	while (sample_parse(&records, &sample)) {
		const struct unwind_state *state = (const void *)cursor_take(&records, sizeof(*state));

		if (!state)
			break;

		struct open_wait *wait = open_wait(waits, &sample, state);

		wait->read_ns = sample.record->user_frames ? monotonic_ns() : 0;
		/* No switch of this thread was seen, so it has been waiting since before the start. */
		if (!waits->has_swept && sample.record->wait.begin_ns == sample.record->time_ns)
			wait->charged_ns = 0;
	}
	waits->has_swept = true;
	return cost_ns;
}

void waits_sweep_if_due(struct waits *waits)
{
	volatile struct bpf_control *control = programs_control(waits->programs);
	bool is_wanted = control->sweep_wanted;

	if (waits->has_swept &&
	    (!(is_wanted || waits->sweep_is_owed) || monotonic_ns() < waits->next_sweep_ns))
		return;
	control->sweep_wanted = 0;
	/* A wait that is still too short for this sweep is found by the next. */
	waits->sweep_is_owed = is_wanted;

	uint64_t cost_ns = sweep(waits);

	waits->next_sweep_ns = monotonic_ns() + MAX(cost_ns * SWEEP_REST_FACTOR, LONG_WAIT_NS);
}

void waits_end_window(struct waits *waits, uint64_t end_ns, struct window *next)
{
	const struct window *window = waits->stacks->window;

	HASHMAP_EACH(entry, &waits->open)
		charge(waits, entry->pointer, end_ns, false);
	if (!next)
		return;
	/* Only now, since a source has a place in one window at a time. */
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
}
