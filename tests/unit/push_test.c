/* The push client against a server on loopback that this test plays itself, one request at a time. */
#include "export/push.h"

#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "export/pyroscope.h"
#include "sketch.h"

struct rig {
	int listener;
	struct pusher *pusher;
};

static struct rig start(struct push_config config)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct rig rig = { socket(AF_INET, SOCK_STREAM, 0), NULL };
	struct timeval patience = { .tv_sec = 60 };
	socklen_t size = sizeof(address);

	assert_int_equal(bind(rig.listener, (struct sockaddr *)&address, size), 0);
	assert_int_equal(listen(rig.listener, 16), 0);
	assert_int_equal(getsockname(rig.listener, (struct sockaddr *)&address, &size), 0);
	assert_int_equal(setsockopt(rig.listener, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)), 0);

	AUTO_FREE char *url = xasprintf("http://127.0.0.1:%u/base/", ntohs(address.sin_port));

	config.server.url = url;
	config.first_backoff_ns = NS_PER_MS;
	assert_null(push_start(&config, &rig.pusher));
	return rig;
}

static void submit(const struct rig *rig, const char *text)
{
	struct buffer body = { 0 };

	buffer_puts(&body, text);
	push_submit(rig->pusher, &body);
}

/* Takes the next request, which must have this body, and returns its connection. */
static int receive(const struct rig *rig, const char *body, struct buffer *request)
{
	int connection = accept(rig->listener, NULL, NULL);
	const char *blank;
	char byte;

	while (!(blank = strstr(buffer_text(request), "\r\n\r\n")) || strlen(blank + 4) < strlen(body)) {
		assert_int_equal(read(connection, &byte, 1), 1);
		buffer_putc(request, byte);
	}
	assert_string_equal(blank + 4, body);
	return connection;
}

static void reply(int connection, int status, const char *text)
{
	dprintf(connection, "HTTP/1.1 %d X\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n%s", status,
		strlen(text), text);
	close(connection);
}

static void answer(const struct rig *rig, const char *body, int status, const char *text)
{
	CLEANUP(buffer_free) struct buffer request = { 0 };

	reply(receive(rig, body, &request), status, text);
}

/* Returns the last problem's message, for the caller to free. */
static char *finish(struct rig *rig, uint64_t sent, uint64_t dropped)
{
	struct push_counts counts;
	struct error *problem = push_finish(rig->pusher, &counts);
	char *message = xstrdup(problem ? problem->message : "");

	error_free(problem);
	close_indirect(&rig->listener);
	assert_int_equal(counts.sent, sent);
	assert_int_equal(counts.dropped, dropped);
	return message;
}

static void windows_arrive_once_and_in_order_after_errors_and_a_hang(void **state)
{
	struct rig rig = start((struct push_config){ .timeout_ns = 2 * NS_PER_SECOND });
	CLEANUP(buffer_free) struct buffer request = { 0 };

	(void)state;
	submit(&rig, "one");
	answer(&rig, "one", 503, "");
	answer(&rig, "one", 429, "");

	int hung = receive(&rig, "one", &request);

	submit(&rig, "two");
	answer(&rig, "one", 200, "{}");
	answer(&rig, "two", 200, "{}");
	free(finish(&rig, 2, 0));
	close(hung);
	assert_line(request.data, "^POST /base/push.v1.PusherService/Push ");
	assert_line(request.data, "^Content-Type: application/json");
}

static void a_refused_window_is_not_sent_again(void **state)
{
	struct rig rig = start((struct push_config){ 0 });

	(void)state;
	submit(&rig, "one");
	submit(&rig, "two");
	answer(&rig, "one", 400, "invalid labels");
	answer(&rig, "two", 200, "{}");

	AUTO_FREE char *message = finish(&rig, 1, 1);

	assert_string_equal(message, "cannot push: the server answered 400: invalid labels");
}

static void a_full_queue_drops_the_oldest(void **state)
{
	struct rig rig = start((struct push_config){ .queue_bytes = 2, .timeout_ns = 60 * NS_PER_SECOND });
	CLEANUP(buffer_free) struct buffer request = { 0 };

	(void)state;
	submit(&rig, "a");

	int slow = receive(&rig, "a", &request);

	for (char name[] = "b"; name[0] <= 'f'; name[0]++)
		submit(&rig, name);
	reply(slow, 200, "{}");
	answer(&rig, "e", 200, "{}");
	answer(&rig, "f", 200, "{}");

	AUTO_FREE char *message = finish(&rig, 3, 3);

	assert_line(message, "queue is full");
}

static void finishing_gives_up_on_a_silent_server(void **state)
{
	struct rig rig =
		start((struct push_config){ .timeout_ns = 3600 * NS_PER_SECOND, .finish_ns = NS_PER_SECOND });

	(void)state;
	submit(&rig, "one");
	submit(&rig, "two");
	free(finish(&rig, 0, 2));
}

static void a_token_is_sent_but_never_shown(void **state)
{
	struct rig rig = start((struct push_config){ .server = { .token = "s3cret", .tenant = "team" } });
	CLEANUP(buffer_free) struct buffer request = { 0 };

	(void)state;
	submit(&rig, "one");
	reply(receive(&rig, "one", &request), 400, "what is s3cret?");

	AUTO_FREE char *message = finish(&rig, 0, 1);

	assert_line(request.data, "^Authorization: Bearer s3cret");
	assert_line(request.data, "^X-Scope-OrgID: team");
	assert_string_equal(message, "cannot push: the server answered 400");
}

static size_t occurrences(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

static void each_service_is_a_series_within_the_limits(void **state)
{
	AUTO_PROFILE profile = sketch_profile(1);
	struct profile_container app = { .name = profile_string(profile, "app"),
					 .pod = profile_string(profile, "cart-7"),
					 .pod_namespace = profile_string(profile, "shop") };
	thread_id busy = sketch_thread(profile, "java", 1, 1, profile_container(profile, app));
	CLEANUP(push_labels_free) push_labels labels = { 0 };
	CLEANUP(buffer_free) struct buffer body = { 0 };
	struct output out;

	(void)state;
	for (int i = 0; i < 16001; i++) {
		AUTO_FREE char *stack = xasprintf("f%d;g%d", i / 128, i % 128);

		sketch_samples(profile, busy, stack, 1);
	}
	sketch_samples(profile, sketch_thread(profile, "sshd", 2, 2, 0), "main", 1);
	sketch_samples(profile, sketch_thread(profile, "sshd", 3, 3, 0), "main", 1);
	assert_null(push_labels_add(&labels, "env=prod"));
	output_open_memory(&out, &body, false);
	assert_null(pprof_push_write(profile, &labels, &out));
	assert_null(output_commit(&out));

	assert_int_equal(occurrences(body.data, "{\"name\":\"__name__\",\"value\":\"process_cpu\"}"), 2);
	assert_int_equal(occurrences(body.data, "{\"name\":\"env\",\"value\":\"prod\"}"), 2);
	assert_int_equal(occurrences(body.data, "{\"name\":\"service_name\",\"value\":\"sshd\"}"), 1);
	assert_int_equal(occurrences(body.data, "{\"name\":\"service_name\",\"value\":\"shop/app\"}"), 1);
	assert_int_equal(occurrences(body.data, "{\"name\":\"pod\",\"value\":\"cart-7\"}"), 1);
	assert_int_equal(occurrences(body.data, "\"rawProfile\":\"H4sI"), 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(windows_arrive_once_and_in_order_after_errors_and_a_hang),
		cmocka_unit_test(a_refused_window_is_not_sent_again),
		cmocka_unit_test(a_full_queue_drops_the_oldest),
		cmocka_unit_test(finishing_gives_up_on_a_silent_server),
		cmocka_unit_test(a_token_is_sent_but_never_shown),
		cmocka_unit_test(each_service_is_a_series_within_the_limits),
	};

	setenv("no_proxy", "127.0.0.1", true);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
