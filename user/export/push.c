/* A bounded queue of requests, and the thread that sends them in order, backing off after each failure. */
#include "export/push.h"

#include <pthread.h>
#include <strings.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/worker.h"

#define PUSH_PATH "/push.v1.PusherService/Push"
#define MAX_DOUBLINGS 6
#define MAX_FAILURES_AT_EXIT 3 /* allowed at exit: the running attempt and two more */
#define JOIN_GRACE_NS (2 * NS_PER_SECOND)

struct pusher {
	struct push_config config;
	struct poster *poster;
	struct worker worker;

	/* The thread's own. */
	uint64_t attempt_start_ns;
	unsigned int failures; /* in a row */
	unsigned int last_failures;

	pthread_mutex_t lock; /* for all below */
	pthread_cond_t changed;
	VEC(struct buffer) queue; /* oldest first; not the one being sent */
	size_t queued_bytes;
	uint64_t submitted;
	uint64_t sent;
	bool is_behind;       /* the latest window has not been accepted */
	uint64_t deadline_ns; /* 0 until finishing */
	struct error *problem;
	char *last_message;
	bool has_overflowed;
};

static struct buffer pop(struct pusher *pusher)
{
	struct buffer oldest = pusher->queue.items[0];

	memmove(pusher->queue.items, pusher->queue.items + 1, --pusher->queue.len * sizeof(oldest));
	pusher->queued_bytes -= oldest.len;
	return oldest;
}

static void note_problem(struct pusher *pusher, struct error *error)
{
	if (pusher->last_message && !strcmp(pusher->last_message, error->message)) {
		error_free(error);
		return;
	}
	free(pusher->last_message);
	error_free(pusher->problem);
	pusher->last_message = xstrdup(error->message);
	pusher->problem = error_wrap(error, "cannot push");
}

/* While finishing, an attempt gets only part of the time, so that one hung connection does not use it all. */
static bool gives_up(void *context)
{
	struct pusher *pusher = context;
	uint64_t now_ns = monotonic_ns();

	pthread_mutex_lock(&pusher->lock);

	uint64_t deadline_ns = pusher->deadline_ns;

	pthread_mutex_unlock(&pusher->lock);
	return deadline_ns &&
	       (now_ns > deadline_ns || now_ns - pusher->attempt_start_ns > pusher->config.finish_ns / 2);
}

static bool is_out_of_time(const struct pusher *pusher)
{
	return pusher->deadline_ns &&
	       (pusher->last_failures >= MAX_FAILURES_AT_EXIT || monotonic_ns() >= pusher->deadline_ns);
}

/* The delay is random, so that many hosts do not retry a recovering server at the same moment. */
static void back_off(struct pusher *pusher, uint64_t asked_ns)
{
	uint64_t first_ns = pusher->config.first_backoff_ns, now_ns = monotonic_ns();
	uint64_t full_ns = first_ns << MIN(pusher->failures, MAX_DOUBLINGS);
	uint64_t wait_ns = MAX(full_ns - hash_word(now_ns) % (full_ns / 4 + 1),
			       MIN(asked_ns, first_ns << MAX_DOUBLINGS));

	pusher->failures++;
	pusher->last_failures += pusher->deadline_ns != 0;
	while (!is_out_of_time(pusher)) {
		uint64_t until_ns = now_ns + (pusher->deadline_ns ? MIN(wait_ns, first_ns) : wait_ns);
		struct timespec until = monotonic_deadline(until_ns);

		if (monotonic_ns() >= until_ns)
			break;
		pthread_cond_clockwait(&pusher->changed, &pusher->lock, CLOCK_MONOTONIC, &until);
	}
}

/* Called with the lock held. Releases the lock during each attempt. */
static void deliver(struct pusher *pusher, const struct buffer *body)
{
	while (!is_out_of_time(pusher)) {
		pusher->attempt_start_ns = monotonic_ns();
		pthread_mutex_unlock(&pusher->lock);

		struct poster_answer answer =
			poster_send_json(pusher->poster, body, pusher->config.timeout_ns);

		pthread_mutex_lock(&pusher->lock);
		if (!answer.error) {
			pusher->sent++;
			pusher->is_behind = pusher->queue.len > 0;
			pusher->failures = 0;
			pusher->has_overflowed = false;
			free(TAKE(pusher->last_message));
			return;
		}
		note_problem(pusher, answer.error);
		if (answer.status && answer.status != 429 && answer.status < 500)
			return;
		back_off(pusher, answer.retry_after_ns);
	}
}

static void *send_queue(void *context)
{
	struct pusher *pusher = context;

	pthread_mutex_lock(&pusher->lock);
	while (pusher->queue.len || !pusher->deadline_ns) {
		if (!pusher->queue.len) {
			pthread_cond_wait(&pusher->changed, &pusher->lock);
			continue;
		}

		CLEANUP(buffer_free) struct buffer body = pop(pusher);

		deliver(pusher, &body);
	}
	pthread_mutex_unlock(&pusher->lock);
	return NULL;
}

/* The error never quotes the URL, which may contain a password. */
static struct error *make_url(const char *base, char **url)
{
	const char *host = strstr(base, "://");
	size_t len = strlen(base);

	if (!host || (strncasecmp(base, "http://", 7) != 0 && strncasecmp(base, "https://", 8) != 0) ||
	    strchr("/:", host[3]) || strpbrk(base, " \t\r\n?#"))
		return error_usage("--push takes a server's base URL, such as http://pyroscope:4040");
	if (strchr(host, '@'))
		return error_hint(
			error_usage(
				"--push takes no user or password in its URL, where others can read them"),
			"give --push-user, and --push-password-file or EBPROF_PUSH_PASSWORD");
	while (base[len - 1] == '/')
		len--;
	*url = xasprintf("%.*s%s", (int)len, base, text_ends_with(base, PUSH_PATH) ? "" : PUSH_PATH);
	return NULL;
}

static struct push_config with_defaults(const struct push_config *config)
{
	return (struct push_config){
		.queue_bytes = config->queue_bytes ? config->queue_bytes : 16 << 20,
		.timeout_ns = config->timeout_ns ? config->timeout_ns : 10 * NS_PER_SECOND,
		.first_backoff_ns = config->first_backoff_ns ? config->first_backoff_ns : 500 * NS_PER_MS,
		.finish_ns = config->finish_ns ? config->finish_ns : 6 * NS_PER_SECOND,
	};
}

struct error *push_start(const struct push_config *config, struct pusher **started)
{
	AUTO_FREE struct pusher *pusher = NEW(struct pusher);
	AUTO_FREE char *url = NULL;
	struct poster_config server = config->server;

	TRY(make_url(server.url, &url));
	server.url = url;
	server.gives_up = gives_up;
	server.context = pusher;
	pusher->config = with_defaults(config);
	pusher->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	pusher->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	TRY(poster_open(&server, &pusher->poster));

	struct error *error = worker_start(&pusher->worker, "ebprof-push", send_queue, pusher);

	if (error) {
		poster_close(pusher->poster);
		return error;
	}
	*started = TAKE(pusher);
	return NULL;
}

void push_submit(struct pusher *pusher, struct buffer *body)
{
	/* The copy has no spare capacity, so the queue's limit bounds the memory that is really used. */
	struct buffer tight = { xmemdup(buffer_text(body), body->len + 1), body->len, body->len + 1 };

	buffer_free(body);
	pthread_mutex_lock(&pusher->lock);
	while (pusher->queue.len && pusher->queued_bytes + tight.len > pusher->config.queue_bytes) {
		struct buffer oldest = pop(pusher);

		buffer_free(&oldest);
		if (!pusher->has_overflowed)
			note_problem(pusher,
				     error_new("the queue is full, so the oldest windows are dropped"));
		pusher->has_overflowed = true;
	}
	VEC_PUSH(&pusher->queue, tight);
	pusher->queued_bytes += tight.len;
	pusher->submitted++;
	pusher->is_behind = true;
	pthread_cond_signal(&pusher->changed);
	pthread_mutex_unlock(&pusher->lock);
}

void push_limit_queue(struct pusher *pusher, size_t bytes)
{
	pthread_mutex_lock(&pusher->lock);
	pusher->config.queue_bytes = MIN(pusher->config.queue_bytes, bytes);
	pthread_mutex_unlock(&pusher->lock);
}

bool push_is_up_to_date(struct pusher *pusher)
{
	pthread_mutex_lock(&pusher->lock);

	bool is_behind = pusher->is_behind;

	pthread_mutex_unlock(&pusher->lock);
	return !is_behind;
}

struct error *push_take_problem(struct pusher *pusher)
{
	pthread_mutex_lock(&pusher->lock);

	struct error *problem = TAKE(pusher->problem);

	pthread_mutex_unlock(&pusher->lock);
	return problem;
}

struct error *push_finish(struct pusher *pusher, struct push_counts *counts)
{
	uint64_t deadline_ns = monotonic_ns() + pusher->config.finish_ns;
	struct timespec latest = monotonic_deadline(deadline_ns + JOIN_GRACE_NS);

	pthread_mutex_lock(&pusher->lock);
	pusher->deadline_ns = deadline_ns;
	pthread_cond_signal(&pusher->changed);
	pthread_mutex_unlock(&pusher->lock);

	/* A DNS lookup cannot be interrupted. If the thread is stuck in one, the pusher is not freed. */
	bool is_stuck = pthread_clockjoin_np(pusher->worker.thread, NULL, CLOCK_MONOTONIC, &latest);
	struct error *problem = push_take_problem(pusher);

	pthread_mutex_lock(&pusher->lock);
	*counts = (struct push_counts){ pusher->sent, pusher->submitted - pusher->sent, !pusher->is_behind };
	pthread_mutex_unlock(&pusher->lock);
	if (is_stuck)
		return problem;
	poster_close(pusher->poster);
	VEC_FREE(&pusher->queue);
	free(pusher->last_message);
	free(pusher);
	return problem;
}
