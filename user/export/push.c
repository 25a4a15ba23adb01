/* Hands each window to the lanes, keeps their queues within one limit, and counts the windows. */
#include "export/push.h"

#include "base/clock.h"
#include "export/lane.h"

struct pusher {
	struct push_shared shared; /* its lock also guards the rest */
	struct lane lanes[MAX_PUSH_SERVERS];
	size_t lane_count;
	uint64_t submitted; /* windows */
	uint64_t submit_ns; /* of the latest window */
	bool is_stuck;      /* a thread is, so nothing can be freed */
};

struct error *push_start(const struct push_config *config, struct push_server *servers, size_t count,
			 struct pusher **started)
{
	struct pusher *pusher = NEW(struct pusher);
	struct error *error = NULL;

	pthread_mutex_init(&pusher->shared.lock, NULL);
	pusher->shared.config = (struct push_config){ config->queue_bytes ?: 16 << 20,
						      config->first_backoff_ns ?: 500 * NS_PER_MS,
						      config->drain_ns ?: 4 * NS_PER_SECOND,
						      config->finish_ns ?: 12 * NS_PER_SECOND };
	pusher->lane_count = count;
	pthread_mutex_lock(&pusher->shared.lock);
	for (size_t i = 0; i < count; i++)
		lane_init(&pusher->lanes[i], &pusher->shared, &servers[i]);
	for (size_t i = 0; i < count && !error; i++)
		error = lane_start(&pusher->lanes[i]);
	pthread_mutex_unlock(&pusher->shared.lock);
	if (error) {
		push_finish(pusher);
		push_free(TAKE(pusher));
	}
	*started = pusher;
	return error;
}

/* The server that is furthest behind loses its oldest window. The newest stays, however large it is. */
static void make_room(struct pusher *pusher, const struct queued_window *newest)
{
	for (;;) {
		struct lane *fullest = NULL;
		size_t bytes = 0;

		for (struct lane *lane = pusher->lanes; lane < pusher->lanes + pusher->lane_count; lane++) {
			bytes += lane->queued_bytes;
			if (lane_has_older(lane, newest) &&
			    (!fullest || lane->queued_bytes > fullest->queued_bytes))
				fullest = lane;
		}
		if (!fullest || bytes <= pusher->shared.config.queue_bytes)
			return;
		lane_drop_oldest(fullest, newest);
	}
}

void push_submit(struct pusher *pusher, push_requests *requests)
{
	struct queued_window *window = NEW(struct queued_window);

	window->queued_ns = monotonic_ns();
	pthread_mutex_lock(&pusher->shared.lock);
	pusher->shared.interval_ns = pusher->submit_ns ? window->queued_ns - pusher->submit_ns : NEVER;
	pusher->submit_ns = window->queued_ns;
	for (size_t i = 0; i < pusher->lane_count; i++)
		lane_submit(&pusher->lanes[i], &requests[i], window);
	if (window->pending) {
		pusher->submitted++;
		pusher->shared.pending++;
		pusher->shared.has_dropped = false;
		make_room(pusher, window);
	} else {
		free(window);
	}
	pthread_mutex_unlock(&pusher->shared.lock);
}

void push_limit_queue(struct pusher *pusher, size_t bytes)
{
	pthread_mutex_lock(&pusher->shared.lock);
	pusher->shared.config.queue_bytes = MIN(pusher->shared.config.queue_bytes, bytes);
	pthread_mutex_unlock(&pusher->shared.lock);
}

static struct push_counts count_windows(struct pusher *pusher)
{
	pthread_mutex_lock(&pusher->shared.lock);

	struct push_counts counts = { pusher->shared.sent, pusher->submitted - pusher->shared.sent,
				      !pusher->shared.pending && !pusher->shared.has_dropped };

	pthread_mutex_unlock(&pusher->shared.lock);
	return counts;
}

bool push_is_up_to_date(struct pusher *pusher)
{
	return count_windows(pusher).is_up_to_date;
}

struct error *push_take_problem(struct pusher *pusher)
{
	struct error *problem = NULL;

	pthread_mutex_lock(&pusher->shared.lock);
	for (size_t i = 0; !problem && i < pusher->lane_count; i++)
		problem = TAKE(pusher->lanes[i].problem);
	pthread_mutex_unlock(&pusher->shared.lock);
	return problem;
}

struct push_counts push_finish(struct pusher *pusher)
{
	pthread_mutex_lock(&pusher->shared.lock);
	pusher->shared.finish_start_ns = monotonic_ns();
	for (size_t i = 0; i < pusher->lane_count; i++)
		pthread_cond_broadcast(&pusher->lanes[i].changed);
	for (struct lane *lane = pusher->lanes; lane < pusher->lanes + pusher->lane_count; lane++)
		pusher->is_stuck |= !lane_finish(lane);
	pthread_mutex_unlock(&pusher->shared.lock);
	return count_windows(pusher);
}

void push_free(struct pusher *pusher)
{
	if (pusher->is_stuck)
		return;
	for (struct lane *lane = pusher->lanes; lane < pusher->lanes + pusher->lane_count; lane++)
		lane_free(lane);
	free(pusher);
}
