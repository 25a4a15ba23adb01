#include "record/queue_meter.h"

#include "record/target.h"

/* Each reading is a read from /proc. Young threads are read more often, because most of them soon exit. */
#define MAX_THREADS 128
#define MIN_INTERVAL_NS (20 * NS_PER_MS)
#define MAX_INTERVAL_NS (500 * NS_PER_MS)
#define AGE_PER_INTERVAL 4
#define SWEEP_INTERVAL_NS NS_PER_SECOND
#define MIN_SPELL_DIVISOR 100 /* a smaller part of the time is only added to the total */

static bool read_queued(const struct queue_meter *meter, uint32_t tid, uint64_t *ns)
{
	return meter->host->task_time(meter->host, TIME_QUEUED, tid, ns);
}

static void follow(struct queue_meter *meter, struct metered_thread thread)
{
	VEC_PUSH(&meter->threads, thread);
	hashmap_put(&meter->positions, thread.tid, meter->threads.len);
}

void queue_meter_start(struct queue_meter *meter, const struct plan *plan)
{
	if (plan->settings->mode != MODE_ON_CPU ||
	    (plan->filter != FILTER_PIDS && plan->filter != FILTER_TIDS))
		return;

	number_list tids = target_threads(plan, MAX_THREADS);
	uint64_t now_ns = host_now_ns(plan->host), queued_ns;

	*meter = (struct queue_meter){ plan->host, .knew_all_threads = tids.len < MAX_THREADS,
				       .batch_ns = now_ns, .swept_ns = now_ns };
	VEC_EACH(tid, &tids)
		if (read_queued(meter, *tid, &queued_ns))
			follow(meter, (struct metered_thread){ *tid, now_ns, now_ns, queued_ns });
	VEC_FREE(&tids);
}

/* False if the thread has gone. */
static bool advance(const struct queue_meter *meter, struct metered_thread *thread, struct window *window,
		    uint64_t now_ns)
{
	uint64_t queued_ns;

	if (!read_queued(meter, thread->tid, &queued_ns) || queued_ns < thread->queued_ns)
		return false;

	struct queue_spell spell = { thread->tid, MAX(thread->read_ns, window->start_ns) - window->start_ns,
				     MAX(now_ns, window->start_ns) - window->start_ns,
				     queued_ns - thread->queued_ns };

	window->stats.queued_ns += spell.queued_ns;
	if (spell.queued_ns > (spell.end_ns - spell.start_ns) / MIN_SPELL_DIVISOR)
		profile_add_spell(window->profile, spell);
	thread->read_ns = now_ns;
	thread->queued_ns = queued_ns;
	return true;
}

/* Reads all threads, and forgets those that have gone. With `makes_room`, also those that were not sampled
 * lately. */
static void sweep(struct queue_meter *meter, struct window *window, uint64_t now_ns, bool makes_room)
{
	size_t count = meter->threads.len;

	hashmap_free(&meter->positions);
	meter->threads.len = 0;
	for (size_t i = 0; i < count; i++) {
		struct metered_thread thread = meter->threads.items[i];
		bool is_idle = now_ns > thread.read_ns + SWEEP_INTERVAL_NS;

		if (!advance(meter, &thread, window, now_ns))
			continue;
		if (makes_room && is_idle)
			meter->knew_all_threads = false;
		else
			follow(meter, thread);
	}
	meter->swept_ns = now_ns;
}

static void note_sample(struct queue_meter *meter, uint32_t tid, struct window *window, uint64_t now_ns)
{
	size_t position = hashmap_get(&meter->positions, tid);

	if (position) {
		struct metered_thread *thread = &meter->threads.items[position - 1];
		uint64_t interval_ns =
			MIN(MAX((thread->read_ns - thread->first_ns) / AGE_PER_INTERVAL, MIN_INTERVAL_NS),
			    MAX_INTERVAL_NS);

		if (now_ns >= thread->read_ns + interval_ns && !advance(meter, thread, window, now_ns))
			thread->read_ns = now_ns;
		return;
	}
	if (meter->threads.len == MAX_THREADS && now_ns >= meter->swept_ns + SWEEP_INTERVAL_NS)
		sweep(meter, window, now_ns, true);
	if (meter->threads.len == MAX_THREADS)
		return;

	struct metered_thread thread = { tid, meter->batch_ns, .read_ns = meter->batch_ns };

	if (meter->knew_all_threads ? advance(meter, &thread, window, now_ns)
				    : read_queued(meter, tid, &thread.queued_ns))
		follow(meter, thread);
}

void queue_meter_take(struct queue_meter *meter, const struct batch *batch, struct window *window)
{
	struct cursor records = cursor_over(batch->records.data, batch->records.len);
	/* Or a thread that has gone would be looked for at each of its samples. */
	CLEANUP(hashmap_free) struct hashmap noted = { 0 };

	if (!meter->host)
		return;

	uint64_t now_ns = MAX(batch->horizon_ns, meter->batch_ns);

	for (struct sample sample; batch_next(&records, &sample);) {
		if (hashmap_get(&noted, sample.record->tid))
			continue;
		hashmap_put(&noted, sample.record->tid, true);
		note_sample(meter, sample.record->tid, window, now_ns);
	}
	if (batch->ends_window)
		sweep(meter, window, now_ns, false);
	meter->batch_ns = now_ns;
}

void queue_meter_free(struct queue_meter *meter)
{
	VEC_FREE(&meter->threads);
	hashmap_free(&meter->positions);
}
