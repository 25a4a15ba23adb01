/* The summary of goroutines and async tasks, for profiles whose right reading is known. */
#include <math.h>

#include "profile/classify/task_reasons.h"
#include "tests/unit/sketch.h"

#define SLICES 48
#define SLICE_NS (250 * NS_PER_MS)

#define CONNECTION "[started by net/http.(*Server).Serve];net/http.(*conn).serve;"
#define REQUEST CONNECTION "net/http.serverHandler.ServeHTTP;"
#define PARKED "runtime.gopark;"
#define GO_LOCK "sync.(*Mutex).Lock;" PARKED "[lock];[sleeping]"
#define GO_READ "net.(*conn).Read;internal/poll.(*FD).Read;" PARKED "[network];[sleeping]"
#define GO_CALL "net/http.(*Client).Get;net/http.(*persistConn).roundTrip;" PARKED "[select];[sleeping]"
#define GO_RECEIVE "runtime.chanrecv2;" PARKED "[channel];[sleeping]"
#define AIOHTTP "@/site-packages/aiohttp/x.py;"
#define PYTHON_REQUEST "p:RequestHandler.start" AIOHTTP "[task];p:RequestHandler._handle_request" AIOHTTP

static struct profile *new_profile(void)
{
	struct profile *profile = sketch_profile((double)SLICES * SLICE_NS / NS_PER_SECOND);

	profile->unit = UNIT_MICROSECONDS;
	profile->event = profile_string(profile, TASK_WALL_EVENT);
	return profile;
}

static void add_slice(struct profile *profile, const char *stack, size_t slice, double tasks)
{
	struct sample_key key = { sketch_thread(profile, "shop", 7, 0, 0), sketch_stack(profile, stack),
				  NO_CPU,
				  .state = strstr(stack, "[sleeping]")   ? STATE_SLEEPING
					   : strstr(stack, "[runnable]") ? STATE_RUNNABLE
									 : STATE_RUNNING };

	if (tasks > 0)
		profile_add_sample(profile,
				   (struct profile_sample){ key, (uint32_t)ceil(tasks), slice * SLICE_NS,
							    tasks * SLICE_NS / NS_PER_US });
}

static void add_tasks(struct profile *profile, const char *stack, double tasks)
{
	for (size_t slice = 0; slice < SLICES; slice++)
		add_slice(profile, stack, slice, tasks);
}

static struct profile *new_service(void)
{
	struct profile *profile = new_profile();

	add_tasks(profile,
		  "main.main;net/http.Serve;internal/poll.(*FD).Accept;" PARKED "[network];[sleeping]", 1);
	add_tasks(profile, "main.main.gowrap1;main.worker;" GO_RECEIVE, 500);
	add_tasks(profile, CONNECTION GO_READ, 2000);
	add_tasks(profile, REQUEST "main.list;main.render", 0.2);
	return profile;
}

static bool says(const struct profile *profile, const char *pattern)
{
	AUTO_FREE char *text = sketch_write(profile, "summary-json", 0);

	return sketch_has_line(text, pattern);
}

#define NO_VERDICT "\"verdicts\":\\[\\]"

static void test_a_lock_queue_is_named_and_idle_tasks_stand_apart(void **state)
{
	AUTO_PROFILE profile = new_service();

	(void)state;
	add_tasks(profile, REQUEST "main.checkout;main.reserve;" GO_LOCK, 19.8);

	AUTO_FREE char *text = sketch_write(profile, "summary", 160);
	AUTO_FREE char *markdown = sketch_write(profile, "markdown", 0);
	AUTO_FREE char *page = sketch_write(profile, "html", 0);

	assert_line(text, "^a test: 12.0 s, 2,521 tasks on average$");
	assert_line(text, "^Tasks by state: 0.2 running, 19.8 waiting, 2,501 idle$");
	assert_line(
		text,
		"^=> a lock queue: on average 19.8 tasks .* in main.reserve under main.checkout, which is 99% ");
	assert_line(text, "^ +19.8 +99.0%  lock +main.checkout > main.reserve > sync.\\(\\*Mutex\\).Lock$");
	assert_line(strstr(text, "Idle"),
		    "^ +2,000 +network +net/http.\\(\\*conn\\).serve > net.\\(\\*conn\\).Read$");
	assert_line(strstr(text, "Idle"), "^ +500 +channel +main.worker > runtime.chanrecv2$");
	assert_line(strstr(text, "Idle"), "^ +1.0 +network +main.main > net/http.Serve$");
	assert_false(sketch_has_line(text, "thread|cores"));
	assert_line(markdown, "^\\| `main.reserve` \\| 19.8 \\| 99.0% \\| lock \\|$");
	assert_line(page, "\"verdicts\":\\[\"a lock queue");
	assert_true(says(
		profile,
		"\"functions\":\\[\"main.worker\",\"runtime.chanrecv2\"\\],\"state\":\"channel\",\"idle\":true,\"tasks\":500,\"seconds\":6000"));
}

static void test_a_healthy_service_gets_no_verdict(void **state)
{
	AUTO_PROFILE profile = new_service();

	(void)state;
	add_tasks(profile, REQUEST "main.list;" GO_LOCK, 0.3);
	add_tasks(profile, REQUEST "main.list;" GO_CALL, 8);
	add_tasks(profile, REQUEST "main.chat;github.com/gorilla/websocket.(*Conn).NextReader;" GO_READ, 900);
	add_tasks(profile, "main.watch;net/http.(*bodyEOFSignal).Read;" GO_READ, 50);
	add_tasks(profile, "main.serveClient;" GO_READ, 700);
	assert_true(says(profile, NO_VERDICT));
}

static void test_a_slow_peer_is_named_unless_the_service_is_too_busy(void **state)
{
	AUTO_PROFILE profile = new_service();

	(void)state;
	add_tasks(profile, REQUEST "main.quote;main.fetch;" GO_CALL, 40);
	assert_true(
		says(profile, "\"a slow peer: on average 40.0 tasks [^\"]* in main.fetch under main.quote,"));
	add_tasks(profile, REQUEST "main.quote;[runnable]", 10);
	assert_true(says(profile, NO_VERDICT));
}

static void test_a_busy_loop_is_not_a_blocked_one(void **state)
{
	AUTO_PROFILE busy = new_profile();
	AUTO_PROFILE blocked = new_profile();

	(void)state;
	add_tasks(busy,
		  PYTHON_REQUEST "p:view@app.py;p:ClientSession._request" AIOHTTP "p:a@/site-packages/a.py",
		  0.45);
	add_tasks(busy,
		  PYTHON_REQUEST "p:view@app.py;p:ClientSession._request" AIOHTTP "p:b@/site-packages/a.py",
		  0.45);
	assert_true(says(busy, NO_VERDICT));
	add_tasks(blocked, PYTHON_REQUEST "p:view@app.py;p:get@/site-packages/requests/api.py", 0.9);
	assert_true(says(blocked, "\"a blocked event loop: view holds it 90% "));

	/* Of 100 reads, only two would have met it. */
	add_tasks(blocked, "p:worker@app.py;[queue];[sleeping]", 44);
	blocked->stats.samples = 100;
	assert_true(says(blocked, NO_VERDICT));
}

static bool is_leak(double first, double step, size_t last_slice, double noise, uint64_t seed)
{
	AUTO_PROFILE profile = new_service();

	for (size_t slice = 0; slice < SLICES; slice++)
		add_slice(profile, "main.watch;" GO_RECEIVE, slice,
			  first + step * (double)MIN(slice, last_slice) +
				  noise * (double)sketch_random(&seed, 1000) / 1000);
	return says(profile, "\"a leak or a backlog: the number of tasks in main.watch keeps growing");
}

static void test_only_a_count_that_keeps_growing_is_a_leak(void **state)
{
	(void)state;
	assert_true(is_leak(0, 10, SLICES, 40, 1));
	assert_true(is_leak(90000, 0.5, SLICES, 0, 1));
	assert_false(is_leak(0, 10, SLICES / 2, 0, 1));
	assert_false(is_leak(0, 0.1, SLICES, 0, 1));
	assert_false(is_leak(1000, -10, SLICES, 0, 1));
	for (uint64_t seed = 0; seed < 200; seed++)
		assert_false(is_leak(100, 0, SLICES, 100, seed << 32));
}

static void test_a_gap_between_merged_windows_is_no_growth(void **state)
{
	AUTO_PROFILE profile = new_profile();

	(void)state;
	for (size_t slice = 0; slice < SLICES; slice++) {
		uint64_t recorded_ns = SLICE_NS * (slice + 1) / SLICES;
		struct sample_key key = { sketch_thread(profile, "shop", 7, 0, 0),
					  sketch_stack(profile, "main.watch;" GO_RECEIVE), NO_CPU,
					  .state = STATE_SLEEPING };

		VEC_PUSH(&profile->recorded,
			 (struct time_range){ slice * SLICE_NS, slice * SLICE_NS + recorded_ns });
		profile_add_sample(profile,
				   (struct profile_sample){ key, 500, slice * SLICE_NS,
							    500.0 * (double)recorded_ns / NS_PER_US });
	}
	assert_true(says(profile, NO_VERDICT));
}

static void test_the_chart_is_level_beside_a_gap(void **state)
{
	AUTO_PROFILE profile = new_profile();

	(void)state;
	VEC_PUSH(&profile->recorded, (struct time_range){ 0, 21 * SLICE_NS });
	VEC_PUSH(&profile->recorded, (struct time_range){ 23 * SLICE_NS, SLICES * SLICE_NS });
	for (size_t i = 0; i < (size_t)SLICES * 100; i++)
		if (i / 100 != 21 && i / 100 != 22)
			add_slice(profile, "main.watch;" GO_RECEIVE, i / 100, 0.25);

	AUTO_FREE char *text = sketch_write(profile, "summary", 80);

	assert_line(text, "^Tasks: .* up to 25$");
}

static void test_the_chart_is_level_after_a_short_last_slice(void **state)
{
	AUTO_PROFILE profile = new_profile();
	struct sample_key key = { sketch_thread(profile, "shop", 7, 0, 0),
				  sketch_stack(profile, "main.watch;" GO_RECEIVE), NO_CPU,
				  .state = STATE_SLEEPING };

	(void)state;
	for (uint64_t slice = 0; slice < SLICES; slice++) {
		uint64_t start_ns = slice * SLICE_NS, size_ns = slice % 7 == 3 ? SLICE_NS / 2 : SLICE_NS;

		if (profile->recorded.len && VEC_LAST(&profile->recorded).end_ns == start_ns)
			VEC_LAST(&profile->recorded).end_ns += size_ns;
		else
			VEC_PUSH(&profile->recorded, (struct time_range){ start_ns, start_ns + size_ns });
		profile_add_sample(profile, (struct profile_sample){ key, 270, start_ns,
								     270.0 * (double)size_ns / NS_PER_US });
	}

	AUTO_FREE char *text = sketch_write(profile, "summary", 80);

	assert_line(text, "^Tasks: (█)+ up to 270$");
}

static void test_without_tasks_or_a_duration_nothing_is_made_up(void **state)
{
	AUTO_PROFILE empty = new_profile();
	AUTO_PROFILE timeless = new_profile();

	(void)state;
	assert_true(says(empty, "\"no tasks were found\""));
	add_tasks(timeless, REQUEST "main.checkout;" GO_LOCK, 5);
	timeless->duration_ns = 0;

	AUTO_FREE char *text = sketch_write(timeless, "summary", 80);

	assert_line(text, "^ +60.0 s 100.0%  lock ");
	assert_true(says(timeless, NO_VERDICT) && says(timeless, "\"tasks\":null"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_lock_queue_is_named_and_idle_tasks_stand_apart),
		cmocka_unit_test(test_a_healthy_service_gets_no_verdict),
		cmocka_unit_test(test_a_slow_peer_is_named_unless_the_service_is_too_busy),
		cmocka_unit_test(test_a_busy_loop_is_not_a_blocked_one),
		cmocka_unit_test(test_only_a_count_that_keeps_growing_is_a_leak),
		cmocka_unit_test(test_a_gap_between_merged_windows_is_no_growth),
		cmocka_unit_test(test_the_chart_is_level_beside_a_gap),
		cmocka_unit_test(test_the_chart_is_level_after_a_short_last_slice),
		cmocka_unit_test(test_without_tasks_or_a_duration_nothing_is_made_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
