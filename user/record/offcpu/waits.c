#include "record/offcpu/waits.h"

#include "base/clock.h"
#include "include/uprobes.h"

/*
 * From one scan to the next, the pause is this many times the CPU time of the kernel's pass over the tasks,
 * plus this many times that of reading the stacks. That limits scans to a small share of one core.
 */
#define PASS_PAUSE_FACTOR 50
#define READING_PAUSE_FACTOR 20
#define MIN_SCAN_PAUSE_NS (10 * NS_PER_MS)
/*
 * For a while after a full ring has cost stacks, which only scans can get back, the pauses are much shorter.
 */
#define HURRY_NS NS_PER_SECOND
#define HURRY_FACTOR 8

struct open_wait {
	struct timed_wait timed;
	struct buffer unread;         /* what a scan found, until the stack is read */
	VEC(struct module *) modules; /* of its stack, which must outlast a loss of their mappings */
	uint64_t gone_ns;             /* when its thread was seen to have left it; 0 until then */
	bool is_over;                 /* it gets no more time, unless its end arrives */
};

static uint64_t key_of(const struct wait_facts *wait)
{
	return hash_word(wait->kernel_tid) ^ wait->begin_ns;
}

static struct open_wait *open_wait(struct waits *waits, const struct sample_record *record)
{
	struct open_wait *wait = NEW(struct open_wait);

	wait->timed.task = *record;
	wait->timed.charged_ns = record->wait.begin_ns;
	hashmap_put_pointer(&waits->open, key_of(&record->wait), wait);
	return wait;
}

static void free_wait(struct open_wait *wait)
{
	VEC_EACH(module, &wait->modules)
		(*module)->use.users--;
	VEC_FREE(&wait->modules);
	buffer_free(&wait->unread);
	free(wait->timed.command_line);
	free(wait->timed.file);
	free(wait);
}

static void close_wait(struct waits *waits, struct open_wait *wait)
{
	hashmap_remove(&waits->open, key_of(&wait->timed.task.wait));
	free_wait(wait);
}

static void hold_modules(struct open_wait *wait, const struct window *window)
{
	for (node_id node = wait->timed.stack; node; node = window->nodes.items[node].parent) {
		struct module *module = window_place(window, window->nodes.items[node].location).module;

		if (module->kind != MODULE_FILE || (wait->modules.len && VEC_LAST(&wait->modules) == module))
			continue;
		module->use.users++;
		VEC_PUSH(&wait->modules, module);
	}
}

static struct wait_file *copy_file(struct cursor attachments)
{
	const struct attachment_record *found = attachment_next(&attachments, ATTACHMENT_WAIT_FILE);

	return found && found->size == sizeof(struct wait_file) ? xmemdup(found + 1, found->size) : NULL;
}

static void add_stack(struct waits *waits, struct open_wait *wait, const struct sample *sample,
		      const struct unwind_state *asleep)
{
	struct process *process = stacks_process(waits->time.stacks, sample);

	wait->timed.command_line = process->command_line ? xstrdup(process->command_line) : NULL;
	wait->timed.file = copy_file(sample->attachments);
	wait->timed.stack = stacks_add(waits->time.stacks, process, sample, asleep);
	wait->timed.has_stack = true;
	hold_modules(wait, waits->time.stacks->window);
}

/* Steps over one entry of a scan. */
static const struct unwind_state *parse_found(struct cursor *found, struct sample *sample)
{
	const struct unwind_state *state =
		sample_parse(found, sample) ? (const void *)cursor_take(found, sizeof(*state)) : NULL;
	size_t size = 0;

	if (!state)
		return NULL;
	if (sample->record->flags & RECORD_UPROBES)
		size += sizeof(struct attachment_record) + sizeof(struct uprobes);
	if (sample->record->flags & RECORD_WAIT_FILE)
		size += sizeof(struct attachment_record) + sizeof(struct wait_file);
	sample->attachments = cursor_split(found, size);
	return state;
}

/*
 * Memory is read after the scan saw the thread in this wait: no page that was cached earlier is used. So if
 * the thread is still in the wait afterwards, it did not run in between. The first check only saves work.
 */
static void read_stack(struct waits *waits, struct open_wait *wait)
{
	struct cursor found = cursor_over(wait->unread.data, wait->unread.len);
	struct sample sample;
	const struct unwind_state *state = parse_found(&found, &sample);
	struct wait_facts facts = wait->timed.task.wait;

	if (state && !sample.record->user_frames) {
		add_stack(waits, wait, &sample, state);
	} else if (state && waits->capture->is_waiting(waits->capture, &facts)) {
		struct stats *stats = &waits->time.stacks->window->stats;
		const struct stats before = *stats;

		add_stack(waits, wait, &sample, state);
		if (!waits->capture->is_waiting(waits->capture, &facts)) {
			*stats = before;
			wait->timed.has_stack = false;
			wait->timed.stack = 0;
			free(TAKE(wait->timed.file));
		}
	}
	buffer_free(&wait->unread);
}

/*
 * A scan sees the present, and the tracker may be behind. A stack is read once the tracker has reached the
 * beginning of its wait, and so knows the mappings of its frames.
 */
static void read_due_stacks(struct waits *waits)
{
	if (!waits->unread.len)
		return;

	uint64_t before_ns = host_thread_cpu_ns(waits->host);
	size_t kept = 0;

	VEC_EACH(key, &waits->unread) {
		struct open_wait *wait = hashmap_get_pointer(&waits->open, *key);

		if (wait && wait->timed.charged_ns > waits->horizon_ns)
			waits->unread.items[kept++] = *key;
		else if (wait)
			read_stack(waits, wait);
	}
	waits->unread.len = kept;
	/* The first scan reads every idle thread, so its cost does not predict that of the next. */
	if (waits->has_scanned)
		waits->scan_pause_ns += (host_thread_cpu_ns(waits->host) - before_ns) * READING_PAUSE_FACTOR;
}

static void end_wait(struct waits *waits, struct open_wait *wait, const struct sample_record *record)
{
	/* With several rings, the end of a captured wait can overtake its beginning. */
	bool awaits_beginning = !wait && record->wait.stands_for;

	wait = wait ?: open_wait(waits, record);
	wait->timed.task.wait = record->wait;
	/* An end that found no room in a ring does not say whose it is. */
	if (wait->timed.task.tid)
		wait_time_charge(&waits->time, &wait->timed, record->time_ns, true);
	if (awaits_beginning) {
		wait->is_over = true;
		wait->gone_ns = host_now_ns(waits->host);
	} else {
		close_wait(waits, wait);
	}
}

void waits_take(struct waits *waits, const struct sample *sample)
{
	const struct sample_record *record = sample->record;

	if (record->type == RECORD_WAITS_SKIPPED || record->type == RECORD_WAITS_UNSENT) {
		wait_time_add_sums(&waits->time, record);
		return;
	}

	struct open_wait *wait = hashmap_get_pointer(&waits->open, key_of(&record->wait));

	if (record->type == RECORD_WAIT_END) {
		end_wait(waits, wait, record);
	} else if (!wait && record->type == RECORD_WAIT_BEGIN) {
		add_stack(waits, open_wait(waits, record), sample, NULL);
	} else if (wait && record->type == RECORD_WAIT_WOKEN) {
		wait->timed.task.wait = record->wait;
	} else if (wait && record->type == RECORD_WAIT_WAKE) {
		read_stack(waits, wait);
		wait_time_add_waker(&waits->time, &wait->timed, sample);
	}
}

/*
 * Asks the kernel which open waits go on. The end of any other is on its way, or has been lost. Those whose
 * end should have come by now are closed.
 */
static void check_open_waits(struct waits *waits)
{
	VEC(struct open_wait *) overdue = { 0 };

	HASHMAP_EACH(entry, &waits->open) {
		struct open_wait *wait = entry->pointer;

		if (wait->gone_ns && wait->gone_ns < waits->horizon_ns)
			VEC_PUSH(&overdue, wait);
		else if (!wait->gone_ns &&
			 !waits->capture->is_waiting(waits->capture, &wait->timed.task.wait))
			wait->gone_ns = host_now_ns(waits->host);
	}
	VEC_EACH(wait, &overdue)
		close_wait(waits, *wait);
	VEC_FREE(&overdue);
}

/*
 * A wait whose end may have been lost since the batch before is known to have lasted only until that batch.
 */
static void cut_waits_in_doubt(struct waits *waits)
{
	check_open_waits(waits);
	HASHMAP_EACH(entry, &waits->open) {
		struct open_wait *wait = entry->pointer;

		if (wait->gone_ns && !wait->is_over) {
			wait_time_charge(&waits->time, &wait->timed, waits->horizon_ns, true);
			wait->is_over = true;
		}
	}
}

void waits_end_batch(struct waits *waits, const struct batch *batch)
{
	if (batch->lost_waits && !batch->lost_to_backlog)
		waits->hurry_until_ns = host_now_ns(waits->host) + HURRY_NS;
	if (batch->lost_wait_ends)
		waits->doubt_until_ns = host_now_ns(waits->host);
	if (waits->horizon_ns < waits->doubt_until_ns)
		cut_waits_in_doubt(waits);
	waits->horizon_ns = batch->horizon_ns;
	read_due_stacks(waits);
	wait_time_add_due(&waits->time, batch->horizon_ns);
}

static void take_found(struct waits *waits, const struct sample_record *record, size_t size)
{
	if (record->type == RECORD_WAITS_UNSENT) {
		wait_time_add_sums(&waits->time, record);
		return;
	}
	if (hashmap_get(&waits->open, key_of(&record->wait)))
		return;

	struct open_wait *wait = open_wait(waits, record);

	if (!waits->has_scanned && (record->flags & RECORD_BEGAN_UNSEEN))
		wait->timed.charged_ns = 0;
	buffer_append(&wait->unread, record, size);
	VEC_PUSH(&waits->unread, key_of(&record->wait));
}

static void scan(struct waits *waits)
{
	CLEANUP(buffer_free) struct buffer found = { 0 };
	uint64_t before_ns = host_thread_cpu_ns(waits->host);

	waits->capture->scan_sleepers(waits->capture, &found);

	uint64_t pause_ns =
		MAX((host_thread_cpu_ns(waits->host) - before_ns) * PASS_PAUSE_FACTOR, MIN_SCAN_PAUSE_NS);
	struct cursor entries = cursor_over(found.data, found.len);

	for (struct sample sample; parse_found(&entries, &sample);)
		take_found(waits, sample.record, (const char *)entries.at - (const char *)sample.record);
	waits->scan_pause_ns = pause_ns;
	read_due_stacks(waits);
	waits->has_scanned = true;
}

void waits_scan_if_due(struct waits *waits)
{
	bool is_wanted = waits->capture->wants_scan(waits->capture);
	uint64_t now_ns = host_now_ns(waits->host);
	uint64_t pause_ns = waits->scan_pause_ns / (now_ns < waits->hurry_until_ns ? HURRY_FACTOR : 1);
	uint64_t *gap_ns = &waits->time.scan_gap_ns;

	if (waits->has_scanned &&
	    (!(is_wanted || waits->needs_another_scan) || now_ns < waits->scanned_ns + pause_ns))
		return;
	if (waits->needs_another_scan)
		*gap_ns = (3 * *gap_ns + now_ns - waits->scanned_ns) / 4;
	else
		*gap_ns = *gap_ns ?: 2 * MIN_SCAN_PAUSE_NS;
	waits->scanned_ns = now_ns;
	/* A wait that is still too short for this scan is found by the next. */
	waits->needs_another_scan = is_wanted;
	scan(waits);
}

void waits_end_window(struct waits *waits, uint64_t end_ns, struct window *next)
{
	const struct window *window = waits->time.stacks->window;

	/* A wait that has not been captured yet also has time in this window. */
	if (waits->has_scanned) {
		waits->scan_pause_ns = 0;
		waits_scan_if_due(waits);
	}
	check_open_waits(waits);
	if (!next)
		waits->capture->stop_waits(waits->capture);
	HASHMAP_EACH(entry, &waits->open) {
		struct open_wait *wait = entry->pointer;

		if (!wait->is_over)
			wait_time_charge(&waits->time, &wait->timed, end_ns, false);
	}
	wait_time_end_window(&waits->time, end_ns);
	if (!next)
		return;
	/* This comes last, because a module belongs to one window at a time. */
	HASHMAP_EACH(entry, &waits->open) {
		struct timed_wait *wait = &((struct open_wait *)entry->pointer)->timed;

		wait->stack = window_import(next, window, wait->stack);
		wait->woken_stack = window_import(next, window, wait->woken_stack);
	}
}

void waits_free(struct waits *waits)
{
	HASHMAP_EACH(entry, &waits->open)
		free_wait(entry->pointer);
	hashmap_free(&waits->open);
	VEC_FREE(&waits->unread);
	wait_time_free(&waits->time);
}
