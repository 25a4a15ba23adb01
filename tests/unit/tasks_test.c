/* Address spaces and processes over time. */
#include "base/clock.h"
#include "host/live.h"
#include "seeded.h"
#include "tasks/proc_maps.h"
#include "tasks/processes.h"

/* Above any real pid, so that /proc knows none of them. */
enum {
	PARENT = 5000001,
	CHILD
};

static const char *path_at(const struct address_space *space, uint64_t runtime_addr, uint64_t time_ns)
{
	const struct mapping *mapping = address_space_find(space, runtime_addr, time_ns);

	if (!mapping)
		return "nothing";
	return mapping->file ? mapping->file->path : "anonymous";
}

static void each_moment_has_the_file_that_was_mapped_then(void **state __attribute__((unused)))
{
	enum {
		PAGES = 40,
		STEPS = 60,
		NOTHING = 0,
		ANONYMOUS = 1
	};

	for (uint64_t seed = 0; seed < 200000; seed += 1000) {
		CLEANUP(address_space_free) struct address_space space = { 0 };
		uint64_t inodes[STEPS + 1][PAGES] = { 0 };
		uint64_t random = seed;

		for (uint64_t time = 1; time <= STEPS; time++) {
			uint64_t start = seeded_below(&random, PAGES);
			uint64_t end = start + 1 + seeded_below(&random, MIN(PAGES - start, 9));
			uint64_t inode = seeded_below(&random, 3) ? time + ANONYMOUS : ANONYMOUS;

			address_space_map(
				&space,
				&(struct mapping_report){ .start = start,
							  .end = end,
							  .inode = inode,
							  .path = inode == ANONYMOUS ? "//anon" : "/file" },
				time);
			for (uint64_t page = 0; page < PAGES; page++)
				inodes[time][page] =
					start <= page && page < end ? inode : inodes[time - 1][page];
		}
		for (uint64_t time = 1; time <= STEPS; time++) {
			for (uint64_t page = 0; page < PAGES; page++) {
				const struct mapping *found = address_space_find(&space, page, time);
				uint64_t inode = found && found->file ? found->file->inode : found != NULL;

				/* Anonymous ranges are joined, and may so seem older than they are. */
				if (inodes[time][page] != NOTHING || inode != ANONYMOUS)
					assert_int_equal(inode, inodes[time][page]);
			}
		}
	}
}

static void only_other_code_displaces(void **state __attribute__((unused)))
{
	CLEANUP(address_space_free) struct address_space space = { 0 };

	address_space_map(
		&space, &(struct mapping_report){ .start = 10, .end = 20, .inode = 0, .path = "//anon" }, 1);
	address_space_map(
		&space, &(struct mapping_report){ .start = 15, .end = 30, .inode = 0, .path = "//anon" }, 2);
	assert_int_equal(space.live.len, 1);
	assert_int_equal(address_space_find(&space, 16, 2)->displaced_ns, 0);
	address_space_map(&space,
			  &(struct mapping_report){ .start = 15, .end = 18, .inode = 7, .path = "/lib" }, 3);
	assert_int_equal(address_space_find(&space, 16, 3)->displaced_ns, 3);
	assert_int_equal(address_space_find(&space, 19, 3)->displaced_ns, 0);
}

static void maps_are_parsed_whole_and_only_fill_gaps(void **state __attribute__((unused)))
{
	static const char maps[] =
		"1000-3000 r-xp 00002000 103:2a 77     /opt/my app/new\\012line (deleted)\n"
		"3000-4000 rw-p 00000000 00:00 0      [stack]\n"
		"5000-6000 rwxp 00000000 00:00 0 \n";
	CLEANUP(address_space_free) struct address_space space = { 0 };
	maps_lines lines = { 0 };
	AUTO_FREE char *text = xstrdup(maps);

	proc_maps_parse(text, &lines);
	assert_null(proc_maps_find(&lines, 0x9000));
	assert_non_null(proc_maps_find(&lines, 0x3800));
	address_space_map(
		&space,
		&(struct mapping_report){ .start = 0x2000, .end = 0x3000, .inode = 8, .path = "/seen" }, 50);
	VEC_EACH(line, &lines)
		if (line->is_executable)
			address_space_fill(&space, &line->report, 0);
	VEC_FREE(&lines);
	assert_string_equal(path_at(&space, 0x1000, 1), "/opt/my app/new\nline (deleted)");
	assert_int_equal(address_space_find(&space, 0x1000, 1)->file->file_offset, 0x2000);
	assert_string_equal(path_at(&space, 0x2000, 49), "nothing");
	assert_string_equal(path_at(&space, 0x2000, 50), "/seen");
	assert_string_equal(path_at(&space, 0x3000, 50), "nothing");
	assert_string_equal(path_at(&space, 0x5000, 50), "anonymous");
}

static const char *program_at(struct processes *processes, uint64_t start_ns, uint32_t exec_id,
			      uint64_t time_ns)
{
	struct sample_record record = { .pid = CHILD,
					.tid = CHILD,
					.user_frames = 1,
					.start_stack = 1,
					.start_ns = start_ns,
					.exec_id = exec_id,
					.time_ns = time_ns };

	return path_at(&processes_of_record(processes, &record)->space, 100, time_ns);
}

static void samples_follow_fork_exec_and_the_reuse_of_a_pid(void **state __attribute__((unused)))
{
	CLEANUP(processes_free) struct processes processes = { .host = &live_host };

	processes_exec(&processes, PARENT, 1);
	processes_map(&processes, PARENT,
		      &(struct mapping_report){ .start = 100, .end = 200, .inode = 1, .path = "/shell" }, 2);
	processes_fork(&processes, CHILD, PARENT, 10);
	processes_exec(&processes, CHILD, 20);
	processes_map(&processes, CHILD,
		      &(struct mapping_report){ .start = 100, .end = 200, .inode = 2, .path = "/compiler" },
		      21);
	processes_exit(&processes, CHILD, 30);
	processes_fork(&processes, CHILD, PARENT, 40);
	assert_string_equal(program_at(&processes, 10, 1, 15), "/shell");
	assert_string_equal(program_at(&processes, 10, 2, 25), "/compiler");
	assert_string_equal(program_at(&processes, 40, 1, 45), "/shell");
	/* An exec that nobody reported must not inherit the old program's names. */
	assert_string_equal(program_at(&processes, 40, 2, 50), "nothing");

	processes_exit(&processes, CHILD, 60);
	processes_retire(&processes, NS_PER_SECOND);
	assert_null(hashmap_get_pointer(&processes.by_pid, CHILD));
	assert_non_null(hashmap_get_pointer(&processes.by_pid, PARENT));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_moment_has_the_file_that_was_mapped_then),
		cmocka_unit_test(only_other_code_displaces),
		cmocka_unit_test(maps_are_parsed_whole_and_only_fill_gaps),
		cmocka_unit_test(samples_follow_fork_exec_and_the_reuse_of_a_pid),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
