/* The requests for Pyroscope, read back with the pprof reader. */
#include "export/pyroscope.h"

#include "profile/values.h"
#include "profile/wait_files.h"
#include "sketch.h"

#define AUTO_REQUESTS CLEANUP(push_requests_free) push_requests

/* `labels` is "NAME=VALUE NAME=VALUE", or NULL. */
static bool encode(const struct profile *profile, const char *labels, push_requests *requests)
{
	CLEANUP(push_labels_free) push_labels given = { 0 };
	CLEANUP(export_window_free) struct export_window window;
	AUTO_FREE char *copy = labels ? xstrdup(labels) : NULL;

	for (char *rest = copy, *label; (label = strsep(&rest, " "));)
		assert_null(push_labels_add(&given, label));
	export_window_init(&window, profile);
	return pyroscope_encode(&window, &given, requests);
}

static struct profile *read_back(const struct push_request *request)
{
	static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	static const char key[] = "\"rawProfile\":\"";
	CLEANUP(buffer_free) struct buffer bytes = { 0 };
	const char *at = strstr(request->body.data, key) + strlen(key);
	struct profile *profile;

	for (uint32_t bits = 0, count = 0; *at != '"' && *at != '='; at++) {
		bits = (bits & 0xff) << 6 | (strchr(digits, *at) - digits);
		if ((count += 6) >= 8)
			buffer_putc(&bytes, (char)(bits >> (count -= 8)));
	}
	assert_null(format_load_memory(bytes.data, bytes.len, &profile));
	return profile;
}

static size_t count_series(const push_requests *requests, const char *name, const char *value)
{
	AUTO_FREE char *label = xasprintf("{\"name\":\"%s\",\"value\":\"%s\"}", name, value);
	size_t count = 0;

	VEC_EACH(request, requests)
		count += strstr(request->body.data, label) != NULL;
	return count;
}

/* Also checks that no two of them have one time. */
static double total_weight(const push_requests *requests, bool is_one_series)
{
	uint64_t last_ms = 0;
	double total = 0;

	VEC_EACH(request, requests) {
		AUTO_PROFILE part = read_back(request);

		assert_true(!is_one_series || request == requests->items ||
			    part->start_unix_ns / NS_PER_MS > last_ms);
		last_ms = part->start_unix_ns / NS_PER_MS;
		total += profile_total_weight(part);
	}
	return total;
}

static thread_id contained_thread(struct profile *profile, const char *name, const char *id, uint32_t pid)
{
	struct profile_container container = { .name = profile_string(profile, name),
					       .id = profile_string(profile, id) };

	return sketch_thread(profile, "app", pid, pid, profile_container(profile, container));
}

static void each_service_is_a_series_within_the_limits(void **state)
{
	AUTO_PROFILE profile = sketch_profile(1);
	struct profile_container app = { .name = profile_string(profile, "app"),
					 .pod = profile_string(profile, "cart-7"),
					 .pod_namespace = profile_string(profile, "shop") };
	thread_id busy = sketch_thread(profile, "java", 1, 1, profile_container(profile, app));
	AUTO_REQUESTS requests = { 0 };

	(void)state;
	for (int i = 0; i < 16001; i++) {
		AUTO_FREE char *stack = xasprintf("f%d;g%d", i / 128, i % 128);

		sketch_samples(profile, busy, stack, 1);
	}
	sketch_samples(profile, sketch_thread(profile, "sshd", 2, 2, 0), "main", 1);
	sketch_samples(profile, sketch_thread(profile, "sshd", 3, 3, 0), "main", 1);
	assert_true(encode(profile, "env=prod", &requests));
	assert_int_equal(requests.len, 3);
	assert_int_equal(count_series(&requests, "__name__", "process_cpu"), 3);
	assert_int_equal(count_series(&requests, "env", "prod"), 3);
	assert_int_equal(count_series(&requests, "service_name", "sshd"), 1);
	assert_int_equal(count_series(&requests, "service_name", "shop/app"), 2);
	assert_int_equal(count_series(&requests, "pod", "cart-7"), 2);
	assert_int_equal(total_weight(&requests, false), 16003);
}

static void two_containers_never_share_a_series(void **state)
{
	const char *const labels[] = { NULL, "service_name=all container=one container_id=same host=here" };
	AUTO_PROFILE profile = sketch_profile(1);

	(void)state;
	sketch_samples(profile, contained_thread(profile, "web", "aaa", 1), "main", 1);
	sketch_samples(profile, contained_thread(profile, "web", "bbb", 2), "main", 1);
	sketch_samples(profile, contained_thread(profile, "first", "", 3), "main", 1);
	sketch_samples(profile, contained_thread(profile, "second", "", 4), "main", 1);
	for (size_t i = 0; i < ARRAY_LEN(labels); i++) {
		AUTO_REQUESTS requests = { 0 };

		encode(profile, labels[i], &requests);
		assert_int_equal(requests.len, 4);
		for (const char *const *id = (const char *[]){ "aaa", "bbb", "first", "second", NULL }; *id;
		     id++)
			assert_int_equal(count_series(&requests, "container_id", *id), 1);
	}
}

static void programs_with_equal_labels_are_one_profile(void **state)
{
	AUTO_PROFILE profile = sketch_profile(1);
	AUTO_REQUESTS requests = { 0 };

	(void)state;
	sketch_samples(profile, sketch_thread(profile, "sshd", 1, 1, 0), "main", 2);
	sketch_samples(profile, sketch_thread(profile, "cron", 2, 2, 0), "main", 3);
	encode(profile, "service_name=all process=any", &requests);
	assert_int_equal(requests.len, 1);

	AUTO_PROFILE pushed = read_back(requests.items);

	assert_int_equal(profile_weight_count(pushed), 1);
	assert_int_equal(profile_total_weight(pushed), 5);
}

static void a_deep_stack_keeps_both_ends_and_an_empty_one_gets_a_frame(void **state)
{
	AUTO_PROFILE profile = sketch_profile(1);
	thread_id thread = sketch_thread(profile, "app", 1, 1, 0);
	CLEANUP(buffer_free) struct buffer stack = { 0 };
	AUTO_REQUESTS requests = { 0 };

	(void)state;
	for (int depth = 1; depth <= 1001; depth++) {
		buffer_printf(&stack, "%sf%d", depth > 1 ? ";" : "", depth);
		if (depth >= 1000)
			sketch_samples(profile, thread, stack.data, depth);
	}
	profile_add_sample(profile, (struct profile_sample){ { thread, .cpu = NO_CPU }, .weight = 1 });
	encode(profile, NULL, &requests);

	AUTO_PROFILE pushed = read_back(requests.items);
	AUTO_FREE char *folded = sketch_write(pushed, "folded", 0);

	assert_line(folded, "f1;(f[0-9]+;)*f100;f101;f102;f103;(f[0-9]+;)*f1000 1000$");
	assert_line(folded, "f1;(f[0-9]+;)*f100;\\[frames omitted\\];f103;(f[0-9]+;)*f1001 1001$");
	assert_line(folded, "\\[no frames\\] 1$");
}

static void long_names_cannot_make_a_request_too_large(void **state)
{
	AUTO_PROFILE profile = sketch_profile(1);
	thread_id thread = sketch_thread(profile, "app", 1, 1, 0);
	CLEANUP(buffer_free) struct buffer stack = { 0 };
	AUTO_REQUESTS requests = { 0 };

	(void)state;
	for (int i = 0; i < 600; i++) {
		size_t start = stack.len + (i > 0);

		buffer_printf(&stack, "%sf%d_%04000d", i ? ";" : "", i, 0);
		sketch_samples(profile, thread, stack.data + start, 1);
	}
	sketch_samples(profile, thread, stack.data, 1);
	encode(profile, NULL, &requests);
	assert_in_range(requests.len, 3, 5);
	VEC_EACH(request, &requests)
		assert_in_range(request->plain_bytes, 1, 3 << 19);
	assert_int_equal(total_weight(&requests, true), 601);
}

static label_id add_label(struct profile *profile, const char *key, const char *text, label_id rest)
{
	return profile_sample_label(profile,
				    (struct sample_label){ profile_string(profile, key),
							   profile_string(profile, text), .rest = rest });
}

/* Returns " NAME=VALUE NAME=VALUE " of the first sample. */
static char *pushed_labels(struct profile *profile, label_id labels, bool are_all_sent)
{
	struct sample_key key = { sketch_thread(profile, "app", 1, 1, 0), sketch_stack(profile, "main"),
				  .cpu = NO_CPU };
	AUTO_REQUESTS requests = { 0 };
	struct buffer text = { 0 };

	profile_add_total(profile, (struct profile_total){ key, labels, 1, 1, 1 });
	assert_int_equal(encode(profile, "env=prod", &requests), are_all_sent);

	AUTO_PROFILE pushed = read_back(requests.items);

	for (label_id id = profile_weight_at(pushed, 0).labels; id; id = pushed->labels.items[id].rest)
		buffer_printf(&text, " %s=%s ", profile_text(pushed, pushed->labels.items[id].key),
			      profile_text(pushed, pushed->labels.items[id].text));
	return buffer_take(&text);
}

static void a_programs_labels_get_names_that_are_allowed_and_free(void **state)
{
	static const char *const names[][2] = {
		{ "route", " route=x " },
		{ "http.method", " http_method=x " },
		{ "env", " label_env=x " },
		{ "container_id", " label_container_id=x " },
		{ "__name__", " label___name__=x " },
		{ "2fa", " label_2fa=x " },
	};
	AUTO_PROFILE profile = sketch_profile(1);
	label_id labels = 0;

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		labels = add_label(profile, names[i][0], "x", labels);

	AUTO_FREE char *text =
		pushed_labels(profile, add_label(profile, WAIT_FILE_KEY, "secret.txt", labels), true);

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		assert_line(text, names[i][1]);
	assert_null(strstr(text, "secret.txt"));
}

static void labels_beyond_the_limit_are_left_out_and_reported(void **state)
{
	AUTO_PROFILE profile = sketch_profile(1);
	label_id labels = 0;

	(void)state;
	for (int i = 0; i < 40; i++) {
		AUTO_FREE char *key = xasprintf("key%d", i);

		labels = add_label(profile, key, "x", labels);
	}

	AUTO_FREE char *text = pushed_labels(profile, labels, false);

	/* The series has __name__, service_name and env. */
	assert_line(text, "^( key[0-9]+=x ){27}$");
}

static void memory_has_all_its_values_and_no_deltas(void **state)
{
	AUTO_PROFILE profile = sketch_profile(1);
	struct sample_key key = { sketch_thread(profile, "app", 1, 1, 0), sketch_stack(profile, "leak"),
				  .cpu = NO_CPU };
	AUTO_REQUESTS requests = { 0 };

	(void)state;
	profile->unit = UNIT_EVENTS;
	profile->period_ns = 0;
	profile->event = profile_string(profile, VALUE_INUSE_SPACE VALUE_UNIT_SEPARATOR "bytes");
	profile->memory = (struct profile_memory){ .kind = MEMORY_HEAP, .sample_bytes = 1 << 19 };
	profile_add_extra_value(profile, profile_string(profile, VALUE_ALLOC_SPACE),
				profile_string(profile, "bytes"));
	profile_add_total_with(profile, (struct profile_total){ key, 0, 1, 5e9, 1 }, (double[]){ 6e9 });
	key.stack = sketch_stack(profile, "freed");
	profile_add_total_with(profile, (struct profile_total){ .key = key }, (double[]){ 1e9 });
	encode(profile, NULL, &requests);
	assert_int_equal(count_series(&requests, "__name__", "memory"), 1);
	assert_int_equal(count_series(&requests, "__delta__", "false"), 1);

	AUTO_PROFILE pushed = read_back(requests.items);
	double total = profile_total_weight(pushed);

	assert_int_equal(pushed->extra_values.len, 1);
	for (size_t i = 0; i < profile_entry_count(pushed); i++)
		total += profile_value_at(pushed, i, 0);
	assert_true(total == 12e9);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_service_is_a_series_within_the_limits),
		cmocka_unit_test(two_containers_never_share_a_series),
		cmocka_unit_test(programs_with_equal_labels_are_one_profile),
		cmocka_unit_test(a_deep_stack_keeps_both_ends_and_an_empty_one_gets_a_frame),
		cmocka_unit_test(long_names_cannot_make_a_request_too_large),
		cmocka_unit_test(a_programs_labels_get_names_that_are_allowed_and_free),
		cmocka_unit_test(labels_beyond_the_limit_are_left_out_and_reported),
		cmocka_unit_test(memory_has_all_its_values_and_no_deltas),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
