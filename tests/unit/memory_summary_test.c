/* What the summary says of growth: that of containers, and that of the stacks in a profile of memory. */
#include "host/cgroup/memory.h"
#include "tests/unit/sketch.h"

#define MB (1ULL << 20)
#define POINTS 60

/* Half a minute of readings, in MB. */
static uint64_t growth_of(uint64_t (*use_at)(size_t point))
{
	struct memory_point points[POINTS];

	for (size_t i = 0; i < POINTS; i++)
		points[i] = (struct memory_point){ i * NS_PER_SECOND / 2, use_at(i) * MB };
	return (memory_steady_growth(points, POINTS) + MB / 2) / MB;
}

static uint64_t rising(size_t point)
{
	return 100 + point;
}

static uint64_t sawing(size_t point)
{
	return 100 + point % 7 * 50;
}

static uint64_t rising_and_sawing(size_t point)
{
	return sawing(point) + point;
}

static uint64_t stepping(size_t point)
{
	return point < 20 ? 100 : 500;
}

static uint64_t levelling_off(size_t point)
{
	return 100 + MIN(point, 25) * 10;
}

static uint64_t falling(size_t point)
{
	return 100 - point;
}

static void only_a_rise_in_every_part_is_growth(void **state)
{
	(void)state;
	assert_int_equal(growth_of(rising), 120);
	assert_int_equal(growth_of(rising_and_sawing), 120);
	assert_int_equal(growth_of(sawing), 0);
	assert_int_equal(growth_of(stepping), 0);
	assert_int_equal(growth_of(levelling_off), 0);
	assert_int_equal(growth_of(falling), 0);
}

static char *container_screen(const char *name, struct container_memory memory)
{
	AUTO_PROFILE profile = sketch_profile(10);

	memory.read_unix_ns = 1;
	profile_container(profile,
			  (struct profile_container){ profile_string(profile, name), .memory = memory });
	return sketch_write(profile, "summary", 160);
}

static void assert_verdict(struct container_memory memory, const char *pattern)
{
	AUTO_FREE char *screen = container_screen("web", memory);

	if (pattern)
		assert_line(screen, pattern);
	else
		assert_false(sketch_has_line(screen, "=> web"));
}

static void each_container_gets_its_most_urgent_verdict(void **state)
{
	struct container_memory roomy = { .used_bytes = 60 * MB, 300 * MB, 240 * MB, .has_pressure = true };
	struct container_memory full = { .used_bytes = 285 * MB, 300 * MB, 15 * MB, .has_pressure = true };
	struct container_memory memory = roomy;

	(void)state;
	assert_verdict(roomy, NULL);
	assert_verdict(full, "^=> web: 95% of its memory limit of 300 MB is in use");
	memory.pressure_ns = full.pressure_ns = 3 * NS_PER_SECOND;
	assert_verdict(memory, NULL);
	assert_verdict(full, "^=> web: short of memory, waiting for it 30% of the time");
	memory.io_pressure_ns = 4 * NS_PER_SECOND;
	assert_verdict(
		memory,
		"^=> web: .* waiting for I/O 40% of the time; next: sudo ebprof --container web --wall");
	memory.growth_per_minute = 40 * MB;
	assert_verdict(
		memory,
		"^=> web: growing 40.0 MB a minute; reaches its limit in about 6 minutes; next: sudo ebprof --container web --rss");
	assert_verdict(memory, "^web +60.0 MB +300 MB +40.0 MB +30% +40% +0$");
	memory.oom_kills = 2;
	assert_verdict(memory, "^=> web: the kernel killed 2 processes for lack of memory");

	AUTO_FREE char *hostile = container_screen("x;reboot", memory);

	assert_line(hostile, "next: sudo ebprof --container NAME --rss");
}

/* Ten seconds, in which the kernel's figure grew by so much. */
static struct profile *resident_profile(uint64_t kernel_mb)
{
	struct profile *profile = sketch_profile(10);

	profile->unit = UNIT_EVENTS;
	profile->period_ns = 0;
	profile->event = profile_string(profile, "inuse_space in bytes");
	profile->memory =
		(struct profile_memory){ MEMORY_RESIDENT,           MB / 8,
					 10 * NS_PER_SECOND,        .has_kernel_figures = true,
					 .kernel_before = 100 * MB, .kernel_after = (100 + kernel_mb) * MB };
	profile_add_extra_value(profile, profile_string(profile, "alloc_space"),
				profile_string(profile, "bytes"));
	return profile;
}

/* 40 MB stay, evenly from one time to the other, and so many times that were touched in all. */
static void add_site(struct profile *profile, const char *stack, uint64_t from_ms, uint64_t to_ms,
		     double times)
{
	struct sample_key key = { sketch_thread(profile, "app", 1, 1, 0), sketch_stack(profile, stack),
				  .cpu = NO_CPU };
	double bytes = MB / 8.0;

	for (uint64_t i = 0; i < 320; i++)
		profile_add_sample_with(
			profile,
			(struct profile_sample){ key, 1, (from_ms + (to_ms - from_ms) * i / 320) * NS_PER_MS,
						 bytes },
			0, (double[]){ times * bytes });
}

static void growth_is_told_from_a_start_and_from_a_buffer(void **state)
{
	AUTO_PROFILE profile = resident_profile(120);

	(void)state;
	add_site(profile, "main;load;xmalloc", 0, 1000, 1);
	add_site(profile, "main;serve;remember;xmalloc", 5000, 10000, 1);
	add_site(profile, "main;serve;render;xmalloc", 9900, 10000, 50);

	AUTO_FREE char *screen = sketch_write(profile, "summary", 160);

	assert_line(
		screen,
		"^=> steady growth of 480 MB a minute, 100% of it first touched by remember, from serve$");
	assert_line(screen, "^Kernel's figure: grew by 120 MB, to 220 MB; the samples show 0 B more");
	assert_line(screen, "40.0 MB +0 B +0.0-1.0 s +load");
	assert_line(screen, "40.0 MB +1.91 GB +at 9.9 s +render");
	assert_false(sketch_has_line(screen, "may seem live"));
	profile->stats.lost = 1;

	AUTO_FREE char *lossy = sketch_write(profile, "summary", 160);

	assert_line(lossy, "^Records were lost, so memory that was freed may seem live");
}

static void a_difference_from_the_kernel_is_explained(void **state)
{
	AUTO_PROFILE flat = resident_profile(0);
	AUTO_PROFILE larger = resident_profile(100);
	AUTO_PROFILE churning = resident_profile(100);

	(void)state;
	add_site(flat, "main;remember", 0, 10000, 1);
	add_site(larger, "main;remember", 0, 10000, 1);
	add_site(churning, "main;remember", 0, 10000, 50);

	AUTO_FREE char *replacing = sketch_write(flat, "summary", 160);
	AUTO_FREE char *missing = sketch_write(larger, "summary", 160);
	AUTO_FREE char *unsettled = sketch_write(churning, "summary", 160);

	assert_line(replacing, "^=> steady turnover of 240 MB a minute");
	assert_line(replacing, "^=> 40.0 MB of this is no growth of the target");
	assert_line(missing, "^=> 60.0 MB of the kernel's figure has no stack");
	assert_false(sketch_has_line(unsettled, "has no stack"));
}

static void a_stripped_program_holds_its_own_memory(void **state)
{
	AUTO_PROFILE profile = resident_profile(80);

	(void)state;
	add_site(profile, "c:__libc_start_call_main;nameless;c:malloc", 0, 1000, 1);
	add_site(profile, "c:__libc_start_call_main;c:qsort;nameless;c:malloc", 2000, 3000, 1);
	VEC_EACH(function, &profile->functions)
		if (!strcmp(profile_text(profile, function->name), "nameless"))
			function->flags |= FUNCTION_UNNAMED;

	AUTO_FREE char *screen = sketch_write(profile, "summary", 160);

	assert_line(screen, "40.0 MB +0 B +0.0-1.0 s +nameless$");
	assert_line(screen, "40.0 MB +0 B +2.0-3.0 s +qsort$");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_rise_in_every_part_is_growth),
		cmocka_unit_test(each_container_gets_its_most_urgent_verdict),
		cmocka_unit_test(growth_is_told_from_a_start_and_from_a_buffer),
		cmocka_unit_test(a_difference_from_the_kernel_is_explained),
		cmocka_unit_test(a_stripped_program_holds_its_own_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
