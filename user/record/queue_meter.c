#include "record/queue_meter.h"

#include "record/target.h"

/* Each thread costs one read from /proc in every window. */
#define MAX_THREADS 128

void queue_meter_start(struct queue_meter *meter, const struct plan *plan)
{
	meter->host = plan->host;
	if (plan_has_waits(plan))
		return;

	number_list tids = target_threads(plan, MAX_THREADS);

	VEC_EACH(tid, &tids)
		VEC_PUSH(&meter->threads, (struct metered_thread){ .tid = *tid });
	VEC_FREE(&tids);
	queue_meter_advance(meter);
}

uint64_t queue_meter_advance(struct queue_meter *meter)
{
	uint64_t sum_ns = 0;
	size_t kept = 0;

	VEC_EACH(thread, &meter->threads) {
		uint64_t queued_ns;

		if (!meter->host->task_time(meter->host, TIME_QUEUED, thread->tid, &queued_ns) ||
		    queued_ns < thread->queued_ns)
			continue;
		sum_ns += queued_ns - thread->queued_ns;
		meter->threads.items[kept++] = (struct metered_thread){ thread->tid, queued_ns };
	}
	meter->threads.len = kept;
	return sum_ns;
}

void queue_meter_free(struct queue_meter *meter)
{
	VEC_FREE(&meter->threads);
}
