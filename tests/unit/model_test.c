/* What holds for every profile under merging and views. */
#include <math.h>

#include "profile/merge.h"
#include "random_profile.h"
#include "sketch.h"

#define ROUNDS 150
#define AUTO_VIEW CLEANUP(view_free) struct view
#define assert_close(a, b) assert_true(fabs((a) - (b)) <= 1e-9 * fabs(b) + 1e-6)

static double filtered_total(const struct profile *profile, const struct view *view)
{
	AUTO_PROFILE filtered = view_filter(profile, view);

	return profile_total_weight(filtered);
}

static void shaping_and_hiding_keep_the_total(void **state)
{
	(void)state;
	for (uint64_t seed = 0, bits; seed < ROUNDS; seed++) {
		AUTO_PROFILE profile = random_profile(seed);
		CLEANUP(shaped_stacks_free) struct shaped_stacks shaped;
		AUTO_VIEW view = { .has_group_by = true };

		bits = hash_word(seed + 1);
		view.invert = bits & 1;
		view.lines = bits & 2;
		view.no_inline = bits & 4;
		view.collapse = bits & 8;
		view.keep_dispatch = bits & 16;
		for (enum group_key key = 0; key < GROUP_KEY_COUNT; key++)
			if (bits >> (8 + key) & 1)
				view.keys[view.key_count++] = key;
		assert_null(view_add_pattern(&view.hide, bits & 32 ? "." : "^(work|read)$"));

		AUTO_PROFILE filtered = view_filter(profile, &view);

		view_shape(filtered, &view, &shaped);
		assert_close(shaped.nodes.items[0].total, profile_total_weight(profile));
		assert_true(!view.collapse || !filtered->samples.len);
	}
}

static void only_and_ignore_split_the_total_and_focus_agrees(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < ROUNDS; seed++) {
		AUTO_PROFILE profile = random_profile(seed);
		AUTO_VIEW only = { 0 };
		AUTO_VIEW ignore = { 0 };
		AUTO_VIEW focus = { 0 };

		assert_null(view_add_pattern(&only.only, "work|main"));
		assert_null(view_add_pattern(&ignore.ignore, "work|main"));
		assert_null(view_add_pattern(&focus.focus, "work|main"));
		assert_close(filtered_total(profile, &only) + filtered_total(profile, &ignore),
			     profile_total_weight(profile));
		assert_close(filtered_total(profile, &focus), filtered_total(profile, &only));
	}
}

static void two_time_ranges_split_the_timeline(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < ROUNDS; seed++) {
		AUTO_PROFILE profile = random_profile(seed);
		uint64_t cut_ns =
			profile->samples.len ? profile->samples.items[0].time_ns + seed % 2 * 100 : 1;
		struct view before = { .has_time = true, .to_ns = cut_ns };
		struct view after = { .has_time = true, .from_ns = cut_ns, .to_ns = UINT64_MAX };
		double timed = 0;

		VEC_EACH(sample, &profile->samples)
			timed += sample->weight;
		assert_close(filtered_total(profile, &before) + filtered_total(profile, &after), timed);
	}
}

static void the_plain_view_and_a_merge_into_nothing_change_nothing(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < ROUNDS; seed++) {
		AUTO_PROFILE profile = random_profile(seed);
		AUTO_PROFILE filtered = view_filter(profile, &(struct view){ .keep_dispatch = true });
		AUTO_PROFILE merged = profile_new();

		assert_null(profile_merge(merged, profile));

		AUTO_FREE char *expected = canonical_text(profile);
		AUTO_FREE char *after_filter = canonical_text(filtered);
		AUTO_FREE char *after_merge = canonical_text(merged);

		assert_string_equal(after_filter, expected);
		assert_string_equal(after_merge, expected);
	}
}

static double worth(const struct profile *profile)
{
	return profile_total_weight(profile) * (double)MAX(profile_ns_per_weight(profile), 1);
}

static void merging_adds_time_and_spans_both_windows(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < ROUNDS; seed++) {
		AUTO_PROFILE sum = random_profile(seed);
		AUTO_PROFILE other = random_profile(seed + 3);
		double expected = worth(sum) + worth(other);
		uint64_t start_ns = MIN(sum->start_unix_ns, other->start_unix_ns);
		uint64_t end_ns =
			MAX(sum->start_unix_ns + sum->duration_ns, other->start_unix_ns + other->duration_ns);

		assert_null(profile_merge(sum, other));
		assert_close(worth(sum), expected);
		assert_int_equal(sum->start_unix_ns, start_ns);
		assert_int_equal(sum->duration_ns, end_ns - start_ns);
		assert_int_equal(sum->stats.lost, 2 * other->stats.lost);
		VEC_EACH(sample, &sum->samples)
			assert_true(sample->time_ns < sum->duration_ns);
	}
}

static void unlike_units_are_refused_by_name(void **state)
{
	AUTO_PROFILE samples = random_profile(UNIT_SAMPLES);
	AUTO_PROFILE faults = random_profile(UNIT_EVENTS);
	struct error *error = profile_merge(samples, faults);

	(void)state;
	assert_string_equal(error ? error->message : "", "cannot add page-faults to samples");
	error_free(error);
}

static void a_pasted_name_matches_itself_and_little_else(void **state)
{
	AUTO_VIEW view = { 0 };

	(void)state;
	assert_null(view_add_pattern(&view.only, "[libfoo.so+0x1a40]"));
	assert_null(view_add_pattern(&view.only, "run(int)"));
	assert_true(view_matches(&view.only, "[libfoo.so+0x1a40]"));
	assert_true(view_matches(&view.only, "Job::run(int)"));
	assert_false(view_matches(&view.only, "malloc"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(shaping_and_hiding_keep_the_total),
		cmocka_unit_test(only_and_ignore_split_the_total_and_focus_agrees),
		cmocka_unit_test(two_time_ranges_split_the_timeline),
		cmocka_unit_test(the_plain_view_and_a_merge_into_nothing_change_nothing),
		cmocka_unit_test(merging_adds_time_and_spans_both_windows),
		cmocka_unit_test(unlike_units_are_refused_by_name),
		cmocka_unit_test(a_pasted_name_matches_itself_and_little_else),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
