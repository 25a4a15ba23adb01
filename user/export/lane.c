#include "export/lane.h"

#include "base/clock.h"
#include "base/hash.h"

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

static void end_job(struct push_shared *shared, struct job job, bool is_accepted)
{
	buffer_free(&job.request.body);
	job.window->has_lost_request |= !is_accepted;
	shared->has_dropped |= !is_accepted;
	if (--job.window->pending)
		return;
	shared->pending--;
	shared->sent += !job.window->has_lost_request;
	free(job.window);
}

/* The delay is random, so that many hosts do not retry a recovering server at the same moment. */
static void back_off(const struct push_shared *shared, struct backoff *backoff, uint64_t asked_ns)
{
	uint64_t first_ns = shared->config.first_backoff_ns, now_ns = monotonic_ns();
	uint64_t full_ns = first_ns << MIN(backoff->failures, MAX_DOUBLINGS);

	backoff->failures++;
	backoff->failure_ns = now_ns;
	backoff->delay_ns = MAX(full_ns - hash_word(now_ns) % (full_ns / 4 + 1),
				MIN(asked_ns, first_ns << MAX_DOUBLINGS));
}

static uint64_t backoff_end(const struct push_shared *shared, const struct backoff *backoff)
{
	return backoff->failure_ns +
	       MIN(backoff->delay_ns, shared->finish_start_ns ? shared->config.first_backoff_ns : NEVER);
}

static uint64_t give_up_time(const struct lane *lane)
{
	uint64_t start_ns = lane->shared->finish_start_ns, finish_ns = lane->shared->config.finish_ns;

	if (!start_ns)
		return NEVER;
	return MIN(MAX(start_ns, lane->progress_ns) + finish_ns, start_ns + MAX_FINISH_FACTOR * finish_ns);
}

/* Finishing shortens no attempt but the last: a slow server would store a repeat twice. */
static bool has_timed_out(void *context)
{
	struct sender *sender = context;
	struct lane *lane = sender->lane;
	struct push_shared *shared = lane->shared;
	uint64_t now_ns = monotonic_ns(), spent_ns = now_ns - sender->attempt_start_ns;

	pthread_mutex_lock(&shared->lock);

	bool is_late = now_ns > give_up_time(lane);

	pthread_mutex_unlock(&shared->lock);
	return is_late || spent_ns > (lane->server.timeout_ns ?: DEFAULT_TIMEOUT_NS);
}

/* Returns when the next request may start, or NEVER if that depends on others, and sets `*index` to it. */
static uint64_t find_next(const struct lane *lane, size_t *index)
{
	bool is_probing = lane->backoff.failures || !lane->progress_ns;
	uint64_t due_ns = NEVER;

	for (size_t i = 0; due_ns && i < lane->jobs.len; i++) {
		uint64_t end_ns = backoff_end(lane->shared, &lane->jobs.items[i].backoff);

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
	return MAX(due_ns, backoff_end(lane->shared, &lane->backoff));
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
		back_off(lane->shared, &lane->backoff, answer->retry_after_ns);
		lane->failures_at_exit += lane->shared->finish_start_ns != 0;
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
		end_job(lane->shared, job, true);
		if (!lane->jobs.len) {
			lane->has_overflowed = lane->is_lagging = false;
			free(TAKE(lane->last_message));
		}
	} else if (answer.verdict == PUSH_REFUSED) {
		end_job(lane->shared, job, false);
	} else if (is_hopeless) {
		error_wrap(answer.error, "gave up on a request");
		end_job(lane->shared, job, false);
	} else {
		back_off(lane->shared, &job.backoff, answer.retry_after_ns);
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
static void wake_sender(struct lane *lane)
{
	const struct push_shared *shared = lane->shared;
	uint64_t time_ns =
		MIN(shared->config.drain_ns,
		    shared->finish_start_ns ? shared->config.first_backoff_ns : shared->interval_ns);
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
	wake_sender(lane);
	sender->attempt_start_ns = monotonic_ns();
	pthread_mutex_unlock(&lane->shared->lock);

	struct push_answer answer = push_server_send(&lane->server, sender->client, &job.request.body);

	pthread_mutex_lock(&lane->shared->lock);
	lane->busy_count--;
	lane->bytes_under_way -= job.request.plain_bytes;
	note_answer(lane, &answer, sender->attempt_start_ns);
	settle(lane, job, answer);
}

static bool is_over(const struct lane *lane)
{
	return lane->shared->finish_start_ns &&
	       ((!lane->jobs.len && !lane->busy_count) || lane->failures_at_exit >= MAX_FAILURES_AT_EXIT ||
		monotonic_ns() >= give_up_time(lane));
}

static void *send_jobs(void *context)
{
	struct sender *sender = context;
	struct lane *lane = sender->lane;
	pthread_mutex_t *lock = &lane->shared->lock;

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

void lane_init(struct lane *lane, struct push_shared *shared, struct push_server *server)
{
	lane->shared = shared;
	lane->server = *server;
	*server = (struct push_server){ 0 };
	pthread_cond_init(&lane->changed, NULL);
}

struct error *lane_start(struct lane *lane)
{
	return add_sender(lane);
}

/* A server that fails has a warning of its own. This one comes long before the queue is full. */
static void check_lag(struct lane *lane, const struct queued_window *newest)
{
	const struct job *oldest = lane->jobs.items;

	if (lane->is_lagging || lane->problem || lane->backoff.failures || !lane->progress_ns ||
	    !lane->jobs.len || oldest->backoff.failures ||
	    newest->queued_ns - oldest->window->queued_ns < lane->shared->config.finish_ns / 2)
		return;
	lane->is_lagging = true;
	note_problem(lane, error_hint(error_new("windows are recorded faster than the server takes them"),
				      "make --every longer, or lower -F"));
}

void lane_submit(struct lane *lane, push_requests *requests, struct queued_window *window)
{
	check_lag(lane, window);
	VEC_EACH(request, requests)
		add_job(lane, (struct job){ .request = *request, .window = window });
	window->pending += requests->len;
	VEC_FREE(requests);
	wake_sender(lane);
}

bool lane_has_older(const struct lane *lane, const struct queued_window *newest)
{
	return lane->jobs.len && lane->jobs.items[0].window != newest;
}

void lane_drop_oldest(struct lane *lane, const struct queued_window *newest)
{
	uint64_t oldest_ns = lane->jobs.items[0].window->queued_ns;

	while (lane_has_older(lane, newest) && lane->jobs.items[0].window->queued_ns == oldest_ns)
		end_job(lane->shared, take_job(lane, 0), false);
	if (!lane->has_overflowed)
		note_problem(lane, error_new("the queue is full, so the oldest windows are dropped"));
	lane->has_overflowed = true;
}

static bool join_senders(struct lane *lane)
{
	for (size_t i = 0; i < lane->sender_count;) {
		uint64_t until_ns = give_up_time(lane);
		struct timespec latest = monotonic_deadline(until_ns + JOIN_GRACE_NS);

		pthread_mutex_unlock(&lane->shared->lock);

		bool has_ended =
			!pthread_clockjoin_np(lane->senders[i].worker.thread, NULL, CLOCK_MONOTONIC, &latest);

		pthread_mutex_lock(&lane->shared->lock);
		if (!has_ended && give_up_time(lane) == until_ns)
			return false;
		i += has_ended;
	}
	return true;
}

bool lane_finish(struct lane *lane)
{
	bool have_ended = join_senders(lane);

	if ((lane->jobs.len || lane->busy_count) && !lane->last_message)
		note_problem(lane, error_new("the server did not take the last windows in time"));
	return have_ended;
}

void lane_free(struct lane *lane)
{
	VEC_EACH(job, &lane->jobs)
		end_job(lane->shared, *job, false);
	VEC_FREE(&lane->jobs);
	while (lane->sender_count)
		http_close(lane->senders[--lane->sender_count].client);
	push_server_free(&lane->server);
	error_free(lane->problem);
	free(lane->last_message);
}
