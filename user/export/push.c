/*
 * Each server has a lane: its requests, and the threads that send them. Pyroscope answers only after half a
 * second, so a lane has many requests under way at once. After a failure it has one, until one gets through.
 * New requests go before repeats, so a request that always fails holds up no other.
 */
#include "export/push.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/worker.h"

#define MAX_SENDERS 32
#define MAX_BYTES_UNDER_WAY (2 << 20) /* before compression: the burst of Pyroscope's rate limit */
#define MAX_DOUBLINGS 6
#define MAX_FAILED_ATTEMPTS 4
#define MAX_THROTTLED_ATTEMPTS 10
#define QUIET_THROTTLED_ATTEMPTS 2 /* meeting a rate limit now and then is no cause for a warning */
#define MAX_AGE_NS (3600 * NS_PER_SECOND)
#define DEFAULT_TIMEOUT_NS (10 * NS_PER_SECOND)
#define MAX_FAILURES_AT_EXIT 3 /* in a row: the running attempt and two more */
#define MAX_FINISH_FACTOR 2    /* with progress, finishing may take this many times `finish_ns` */
#define JOIN_GRACE_NS (2 * NS_PER_SECOND)
#define NEVER UINT64_MAX

struct backoff {
	unsigned int failures; /* in a row */
	uint64_t failure_ns;   /* the time of the last */
	uint64_t delay_ns;
};

struct window {
	size_t pending; /* requests */
	uint64_t queued_ns;
	bool has_lost_request;
};

struct job {
	struct push_request request;
	struct window *window;
	struct backoff backoff;
	unsigned int failed, throttled; /* attempts */
};

struct sender {
	struct lane *lane;
	struct worker worker;
	struct http_client *client;
	uint64_t attempt_start_ns;
};

struct lane {
	struct pusher *pusher;
	struct push_server server;
	pthread_cond_t changed;
	VEC(struct job) jobs; /* not those under way */
	size_t queued_bytes;

	struct sender senders[MAX_SENDERS];
	size_t sender_count, busy_count;
	size_t bytes_under_way;
	uint64_t latency_ns; /* of the last request that got through */

	struct backoff backoff;
	uint64_t progress_ns; /* when a request was last settled by an answer; 0 before the first */
	unsigned int failures_at_exit;
	struct error *problem;
	char *last_message;
	bool has_overflowed, is_lagging;
};

struct pusher {
	pthread_mutex_t lock; /* for all of this, and the lanes */
	struct push_config config;
	struct lane lanes[MAX_PUSH_SERVERS];
	size_t lane_count;
	uint64_t submitted, sent, pending; /* windows */
	uint64_t submit_ns, interval_ns;   /* of the latest window, and since the one before */
	bool has_dropped;                  /* since the latest window was queued */
	uint64_t finish_start_ns;          /* 0 until then */
	bool is_stuck;                     /* a thread is, so nothing can be freed */
};

static void note_problem(struct lane *lane, struct error *error)
{
	if (lane->last_message && !strcmp(lane->last_message, error->message)) {
		error_free(error);
		return;
	}
	free(lane->last_message);
	error_free(lane->problem);
	lane->last_message = xstrdup(error->message);
	lane->problem = error_wrap(error, "%s", lane->server.protocol->failure);
}

static struct job take_job(struct lane *lane, size_t index)
{
	struct job *at = &lane->jobs.items[index], job = *at;

	memmove(at, at + 1, (--lane->jobs.len - index) * sizeof(job));
	lane->queued_bytes -= job.request.body.len;
	return job;
}

/* The queue stays in the order of the windows. */
static void add_job(struct lane *lane, struct job job)
{
	size_t index = lane->jobs.len;

	VEC_PUSH(&lane->jobs, job);
	for (; index && lane->jobs.items[index - 1].window->queued_ns > job.window->queued_ns; index--)
		lane->jobs.items[index] = lane->jobs.items[index - 1];
	lane->jobs.items[index] = job;
	lane->queued_bytes += job.request.body.len;
}

static void end_job(struct pusher *pusher, struct job job, bool is_accepted)
{
	buffer_free(&job.request.body);
	job.window->has_lost_request |= !is_accepted;
	pusher->has_dropped |= !is_accepted;
	if (--job.window->pending)
		return;
	pusher->pending--;
	pusher->sent += !job.window->has_lost_request;
	free(job.window);
}

/* The delay is random, so that many hosts do not retry a recovering server at the same moment. */
static void back_off(const struct pusher *pusher, struct backoff *backoff, uint64_t asked_ns)
{
	uint64_t first_ns = pusher->config.first_backoff_ns, now_ns = monotonic_ns();
	uint64_t full_ns = first_ns << MIN(backoff->failures, MAX_DOUBLINGS);

	backoff->failures++;
	backoff->failure_ns = now_ns;
	backoff->delay_ns = MAX(full_ns - hash_word(now_ns) % (full_ns / 4 + 1),
				MIN(asked_ns, first_ns << MAX_DOUBLINGS));
}

static uint64_t backoff_end(const struct pusher *pusher, const struct backoff *backoff)
{
	return backoff->failure_ns +
	       MIN(backoff->delay_ns, pusher->finish_start_ns ? pusher->config.first_backoff_ns : NEVER);
}

static uint64_t give_up_time(const struct lane *lane)
{
	uint64_t start_ns = lane->pusher->finish_start_ns, finish_ns = lane->pusher->config.finish_ns;

	if (!start_ns)
		return NEVER;
	return MIN(MAX(start_ns, lane->progress_ns) + finish_ns, start_ns + MAX_FINISH_FACTOR * finish_ns);
}

/* Finishing shortens no attempt but the last: a slow server would store a repeat twice. */
static bool has_timed_out(void *context)
{
	struct sender *sender = context;
	struct lane *lane = sender->lane;
	struct pusher *pusher = lane->pusher;
	uint64_t now_ns = monotonic_ns(), spent_ns = now_ns - sender->attempt_start_ns;

	pthread_mutex_lock(&pusher->lock);

	bool is_late = now_ns > give_up_time(lane);

	pthread_mutex_unlock(&pusher->lock);
	return is_late || spent_ns > (lane->server.timeout_ns ?: DEFAULT_TIMEOUT_NS);
}

/* Returns when the next request may start, or NEVER if that depends on others, and sets `*index` to it. */
static uint64_t find_next(const struct lane *lane, size_t *index)
{
	bool is_probing = lane->backoff.failures || !lane->progress_ns;
	uint64_t due_ns = NEVER;

	for (size_t i = 0; due_ns && i < lane->jobs.len; i++) {
		uint64_t end_ns = backoff_end(lane->pusher, &lane->jobs.items[i].backoff);

		if (end_ns < due_ns) {
			due_ns = end_ns;
			*index = i;
		}
	}
	if (due_ns == NEVER)
		return NEVER;

	size_t bytes = lane->bytes_under_way + lane->jobs.items[*index].request.plain_bytes;

	if (lane->busy_count && (is_probing || bytes > MAX_BYTES_UNDER_WAY))
		return NEVER;
	return MAX(due_ns, backoff_end(lane->pusher, &lane->backoff));
}

/* Requests that were under way together fail together, and count once. Nor does one of them end the delay. */
static void note_answer(struct lane *lane, const struct push_answer *answer, uint64_t start_ns)
{
	bool is_news = start_ns >= lane->backoff.failure_ns;

	if (answer->verdict == PUSH_ACCEPTED || answer->verdict == PUSH_REFUSED) {
		lane->progress_ns = monotonic_ns();
		lane->latency_ns = lane->progress_ns - start_ns;
		lane->failures_at_exit = 0;
		if (is_news)
			lane->backoff = (struct backoff){ 0 };
	} else if (is_news) {
		back_off(lane->pusher, &lane->backoff, answer->retry_after_ns);
		lane->failures_at_exit += lane->pusher->finish_start_ns != 0;
	}
}

static void settle(struct lane *lane, struct job job, struct push_answer answer)
{
	job.failed += answer.verdict == PUSH_FAILED;
	job.throttled += answer.verdict == PUSH_THROTTLED;

	bool is_hopeless = job.failed >= MAX_FAILED_ATTEMPTS || job.throttled >= MAX_THROTTLED_ATTEMPTS ||
			   monotonic_ns() - job.window->queued_ns > MAX_AGE_NS;
	bool is_quiet = answer.verdict == PUSH_THROTTLED && job.throttled <= QUIET_THROTTLED_ATTEMPTS &&
			!is_hopeless && lane->backoff.failures <= QUIET_THROTTLED_ATTEMPTS;

	if (answer.verdict == PUSH_ACCEPTED) {
		end_job(lane->pusher, job, true);
		if (!lane->jobs.len) {
			lane->has_overflowed = lane->is_lagging = false;
			free(TAKE(lane->last_message));
		}
	} else if (answer.verdict == PUSH_REFUSED) {
		end_job(lane->pusher, job, false);
	} else if (is_hopeless) {
		error_wrap(answer.error, "gave up on a request");
		end_job(lane->pusher, job, false);
	} else {
		back_off(lane->pusher, &job.backoff, answer.retry_after_ns);
		add_job(lane, job);
	}
	if (answer.error && !is_quiet)
		note_problem(lane, answer.error);
	else
		error_free(answer.error);
}

static void *send_jobs(void *context);

static struct error *add_sender(struct lane *lane)
{
	struct sender *sender = &lane->senders[lane->sender_count];

	sender->lane = lane;
	TRY(http_open(&lane->server.endpoint, (struct http_timeout){ has_timed_out, sender },
		      lane->senders[0].client, &sender->client));

	struct error *error = worker_start(&sender->worker, "ebprof-push", send_jobs, sender);

	if (error)
		http_close(TAKE(sender->client));
	lane->sender_count += !error;
	return error;
}

/*
 * A connection with TLS can take a megabyte, so a thread is added only if the others would not be done in
 * time. If it cannot be started, they do the work.
 */
static void rouse_sender(struct lane *lane)
{
	const struct pusher *pusher = lane->pusher;
	uint64_t time_ns =
		MIN(pusher->config.drain_ns,
		    pusher->finish_start_ns ? pusher->config.first_backoff_ns : pusher->interval_ns);
	uint64_t work_ns = (lane->jobs.len + lane->busy_count) * lane->latency_ns;

	if (!lane->jobs.len)
		return;
	if (lane->busy_count < lane->sender_count)
		pthread_cond_signal(&lane->changed);
	else if (lane->sender_count < MAX_SENDERS && work_ns / lane->sender_count > time_ns)
		error_free(add_sender(lane));
}

/* Called with the lock held, which it releases during the attempt. */
static void attempt(struct sender *sender, size_t index)
{
	struct lane *lane = sender->lane;
	struct job job = take_job(lane, index);

	lane->busy_count++;
	lane->bytes_under_way += job.request.plain_bytes;
	rouse_sender(lane);
	sender->attempt_start_ns = monotonic_ns();
	pthread_mutex_unlock(&lane->pusher->lock);

	struct push_answer answer = push_server_send(&lane->server, sender->client, &job.request.body);

	pthread_mutex_lock(&lane->pusher->lock);
	lane->busy_count--;
	lane->bytes_under_way -= job.request.plain_bytes;
	note_answer(lane, &answer, sender->attempt_start_ns);
	settle(lane, job, answer);
}

static bool is_over(const struct lane *lane)
{
	return lane->pusher->finish_start_ns &&
	       ((!lane->jobs.len && !lane->busy_count) || lane->failures_at_exit >= MAX_FAILURES_AT_EXIT ||
		monotonic_ns() >= give_up_time(lane));
}

static void *send_jobs(void *context)
{
	struct sender *sender = context;
	struct lane *lane = sender->lane;
	pthread_mutex_t *lock = &lane->pusher->lock;

	pthread_mutex_lock(lock);
	while (!is_over(lane)) {
		size_t index = 0;
		uint64_t due_ns = find_next(lane, &index), wake_ns = MIN(due_ns, give_up_time(lane));
		struct timespec wake = monotonic_deadline(wake_ns == NEVER ? 0 : wake_ns);

		if (due_ns <= monotonic_ns())
			attempt(sender, index);
		else if (wake_ns == NEVER)
			pthread_cond_wait(&lane->changed, lock);
		else
			pthread_cond_clockwait(&lane->changed, lock, CLOCK_MONOTONIC, &wake);
	}
	pthread_cond_broadcast(&lane->changed);
	pthread_mutex_unlock(lock);
	return NULL;
}

struct error *push_start(const struct push_config *config, struct push_server *servers, size_t count,
			 struct pusher **started)
{
	struct pusher *pusher = NEW(struct pusher);
	struct error *error = NULL;

	pthread_mutex_init(&pusher->lock, NULL);
	pusher->config = (struct push_config){ config->queue_bytes ?: 16 << 20,
					       config->first_backoff_ns ?: 500 * NS_PER_MS,
					       config->drain_ns ?: 4 * NS_PER_SECOND,
					       config->finish_ns ?: 12 * NS_PER_SECOND };
	pusher->lane_count = count;
	pthread_mutex_lock(&pusher->lock);
	for (size_t i = 0; i < count; i++) {
		struct lane *lane = &pusher->lanes[i];

		lane->pusher = pusher;
		lane->server = servers[i];
		servers[i] = (struct push_server){ 0 };
		pthread_cond_init(&lane->changed, NULL);
		error = error ?: add_sender(lane);
	}
	pthread_mutex_unlock(&pusher->lock);
	if (error) {
		push_finish(pusher);
		push_free(TAKE(pusher));
	}
	*started = pusher;
	return error;
}

/* The server that is furthest behind loses its oldest window. The newest stays, however large it is. */
static void make_room(struct pusher *pusher, const struct window *newest)
{
	for (;;) {
		struct lane *fullest = NULL;
		size_t bytes = 0;

		for (struct lane *lane = pusher->lanes; lane < pusher->lanes + pusher->lane_count; lane++) {
			bytes += lane->queued_bytes;
			if (lane->jobs.len && lane->jobs.items[0].window != newest &&
			    (!fullest || lane->queued_bytes > fullest->queued_bytes))
				fullest = lane;
		}
		if (!fullest || bytes <= pusher->config.queue_bytes)
			return;
		for (uint64_t oldest_ns = fullest->jobs.items[0].window->queued_ns;
		     fullest->jobs.len && fullest->jobs.items[0].window != newest &&
		     fullest->jobs.items[0].window->queued_ns == oldest_ns;)
			end_job(pusher, take_job(fullest, 0), false);
		if (!fullest->has_overflowed)
			note_problem(fullest,
				     error_new("the queue is full, so the oldest windows are dropped"));
		fullest->has_overflowed = true;
	}
}

/* A server that fails has a warning of its own. This one comes long before the queue is full. */
static void check_lag(struct lane *lane, const struct window *newest)
{
	const struct job *oldest = lane->jobs.items;

	if (lane->is_lagging || lane->problem || lane->backoff.failures || !lane->progress_ns ||
	    !lane->jobs.len || oldest->backoff.failures ||
	    newest->queued_ns - oldest->window->queued_ns < lane->pusher->config.finish_ns / 2)
		return;
	lane->is_lagging = true;
	note_problem(lane, error_hint(error_new("windows are recorded faster than the server takes them"),
				      "make --every longer, or lower -F"));
}

void push_submit(struct pusher *pusher, push_requests *requests)
{
	struct window *window = NEW(struct window);

	window->queued_ns = monotonic_ns();
	pthread_mutex_lock(&pusher->lock);
	pusher->interval_ns = pusher->submit_ns ? window->queued_ns - pusher->submit_ns : NEVER;
	pusher->submit_ns = window->queued_ns;
	for (size_t i = 0; i < pusher->lane_count; i++) {
		struct lane *lane = &pusher->lanes[i];

		check_lag(lane, window);
		VEC_EACH(request, &requests[i])
			add_job(lane, (struct job){ .request = *request, .window = window });
		window->pending += requests[i].len;
		VEC_FREE(&requests[i]);
		rouse_sender(lane);
	}
	if (window->pending) {
		pusher->submitted++;
		pusher->pending++;
		pusher->has_dropped = false;
		make_room(pusher, window);
	} else {
		free(window);
	}
	pthread_mutex_unlock(&pusher->lock);
}

void push_limit_queue(struct pusher *pusher, size_t bytes)
{
	pthread_mutex_lock(&pusher->lock);
	pusher->config.queue_bytes = MIN(pusher->config.queue_bytes, bytes);
	pthread_mutex_unlock(&pusher->lock);
}

static struct push_counts count_windows(struct pusher *pusher)
{
	pthread_mutex_lock(&pusher->lock);

	struct push_counts counts = { pusher->sent, pusher->submitted - pusher->sent,
				      !pusher->pending && !pusher->has_dropped };

	pthread_mutex_unlock(&pusher->lock);
	return counts;
}

bool push_is_up_to_date(struct pusher *pusher)
{
	return count_windows(pusher).is_up_to_date;
}

struct error *push_take_problem(struct pusher *pusher)
{
	struct error *problem = NULL;

	pthread_mutex_lock(&pusher->lock);
	for (size_t i = 0; !problem && i < pusher->lane_count; i++)
		problem = TAKE(pusher->lanes[i].problem);
	pthread_mutex_unlock(&pusher->lock);
	return problem;
}

/* Called with the lock held. Returns false if a thread is stuck: a DNS lookup cannot be interrupted. */
static bool join_senders(struct lane *lane)
{
	for (size_t i = 0; i < lane->sender_count;) {
		uint64_t until_ns = give_up_time(lane);
		struct timespec latest = monotonic_deadline(until_ns + JOIN_GRACE_NS);

		pthread_mutex_unlock(&lane->pusher->lock);

		bool has_ended =
			!pthread_clockjoin_np(lane->senders[i].worker.thread, NULL, CLOCK_MONOTONIC, &latest);

		pthread_mutex_lock(&lane->pusher->lock);
		if (!has_ended && give_up_time(lane) == until_ns)
			return false;
		i += has_ended;
	}
	return true;
}

struct push_counts push_finish(struct pusher *pusher)
{
	pthread_mutex_lock(&pusher->lock);
	pusher->finish_start_ns = monotonic_ns();
	for (size_t i = 0; i < pusher->lane_count; i++)
		pthread_cond_broadcast(&pusher->lanes[i].changed);
	for (struct lane *lane = pusher->lanes; lane < pusher->lanes + pusher->lane_count; lane++) {
		pusher->is_stuck |= !join_senders(lane);
		if ((lane->jobs.len || lane->busy_count) && !lane->last_message)
			note_problem(lane, error_new("the server did not take the last windows in time"));
	}
	pthread_mutex_unlock(&pusher->lock);
	return count_windows(pusher);
}

void push_free(struct pusher *pusher)
{
	if (pusher->is_stuck)
		return;
	for (struct lane *lane = pusher->lanes; lane < pusher->lanes + pusher->lane_count; lane++) {
		VEC_EACH(job, &lane->jobs)
			end_job(pusher, *job, false);
		VEC_FREE(&lane->jobs);
		while (lane->sender_count)
			http_close(lane->senders[--lane->sender_count].client);
		push_server_free(&lane->server);
		error_free(lane->problem);
		free(lane->last_message);
	}
	free(pusher);
}
