/* The summary's line that tells a runtime's own work from the application's. */
#include "tests/unit/sketch.h"

/* "a;b", where a name with "::" is in libjvm.so, and one with a dot is Java's. */
static void add_samples(struct profile *profile, uint32_t pid, const char *thread_name, const char *text,
			uint64_t count)
{
	AUTO_FREE char *copy = xstrdup(text);
	struct profile_thread thread = { profile_process(profile, (struct profile_process){ .pid = pid }),
					 pid, profile_string(profile, thread_name) };
	struct sample_key key = { profile_thread(profile, thread), .cpu = NO_CPU };

	for (char *rest = copy, *name; (name = strsep(&rest, ";"));) {
		struct profile_module module = {
			.name = profile_string(profile, strstr(name, "::") ? "libjvm.so" : "other")
		};
		struct profile_function function = {
			profile_string(profile, name), profile_module(profile, module),
			.language = profile_string(profile, strchr(name, '.') ? "java" : "")
		};
		struct profile_frame frame = { NO_ADDRESS, .function = profile_function(profile, function) };

		key.stack = profile_stack(profile, key.stack, profile_frame(profile, frame));
	}
	profile_add_total(profile, (struct profile_total){ key, .count = count, (double)count, 1 });
}

static void test_each_sample_of_a_jvm_has_one_activity(void **state)
{
	AUTO_PROFILE profile = sketch_profile(1);

	(void)state;
	add_samples(profile, 1, "main", "JavaCalls::call;A.main;deflate", 300);
	add_samples(profile, 1, "main", "A.main;SystemDictionary::resolve;Loader.loadClass", 150);
	add_samples(profile, 1, "main", "unknown", 50);
	add_samples(profile, 1, "main", "A.main;SystemDictionary::resolve;malloc", 50);
	add_samples(profile, 1, "java", "VMThread::run;VM_G1CollectFull::doit;Universe::verify", 200);
	add_samples(profile, 1, "GC Thread#0", "unknown", 100);
	add_samples(profile, 1, "java", "CompileBroker::compiler_thread_loop;G1BarrierSetC2::load_at", 150);

	AUTO_FREE char *alone = sketch_write(profile, "summary", 80);

	assert_line(alone, "^Java: 50.0% application, 30.0% GC, 15.0% JIT, 5.0% VM$");
	add_samples(profile, 2, "GC Thread#0", "main", 3000);

	AUTO_FREE char *among_others = sketch_write(profile, "summary", 80);

	assert_line(among_others, "^Java \\(25.0% of all\\): 50.0% application, 30.0% GC,");
}

static void test_a_profile_that_cannot_show_them_has_no_line(void **state)
{
	AUTO_PROFILE profile = sketch_profile(1);

	(void)state;
	add_samples(profile, 1, "GC Thread#0", "main;G1Point", 100);
	add_samples(profile, 2, "main", "A.main", 100);

	AUTO_FREE char *text = sketch_write(profile, "summary", 80);

	assert_null(strstr(text, "application"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_sample_of_a_jvm_has_one_activity),
		cmocka_unit_test(test_a_profile_that_cannot_show_them_has_no_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
