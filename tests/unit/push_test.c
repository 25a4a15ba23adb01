/* The queue of requests, against servers on loopback that this test plays itself. */
#include "export/push.h"

#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "export/otlp.h"
#include "export/pyroscope.h"
#include "sketch.h"

#define LONG_NS (3600 * NS_PER_SECOND)

struct rig {
	int listener, otlp_listener;
	struct pusher *pusher;
};

struct rig_config {
	struct push_config queue;
	struct pyroscope_settings settings;
	uint64_t timeout_ns;
	bool has_otlp; /* as a second server */
};

/* The caller frees the URL. */
static char *listen_on_loopback(int *listener)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct timeval patience = { .tv_sec = 60 };
	socklen_t size = sizeof(address);

	*listener = socket(AF_INET, SOCK_STREAM, 0);
	assert_int_equal(bind(*listener, (struct sockaddr *)&address, size), 0);
	assert_int_equal(listen(*listener, 64), 0);
	assert_int_equal(getsockname(*listener, (struct sockaddr *)&address, &size), 0);
	assert_int_equal(setsockopt(*listener, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)), 0);
	return xasprintf("http://127.0.0.1:%u/base/", ntohs(address.sin_port));
}

static struct rig start(struct rig_config config)
{
	struct rig rig = { .otlp_listener = -1 };
	struct push_server servers[MAX_PUSH_SERVERS] = { 0 };
	AUTO_FREE char *url = listen_on_loopback(&rig.listener);

	config.settings.url = url;
	assert_null(pyroscope_open(&config.settings, &servers[0]));
	if (config.has_otlp) {
		AUTO_FREE char *otlp_url = listen_on_loopback(&rig.otlp_listener);
		struct otlp_settings settings = { 0 };

		assert_null(otlp_open(otlp_url, &(push_labels){ 0 }, &settings, &servers[1]));
		push_labels_free(&settings.attributes);
	}
	servers[0].timeout_ns = servers[1].timeout_ns = config.timeout_ns ?: LONG_NS;
	config.queue.first_backoff_ns = NS_PER_MS / 4;
	config.queue.drain_ns = 1;
	config.queue.finish_ns = config.queue.finish_ns ?: LONG_NS;
	assert_null(push_start(&config.queue, servers, 1 + config.has_otlp, &rig.pusher));
	return rig;
}

/* One window. Each word is a request for every server, and stands for `plain_bytes`. */
static void submit_sized(const struct rig *rig, const char *words, size_t plain_bytes)
{
	push_requests requests[MAX_PUSH_SERVERS] = { 0 };
	AUTO_FREE char *copy = xstrdup(words);

	for (char *rest = copy, *word; (word = strsep(&rest, " "));)
		for (int i = 0; i < (rig->otlp_listener < 0 ? 1 : 2); i++)
			push_requests_add(&requests[i], &(struct buffer){ .data = word, .len = strlen(word) },
					  plain_bytes);
	push_submit(rig->pusher, requests);
}

static void submit(const struct rig *rig, const char *words)
{
	submit_sized(rig, words, 1);
}

static void read_request(int connection, const char *body, struct buffer *request)
{
	const char *blank;
	char byte;

	while (!(blank = strstr(buffer_text(request), "\r\n\r\n")) || strlen(blank + 4) < strlen(body)) {
		assert_int_equal(read(connection, &byte, 1), 1);
		buffer_putc(request, byte);
	}
	assert_string_equal(blank + 4, body);
}

/* Takes the next request, which must have this body, and returns its connection. `request` may be NULL. */
static int receive(int listener, const char *body, struct buffer *request)
{
	CLEANUP(buffer_free) struct buffer ignored = { 0 };
	int connection = accept(listener, NULL, NULL);

	read_request(connection, body, request ? request : &ignored);
	return connection;
}

static void reply(int connection, int status, const char *text)
{
	dprintf(connection, "HTTP/1.1 %d X\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n%s", status,
		strlen(text), text);
	close(connection);
}

static void answer(int listener, const char *body, int status, const char *text)
{
	reply(receive(listener, body, NULL), status, text);
}

static bool has_request(int listener)
{
	return poll(&(struct pollfd){ .fd = listener, .events = POLLIN }, 1, 0) > 0;
}

/* `problems` must match their messages, one a line. */
static void finish(struct rig *rig, uint64_t sent, uint64_t dropped, const char *problems)
{
	CLEANUP(buffer_free) struct buffer messages = { 0 };
	struct push_counts counts = push_finish(rig->pusher);

	for (struct error *problem; (problem = push_take_problem(rig->pusher)); error_free(problem))
		buffer_printf(&messages, "%s%s", messages.len ? "\n" : "", problem->message);
	push_free(rig->pusher);
	close_indirect(&rig->listener);
	close_indirect(&rig->otlp_listener);
	assert_int_equal(counts.sent, sent);
	assert_int_equal(counts.dropped, dropped);
	assert_line(buffer_text(&messages), problems);
}

static void a_window_arrives_once_after_errors_and_a_hang(void **state)
{
	struct rig rig = start((struct rig_config){ .timeout_ns = 2 * NS_PER_SECOND });
	CLEANUP(buffer_free) struct buffer request = { 0 };

	(void)state;
	submit(&rig, "one");
	answer(rig.listener, "one", 503, "");
	answer(rig.listener, "one", 429, "");

	int hung = receive(rig.listener, "one", &request);

	assert_false(push_is_up_to_date(rig.pusher));
	answer(rig.listener, "one", 200, "{}");
	finish(&rig, 1, 0, "did not answer in time");
	close(hung);
	assert_line(request.data, "^POST /base/push.v1.PusherService/Push ");
	assert_line(request.data, "^Content-Type: application/json");
}

static void a_refused_request_is_not_sent_again(void **state)
{
	struct rig rig = start((struct rig_config){ 0 });

	(void)state;
	submit(&rig, "one");
	submit(&rig, "two");
	answer(rig.listener, "one", 400, "invalid labels");
	answer(rig.listener, "two", 200, "{}");
	finish(&rig, 1, 1, "^cannot push: the server answered 400: invalid labels$");
}

/* Waits until the last answer has been taken in, which finishing could otherwise cut short. */
static void await_problem(const struct rig *rig, const char *pattern)
{
	for (bool is_found = false; !is_found; usleep(1000)) {
		struct error *problem = push_take_problem(rig->pusher);

		is_found = problem && sketch_has_line(problem->message, pattern);
		error_free(problem);
	}
}

static void check_attempts(int status, int attempts)
{
	struct rig rig = start((struct rig_config){ 0 });

	submit(&rig, "bad good");
	answer(rig.listener, "bad", status, "");
	answer(rig.listener, "good", 200, "{}");
	for (int i = 1; i < attempts; i++)
		answer(rig.listener, "bad", status, "");
	await_problem(&rig, "^cannot push: gave up on a request: the server answered");
	submit(&rig, "next");
	answer(rig.listener, "next", 200, "{}");
	finish(&rig, 1, 1, "^$");
}

static void a_request_that_always_fails_lets_others_pass_and_is_given_up(void **state)
{
	(void)state;
	check_attempts(500, 4);
	check_attempts(429, 10);
}

static void an_unavailable_server_is_tried_for_longer(void **state)
{
	struct rig rig = start((struct rig_config){ 0 });

	(void)state;
	submit(&rig, "one");
	for (int i = 0; i < 20; i++)
		answer(rig.listener, "one", 503, "");
	answer(rig.listener, "one", 200, "{}");
	finish(&rig, 1, 0, "answered 503");
}

static void requests_are_under_way_together_up_to_the_burst(void **state)
{
	struct rig rig = start((struct rig_config){ 0 });
	int connections[8];

	(void)state;
	submit_sized(&rig, "a b b b b b b b b c", 256 << 10);
	answer(rig.listener, "a", 200, "{}");
	for (size_t i = 0; i < ARRAY_LEN(connections); i++)
		connections[i] = receive(rig.listener, "b", NULL);
	usleep(20000);
	assert_false(has_request(rig.listener));
	for (size_t i = 0; i < ARRAY_LEN(connections); i++)
		reply(connections[i], 200, "{}");
	answer(rig.listener, "c", 200, "{}");
	finish(&rig, 1, 0, "^$");
}

static void a_full_queue_drops_the_oldest_windows_whole(void **state)
{
	struct rig rig = start((struct rig_config){ .queue.queue_bytes = 3 });

	(void)state;
	submit(&rig, "a");

	int slow = receive(rig.listener, "a", NULL);

	submit(&rig, "b b");
	submit(&rig, "c c");
	submit(&rig, "d d d d");
	reply(slow, 200, "{}");
	for (int i = 0; i < 4; i++)
		answer(rig.listener, "d", 200, "{}");
	finish(&rig, 2, 2, "queue is full");
}

static void a_silent_server_takes_nothing_from_the_other(void **state)
{
	struct rig rig = start((struct rig_config){ .queue.queue_bytes = 8, .has_otlp = true });

	(void)state;
	submit(&rig, "x");

	int silent = receive(rig.listener, "x", NULL);

	for (int i = 0; i < 20; i++) {
		answer(rig.otlp_listener, "x", 200, "");
		submit(&rig, "x");
	}
	/* OTLP forbids a repeat after a 500. Its reason is a protobuf message. */
	answer(rig.otlp_listener, "x", 500, "\x08\x0d\x12\x04oops");
	reply(silent, 200, "{}");
	for (int i = 0; i < 7; i++)
		answer(rig.listener, "x", 200, "{}");
	finish(&rig, 7, 14, "^cannot push by OTLP: the server answered 500: oops$");
}

static void a_server_that_falls_behind_is_reported_early(void **state)
{
	struct rig rig = start((struct rig_config){ .queue.finish_ns = 100 * NS_PER_MS });

	(void)state;
	submit_sized(&rig, "a b c", 2 << 20);
	answer(rig.listener, "a", 200, "{}");

	int slow = receive(rig.listener, "b", NULL);

	usleep(100000);
	submit(&rig, "d");

	struct error *problem = push_take_problem(rig.pusher);

	assert_non_null(problem);
	assert_line(problem->message, "faster than the server takes them");
	error_free(problem);
	finish(&rig, 0, 2, "");
	close(slow);
}

static void finishing_gives_up_on_a_silent_server(void **state)
{
	struct rig rig = start((struct rig_config){ .queue.finish_ns = NS_PER_SECOND / 2 });

	(void)state;
	submit(&rig, "one");
	submit(&rig, "two");
	finish(&rig, 0, 2, "did not answer in time");
}

static void a_token_is_sent_but_never_shown(void **state)
{
	struct rig rig = start((struct rig_config){ .settings = { .token = "s3cret", .tenant = "team" } });
	CLEANUP(buffer_free) struct buffer request = { 0 };

	(void)state;
	submit(&rig, "one");
	reply(receive(rig.listener, "one", &request), 400, "what is s3cret?");
	finish(&rig, 0, 1, "^cannot push: the server answered 400$");
	assert_line(request.data, "^Authorization: Bearer s3cret");
	assert_line(request.data, "^X-Scope-OrgID: team");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_window_arrives_once_after_errors_and_a_hang),
		cmocka_unit_test(a_refused_request_is_not_sent_again),
		cmocka_unit_test(a_request_that_always_fails_lets_others_pass_and_is_given_up),
		cmocka_unit_test(an_unavailable_server_is_tried_for_longer),
		cmocka_unit_test(requests_are_under_way_together_up_to_the_burst),
		cmocka_unit_test(a_full_queue_drops_the_oldest_windows_whole),
		cmocka_unit_test(a_silent_server_takes_nothing_from_the_other),
		cmocka_unit_test(a_server_that_falls_behind_is_reported_early),
		cmocka_unit_test(finishing_gives_up_on_a_silent_server),
		cmocka_unit_test(a_token_is_sent_but_never_shown),
	};

	setenv("no_proxy", "127.0.0.1", true);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
