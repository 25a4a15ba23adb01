/* Profiles of memory: choosing a value, merging live values, and the noise of sampled bytes. */
#include "profile/diff/diff.h"
#include "profile/merge.h"
#include "profile/values.h"
#include "tests/unit/seeded.h"
#include "tests/unit/sketch.h"

#define STEP 65536

/* Ten seconds of one process. `leak` has so many live samples, and `churn` freed the 100 that it made. */
struct window {
	uint64_t start_seconds;
	const char *host;
	uint32_t pid;
	size_t live;
	bool was_killed;
};

static struct profile *heap_window(struct window window)
{
	struct profile *profile = sketch_profile(10);
	struct profile_process process = { .pid = window.pid,
					   .name = profile_string(profile, "app"),
					   .host = profile_string(profile, window.host) };
	thread_id thread = profile_thread(
		profile, (struct profile_thread){ .process = profile_process(profile, process), window.pid });
	struct sample_key leak = { thread, sketch_stack(profile, "main;leak"), .cpu = NO_CPU };
	struct sample_key churn = { thread, sketch_stack(profile, "main;churn"), .cpu = NO_CPU };

	profile->unit = UNIT_EVENTS;
	profile->period_ns = 0;
	profile->event = profile_string(profile, "inuse_space in bytes");
	profile->target = profile_string(profile, "container web");
	profile->start_unix_ns = (1700000000 + window.start_seconds) * NS_PER_SECOND;
	profile->memory = (struct profile_memory){ MEMORY_HEAP, STEP, .was_killed = window.was_killed,
						   .kernel_after = window.live };
	profile_add_extra_value(profile, profile_string(profile, "alloc_space"),
				profile_string(profile, "bytes"));
	profile_add_extra_value(profile, profile_string(profile, "inuse_objects"),
				profile_string(profile, "count"));
	for (size_t i = 0; i < window.live; i++)
		profile_add_sample_with(profile, (struct profile_sample){ leak, 1, i * NS_PER_MS, STEP }, 0,
					(double[]){ 0, 64 });
	profile_add_total_with(profile, (struct profile_total){ .key = churn }, (double[]){ 100 * STEP, 0 });
	return profile;
}

static struct profile *valued(const struct profile *profile, const char *value)
{
	struct view view = { .value = value };

	assert_null(view_check(&view, profile));
	return view_filter(profile, &view);
}

static uint64_t total_of(const struct profile *profile, const char *value)
{
	AUTO_PROFILE chosen = valued(profile, value);

	return (uint64_t)profile_total_weight(chosen);
}

static void choosing_a_value_keeps_the_others(void **state)
{
	AUTO_PROFILE profile = heap_window((struct window){ 0, "a", 1, .live = 3 });
	AUTO_PROFILE allocated = valued(profile, "alloc_space");
	struct error *error = view_check(&(struct view){ .value = "cpu" }, profile);

	(void)state;
	assert_int_equal(profile_total_weight(allocated), 100 * STEP);
	assert_int_equal(total_of(allocated, "inuse_space"), 3 * STEP);
	assert_int_equal(total_of(allocated, "inuse_objects"), 3 * 64);
	assert_line(error ? error->hint : "", "it has inuse_space, alloc_space, inuse_objects");
	error_free(error);
}

static void assert_merges_to(const struct window *windows, size_t count, const char *value, size_t live)
{
	AUTO_PROFILE sum = profile_new();
	CLEANUP(merger_free) struct merger merger;

	merger_init(&merger, sum);
	for (size_t i = 0; i < count; i++) {
		AUTO_PROFILE window = heap_window(windows[i]);
		AUTO_PROFILE input = valued(window, value);

		assert_null(merger_add(&merger, input));
	}
	merger_finish(&merger);
	assert_int_equal(total_of(sum, "inuse_space"), live * STEP);
	assert_int_equal(total_of(sum, "inuse_objects"), live * 64);
	assert_int_equal(total_of(sum, "alloc_space"), count * 100 * STEP);
	assert_int_equal(sum->memory.kernel_after, live);
}

static void only_a_targets_last_window_is_live(void **state)
{
	/* The process of the first has gone by the last. */
	struct window series[] = { { 0, "a", 1, .live = 5 },
				   { 10, "a", 2, .live = 7 },
				   { 20, "a", 2, .live = 3 } };
	struct window shuffled[] = { series[1], series[2], series[0] };
	struct window two_hosts[] = {
		series[1], { 10, "b", 2, .live = 20 }, series[2], { 20, "b", 2, .live = 40 }
	};
	struct window side_by_side[] = { { 0, "a", 1, .live = 5 }, { 1, "a", 2, .live = 7 } };
	struct window killed[] = { series[0], { 10, "a", 1, 9, true }, series[2] };
	struct window repeated[] = { series[0], series[0] };

	(void)state;
	assert_merges_to(series, 3, "inuse_space", 3);
	assert_merges_to(series, 3, "alloc_space", 3);
	assert_merges_to(shuffled, 3, "inuse_space", 3);
	assert_merges_to(two_hosts, 4, "inuse_space", 43);
	assert_merges_to(side_by_side, 2, "inuse_space", 12);
	assert_merges_to(killed, 3, "inuse_space", 9);
	assert_merges_to(repeated, 2, "inuse_space", 5);
}

static void resident_memory_is_not_added_to_a_heap(void **state)
{
	AUTO_PROFILE heap = heap_window((struct window){ 0, "a", 1, .live = 3 });
	AUTO_PROFILE resident = heap_window((struct window){ 0, "b", 1, .live = 3 });

	(void)state;
	resident->memory.kind = MEMORY_RESIDENT;

	struct error *error = profile_merge(heap, resident);

	assert_line(error ? error->message : "", "cannot add resident memory to inuse_space");
	error_free(error);
}

static bool differs(size_t before_live, size_t after_live, const char *value)
{
	AUTO_PROFILE before_all = heap_window((struct window){ 0, "a", 1, .live = before_live });
	AUTO_PROFILE after_all = heap_window((struct window){ 0, "a", 1, .live = after_live });
	AUTO_PROFILE before = valued(before_all, value);
	AUTO_PROFILE after = valued(after_all, value);
	CLEANUP(profile_diff_free) struct profile_diff diff = { 0 };

	assert_null(
		profile_diff_compute(&diff, &(struct diff_input){ (const struct profile *[]){ before, after },
								  1, .run_count = 2 }));
	return change_is_real(&diff.whole);
}

/* Of 100,000 objects, each is sampled with a chance of 1 in 2,000. */
static size_t random_sample_count(uint64_t *seed)
{
	size_t count = 0;

	for (size_t i = 0; i < 100000; i++)
		count += !seeded_below(seed, 2000);
	return count;
}

static void the_noise_of_sampled_memory_is_no_change(void **state)
{
	uint64_t seed = 1;
	size_t alarms = 0;

	(void)state;
	for (size_t i = 0; i < 40; i++) {
		size_t before = random_sample_count(&seed), after = random_sample_count(&seed);

		alarms += differs(before, after, "inuse_space") + differs(before, after, "inuse_objects");
	}
	assert_in_range(alarms, 0, 2);
	assert_true(differs(50, 200, "inuse_space"));
	assert_true(differs(50, 200, "inuse_objects"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(choosing_a_value_keeps_the_others),
		cmocka_unit_test(only_a_targets_last_window_is_live),
		cmocka_unit_test(resident_memory_is_not_added_to_a_heap),
		cmocka_unit_test(the_noise_of_sampled_memory_is_no_change),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
