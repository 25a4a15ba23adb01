/* What holds for every profile under merging and views. */
#include <math.h>

#include "profile/branches.h"
#include "profile/diff/diff.h"
#include "profile/merge.h"
#include "profile/values.h"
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

		view_shape(filtered, &view, (struct tree_request){ .invert = view.invert }, &shaped);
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

static void merging_adds_the_values_that_both_have_and_drops_the_others(void **state)
{
	size_t kept = 0;

	(void)state;
	for (uint64_t seed = 0; seed < ROUNDS; seed++) {
		AUTO_PROFILE sum = random_profile(seed);
		AUTO_PROFILE other = random_profile(seed + 3);
		double expected = sum_of_value(sum, "alloc_space") + sum_of_value(other, "alloc_space");

		assert_null(profile_merge(sum, other));
		assert_true(isnan(expected) ? isnan(sum_of_value(sum, "alloc_space"))
					    : sum_of_value(sum, "alloc_space") == expected);
		kept += !isnan(expected);
	}
	assert_in_range(kept, 1, ROUNDS - 1);
}

static void filters_and_new_keys_keep_the_values(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < ROUNDS; seed++) {
		AUTO_PROFILE profile = random_profile(seed);
		AUTO_VIEW only = { .collapse = true };
		AUTO_VIEW ignore = { .no_inline = true };
		double expected = sum_of_value(profile, "alloc_space");

		if (isnan(expected))
			continue;
		assert_null(view_add_pattern(&only.only, "work|main"));
		assert_null(view_add_pattern(&ignore.ignore, "work|main"));

		AUTO_PROFILE with = view_filter(profile, &only);
		AUTO_PROFILE without = view_filter(profile, &ignore);
		AUTO_FREE uint32_t *zeros =
			xcalloc(profile->stacks.len + profile->threads.len, sizeof(*zeros));

		assert_close(sum_of_value(with, "alloc_space") + sum_of_value(without, "alloc_space"),
			     expected);
		profile_rekey(profile, zeros, zeros);
		assert_close(sum_of_value(profile, "alloc_space"), expected);
	}
}

/* `leak` keeps 1 KB, and `churn` freed all that it allocated. */
static struct profile *heap_profile(double churned_bytes)
{
	struct profile *profile = sketch_profile(1);
	struct sample_key leak = { sketch_thread(profile, "app", 1, 1, 0), sketch_stack(profile, "main;leak"),
				   .cpu = NO_CPU };
	struct sample_key churn = { leak.thread, sketch_stack(profile, "main;churn"), .cpu = NO_CPU };

	profile->unit = UNIT_EVENTS;
	profile->event = profile_string(profile, "inuse_space in bytes");
	profile_add_extra_value(profile, profile_string(profile, "alloc_space"),
				profile_string(profile, "bytes"));
	profile_add_total_with(profile, (struct profile_total){ leak, .count = 1, .weight = 1024 },
			       (double[]){ 1024 });
	profile_add_total_with(profile, (struct profile_total){ .key = churn }, &churned_bytes);
	return profile;
}

static void an_extra_value_is_shaped_and_compared_once_it_is_the_weight(void **state)
{
	AUTO_PROFILE small = heap_profile(65536);
	AUTO_PROFILE large = heap_profile(131072);
	AUTO_PROFILE negative = heap_profile(-1);
	AUTO_PROFILE before = NULL;
	AUTO_PROFILE after = NULL;
	CLEANUP(profile_diff_free) struct profile_diff diff = { 0 };

	(void)state;
	assert_null(profile_weigh_by(small, 0, &before));
	assert_null(profile_weigh_by(large, 0, &after));
	assert_string_equal(profile_unit_name(before), "alloc_space in bytes");

	AUTO_FREE char *live = sketch_write(small, "folded", 0);
	AUTO_FREE char *allocated = sketch_write(before, "folded", 0);
	struct error *error = profile_weigh_by(negative, 0, &before);

	assert_string_equal(live, "app;main;leak 1024\n");
	assert_string_equal(allocated, "app;main;churn 65536\napp;main;leak 1024\n");
	assert_null(
		profile_diff_compute(&diff, &(struct diff_input){ (const struct profile *[]){ before, after },
								  1, .run_count = 2 }));
	assert_close(change_size(&diff.whole), 65536.0);
	assert_line(error ? error->message : "", "alloc_space is negative");
	error_free(error);
}

static void a_function_with_two_extents_is_one_node_and_keeps_its_language(void **state)
{
	AUTO_PROFILE profile = sketch_profile(1);
	thread_id thread = sketch_thread(profile, "app", 1, 1, 0);
	CLEANUP(shaped_stacks_free) struct shaped_stacks shaped;

	(void)state;
	for (uint32_t part = 0; part < 2; part++) {
		struct profile_function function = { .name = profile_string(profile, "parse"),
						     .language =
							     profile_string(profile, part ? "c++" : NULL) };
		struct profile_frame frame = { 0x1000 << part, profile_function(profile, function),
					       .symbol_size = 16 + part };
		struct sample_key key = { thread, profile_stack(profile, 0, profile_frame(profile, frame)),
					  .cpu = NO_CPU };

		profile_add_sample(profile, (struct profile_sample){ key, .weight = 1 });
	}
	view_shape(profile, &(struct view){ .has_group_by = true }, (struct tree_request){ 0 }, &shaped);
	assert_int_equal(shaped.nodes.len, 2);
	assert_string_equal(profile_text(shaped.names, profile_leaf(shaped.names, 1)->language), "c++");
}

static void plain_samples_pay_nothing_for_labels_and_values(void **state)
{
	AUTO_PROFILE profile = sketch_profile(1);

	(void)state;
	profile_add_sample(profile, (struct profile_sample){ .weight = 1 });
	assert_int_equal(sizeof(struct profile_sample), 32);
	assert_int_equal(sizeof(struct profile_total), 40);
	assert_int_equal(profile->sample_labels.capacity, 0);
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
		cmocka_unit_test(merging_adds_the_values_that_both_have_and_drops_the_others),
		cmocka_unit_test(filters_and_new_keys_keep_the_values),
		cmocka_unit_test(an_extra_value_is_shaped_and_compared_once_it_is_the_weight),
		cmocka_unit_test(a_function_with_two_extents_is_one_node_and_keeps_its_language),
		cmocka_unit_test(plain_samples_pay_nothing_for_labels_and_values),
		cmocka_unit_test(unlike_units_are_refused_by_name),
		cmocka_unit_test(a_pasted_name_matches_itself_and_little_else),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
