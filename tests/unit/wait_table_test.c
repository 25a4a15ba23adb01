/* The summary's tables of waits, and its verdicts on them. */
#include "record/offcpu/file_labels.h"
#include "reports/readable.h"
#include "tests/unit/sketch.h"

#define FUTEX "c:__lll_lock_wait;k:do_syscall_64;k:futex_wait;k:schedule;[sleeping]"
#define SLEEP "c:usleep;c:clock_nanosleep;k:do_syscall_64;k:schedule;[sleeping]"

static void add_waits(struct profile *profile, uint32_t tid, const char *stack, uint64_t count, double each,
		      uint8_t flags)
{
	struct sample_key key = { sketch_thread(profile, "app", 1, tid, 0), sketch_stack(profile, stack),
				  NO_CPU, STATE_SLEEPING, flags };

	profile_add_total(profile, (struct profile_total){ key, .count = count, each * (double)count, each });
}

static void test_a_lock_leads_to_its_holder_past_idle_threads(void **state)
{
	AUTO_PROFILE profile = sketch_profile(2);

	(void)state;
	profile->unit = UNIT_MICROSECONDS;
	for (uint32_t tid = 10; tid < 19; tid++)
		add_waits(profile, tid, "c:start_thread;pool;idle_wait;c:pthread_cond_wait;" FUTEX, 1, 2e6,
			  SAMPLE_NEVER_WOKE);
	for (uint32_t tid = 2; tid < 5; tid++)
		add_waits(profile, tid,
			  "c:start_thread;worker;lookup;c:pthread_mutex_lock;" FUTEX
			  ";[woken by app];k:try_to_wake_up;"
			  "k:futex_wake;c:pthread_mutex_unlock;refresh_cache;main;_start",
			  40, 50e3, 0);
	add_waits(profile, 1, "_start;main;refresh_cache;c:usleep;c:clock_nanosleep;k:schedule;[sleeping]",
		  40, 50e3, 0);

	AUTO_FREE char *text = sketch_write(profile, "summary", 100);

	assert_line(text,
		    "^ 75.0% +6.00 s +120 +50.0 ms sleeping .*lookup > pthread_mutex_lock \\(futex\\)$");
	assert_line(text, "100% woken by app in refresh_cache$");
	assert_line(text, "^ 25.0% .* refresh_cache > usleep$");
	assert_line(text, "^ +9 sleeping .*idle_wait > pthread_cond_wait \\(futex\\)$");
}

static void test_a_pool_that_starts_in_the_window_is_idle_but_a_main_thread_is_not(void **state)
{
	AUTO_PROFILE profile = sketch_profile(2);

	(void)state;
	profile->unit = UNIT_MICROSECONDS;
	for (uint32_t tid = 10; tid < 14; tid++)
		add_waits(profile, tid, "c:start_thread;idle_wait;c:pthread_cond_wait;" FUTEX, 1, 1.95e6, 0);
	add_waits(profile, 1, "_start;main;fetch;c:read;k:schedule;[sleeping]", 1, 1.95e6, 0);

	AUTO_FREE char *text = sketch_write(profile, "summary", 80);

	assert_line(text, "^100.0% .* fetch > read$");
	assert_line(text, "^ +4 sleeping .*idle_wait > pthread_cond_wait \\(futex\\)$");
}

static struct profile *waiting_profile(double seconds)
{
	struct profile *profile = sketch_profile(seconds);

	profile->unit = UNIT_MICROSECONDS;
	return profile;
}

static void test_callers_of_one_helper_have_their_own_rows(void **state)
{
	AUTO_PROFILE profile = waiting_profile(10);

	(void)state;
	add_waits(profile, 1, "main;write_log;wait_latch;wait_set;" SLEEP, 50, 1e5, 0);
	add_waits(profile, 2, "main;checkpoint;wait_latch;wait_set;" SLEEP, 30, 1e5, 0);
	for (int i = 0; i < 20; i++) {
		AUTO_FREE char *stack = xasprintf("main;rare_%d;wait_latch;wait_set;" SLEEP, i);

		add_waits(profile, 3, stack, 1, 1e5, 0);
	}

	AUTO_FREE char *text = sketch_write(profile, "summary", 120);

	assert_line(text, "^ 50.0% +5.00 s +50 .* app > main > write_log > wait_latch > wait_set > usleep");
	assert_line(text, "^ 30.0% +3.00 s +30 .* app > main > checkpoint > wait_latch > wait_set > usleep");
	assert_line(text, "^ 20.0% +2.00 s +20 .* app > \\.\\.\\. > wait_latch > wait_set > usleep");
}

/* Random callers above one helper. A row's figure may not exceed the time of the path that it shows. */
static void test_no_row_has_more_time_than_its_path(void **state)
{
	(void)state;
	for (uint64_t round = 0; round < 200; round++) {
		AUTO_PROFILE profile = waiting_profile(100);
		uint64_t seed = round << 32, counts[3][3] = { 0 };

		for (uint64_t left = 1 + sketch_random(&seed, 12); left; left--) {
			unsigned int outer = sketch_random(&seed, 3), inner = sketch_random(&seed, 3);
			uint64_t count = 1 + sketch_random(&seed, sketch_random(&seed, 2) ? 80 : 5);
			AUTO_FREE char *stack = xasprintf("outer%u;inner%u;helper;" SLEEP, outer, inner);

			counts[outer][inner] += count;
			add_waits(profile, left, stack, count, 1e3, 0);
		}

		AUTO_FREE char *text = sketch_write(profile, "summary", 160);
		size_t rows = 0;

		for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
			const char *outer = strstr(line, "outer"), *inner = strstr(line, "inner");
			uint64_t allowed = 0;

			if (!strstr(line, "helper"))
				continue;
			for (int i = 0; i < 9; i++)
				if ((!outer || outer[5] - '0' == i / 3) &&
				    (!inner || inner[5] - '0' == i % 3))
					allowed += counts[i / 3][i % 3];
			assert_in_range(strtoul(line + 15, NULL, 10), outer ? allowed : 1, allowed);
			rows++;
		}
		assert_true(rows > 0);
	}
}

static void test_a_row_names_its_system_call(void **state)
{
	AUTO_PROFILE profile = waiting_profile(2);

	(void)state;
	add_waits(
		profile, 1,
		"p:record@db.py;sqlite3_step@/usr/lib/libsqlite3.so.0;c:fdatasync;k:__x64_sys_fdatasync;[sleeping]",
		10, 1e5, 0);

	AUTO_FREE char *text = sketch_write(profile, "summary", 100);

	assert_line(text, "record > sqlite3_step \\(fdatasync\\)$");
}

static void test_threads_that_are_stuck_on_a_lock_are_not_idle(void **state)
{
	AUTO_PROFILE profile = waiting_profile(2);

	(void)state;
	for (uint32_t tid = 2; tid < 5; tid++)
		add_waits(profile, tid, "main;transfer;c:pthread_mutex_lock;" FUTEX, 1, 2e6,
			  SAMPLE_NEVER_WOKE);
	add_waits(profile, 5, "main;pool;c:pthread_cond_wait;" FUTEX, 1, 2e6, SAMPLE_NEVER_WOKE);

	AUTO_FREE char *text = sketch_write(profile, "summary", 160);

	assert_line(text,
		    "^=> 3 threads were stuck on a lock for the whole recording, most of all in transfer");
	assert_line(text, "^100.0% +6.00 s .* transfer > pthread_mutex_lock");
	assert_line(text, "^ +1 sleeping .* pool > pthread_cond_wait");
}

static void test_stuck_threads_and_contention_each_name_their_own_function(void **state)
{
	AUTO_PROFILE profile = waiting_profile(2);

	(void)state;
	add_waits(profile, 2, "main;transfer;c:pthread_mutex_lock;" FUTEX, 1, 2e6, SAMPLE_NEVER_WOKE);
	for (uint32_t tid = 3; tid < 7; tid++)
		add_waits(profile, tid, "main;lookup;c:pthread_mutex_lock;" FUTEX, 100, 15e3, 0);

	AUTO_FREE char *text = sketch_write(profile, "summary", 160);

	assert_line(text,
		    "^=> 1 thread was stuck on a lock for the whole recording, most of all in transfer");
	assert_line(text, "^=> on average 3.0 threads wait for a lock, most of all in lookup");
}

static void test_idle_time_does_not_hide_a_slow_disk(void **state)
{
	AUTO_PROFILE profile = waiting_profile(10);
	struct sample_key key = { sketch_thread(profile, "app", 1, 1, 0),
				  sketch_stack(profile, "main;save;c:fsync;[io]"), NO_CPU, STATE_IO, 0 };

	(void)state;
	profile_add_total(profile, (struct profile_total){ key, .count = 10, 1e6, 1e5 });
	add_waits(profile, 1, "main;retry;" SLEEP, 10, 1e5, 0);
	add_waits(profile, 1, "main;uv_run;c:epoll_wait;k:__x64_sys_epoll_wait;[sleeping]", 80, 1e5, 0);

	AUTO_FREE char *text = sketch_write(profile, "summary", 160);

	assert_line(text, "^=> 50% of the time with work is spent in uninterruptible waits");
}

static char *summary_of_an_event_loop(uint64_t sleeps)
{
	AUTO_PROFILE profile = waiting_profile(10);

	add_waits(profile, 1, "main;uv_run;c:epoll_wait;k:__x64_sys_epoll_wait;[sleeping]", 100 - sleeps, 1e5,
		  0);
	add_waits(profile, 1, "main;uv_run;handle;" SLEEP, sleeps, 1e5, 0);
	return sketch_write(profile, "summary", 160);
}

static void test_an_event_loop_may_poll_but_not_block(void **state)
{
	AUTO_FREE char *blocked = summary_of_an_event_loop(20), *healthy = summary_of_an_event_loop(1);

	(void)state;
	assert_line(blocked,
		    "^=> an event loop was blocked 20% of the time, for up to 100 ms, most of all in handle");
	assert_line(blocked, "^ 20.0% .* sleeping .* handle > usleep.*\n 80.0% .* idle ");
	assert_null(strstr(healthy, "=> an event loop"));
}

static void test_a_wait_for_a_row_lock_is_not_idle(void **state)
{
	AUTO_PROFILE profile = waiting_profile(2);

	(void)state;
	add_waits(
		profile, 1,
		"main;heap_update;XactLockTableWait;ProcSleep;WaitLatch;c:epoll_wait;k:__x64_sys_epoll_wait;[sleeping]",
		10, 1e5, 0);

	AUTO_FREE char *text = sketch_write(profile, "summary", 120);

	assert_line(text, " sleeping .*heap_update > XactLockTableWait \\(epoll_wait\\)$");
}

struct file_wait {
	struct wait_file file; /* of no kind if it is not known */
	double ms;
};

static struct profile *profile_of_files(const struct file_wait *waits, size_t count)
{
	struct profile *profile = waiting_profile(10);
	CLEANUP(file_labels_free) struct file_labels labels = { 0 };
	struct sample_key key = { sketch_thread(profile, "app", 1, 1, 0),
				  sketch_stack(profile, "main;save;c:flush;k:__x64_sys_write;[sleeping]"),
				  NO_CPU, STATE_SLEEPING, 0 };

	for (const struct file_wait *wait = waits; wait < waits + count; wait++) {
		label_id file = wait->file.kind ? file_labels_add(&labels, profile, &wait->file, false) : 0;

		profile_add_total(profile,
				  (struct profile_total){ key, file, 1, wait->ms * 1e3, wait->ms * 1e3 });
	}
	return profile;
}

static void assert_files(const struct file_wait *waits, size_t count, const char *expected)
{
	AUTO_PROFILE profile = profile_of_files(waits, count);
	AUTO_FREE char *text = sketch_write(profile, "summary", 140);
	AUTO_FREE char *ending = xasprintf("save > flush (write%s)\n", expected);

	if (!strstr(text, ending))
		fail_msg("no %s in:\n%s", ending, text);
}

#define ASSERT_FILES(expected, ...)                                                                         \
	assert_files((struct file_wait[]){ __VA_ARGS__ }, ARRAY_LEN(((struct file_wait[]){ __VA_ARGS__ })), \
		     expected)
#define FILE_IN(id, text)                                                                 \
	{                                                                                 \
		WAIT_ON_FILE, .directory_id = (id), .directory = "base", .name = { text } \
	}

static void test_a_row_claims_a_file_only_for_its_own_time(void **state)
{
	(void)state;
	ASSERT_FILES("", { .ms = 10 });
	ASSERT_FILES(" a.db", { FILE_IN(1, "a.db"), 10 }, { FILE_IN(1, "a.db"), 30 });
	ASSERT_FILES(" 75% b.db", { FILE_IN(1, "a.db"), 10 }, { FILE_IN(1, "b.db"), 30 });
	ASSERT_FILES(" 75% a.db", { FILE_IN(1, "a.db"), 10 }, { FILE_IN(2, "a.db"), 30 });
	ASSERT_FILES(" 25% a.db", { FILE_IN(1, "a.db"), 10 }, { .ms = 30 });
	ASSERT_FILES(" 99% a.db", { FILE_IN(1, "a.db"), 9999 }, { FILE_IN(1, "b.db"), 1 });
	ASSERT_FILES(" 3 files", { FILE_IN(1, "a"), 10 }, { FILE_IN(1, "b"), 10 }, { FILE_IN(1, "c"), 10 });
	ASSERT_FILES(" base/2619", { FILE_IN(1, "2619"), 10 });
}

static void test_peers_have_their_usual_notation(void **state)
{
	(void)state;
	ASSERT_FILES(" 10.0.0.7:5432", { { WAIT_ON_PEER, .port = 5432, .address = { 10, 0, 0, 7 } }, 1 });
	ASSERT_FILES(" [::1]:80", { { WAIT_ON_PEER, true, 80, .address = { [15] = 1 } }, 1 });
	ASSERT_FILES(" client 10.0.0.7",
		     { { WAIT_ON_PEER, true, .address = { [10] = 255, 255, 10, 0, 0, 7 } }, 1 });
	ASSERT_FILES(" @bus", { { WAIT_ON_UNIX_SOCKET, .name = "\0bus" }, 1 });
}

static void test_the_names_of_many_clients_are_bounded(void **state)
{
	enum {
		CLIENTS = 20 * MAX_WAIT_FILES
	};
	AUTO_FREE struct file_wait *waits = xcalloc(CLIENTS, sizeof(*waits));

	(void)state;
	for (size_t i = 0; i < CLIENTS; i++)
		waits[i] = (struct file_wait){ { WAIT_ON_PEER, .address = { 10, 0, i / 256, i % 256 } }, 1 };
	assert_files(waits, CLIENTS, " 1000+ peers");

	AUTO_PROFILE profile = profile_of_files(waits, CLIENTS);

	assert_int_equal(profile->totals.len, MAX_WAIT_FILES + 1);
}

static void test_any_name_is_clean_and_fits_the_screen(void **state)
{
	struct file_wait wait = { { .kind = WAIT_ON_FILE }, 1 };

	(void)state;
	for (size_t i = 0; i < sizeof(wait.file.name); i++)
		wait.file.name[i] = "x\033\n\377%s"[i % 6];

	AUTO_PROFILE profile = profile_of_files(&wait, 1);

	for (unsigned int width = 72; width < 160; width++) {
		AUTO_FREE char *text = sketch_write(profile, "summary", width);

		assert_line(text, "save > flush");
		assert_line(text, "\\((write )?x.*\\)$");
		assert_null(strpbrk(text, "\033\377"));
		for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
			assert_true(readable_width(line) <= width);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_lock_leads_to_its_holder_past_idle_threads),
		cmocka_unit_test(test_a_pool_that_starts_in_the_window_is_idle_but_a_main_thread_is_not),
		cmocka_unit_test(test_callers_of_one_helper_have_their_own_rows),
		cmocka_unit_test(test_no_row_has_more_time_than_its_path),
		cmocka_unit_test(test_a_row_names_its_system_call),
		cmocka_unit_test(test_threads_that_are_stuck_on_a_lock_are_not_idle),
		cmocka_unit_test(test_an_event_loop_may_poll_but_not_block),
		cmocka_unit_test(test_stuck_threads_and_contention_each_name_their_own_function),
		cmocka_unit_test(test_idle_time_does_not_hide_a_slow_disk),
		cmocka_unit_test(test_a_wait_for_a_row_lock_is_not_idle),
		cmocka_unit_test(test_a_row_claims_a_file_only_for_its_own_time),
		cmocka_unit_test(test_peers_have_their_usual_notation),
		cmocka_unit_test(test_the_names_of_many_clients_are_bounded),
		cmocka_unit_test(test_any_name_is_clean_and_fits_the_screen),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
