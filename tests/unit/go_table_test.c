/* Go's table in each of its formats, from a small one whose content is known. */
#include "unwind_fixtures.h"

#include <unistd.h>

#include "object/go_table.h"
#include "unwind/rows.h"

static struct object *assemble(const char *version)
{
	char path[] = "/tmp/go_table_test.XXXXXX";

	assert_int_equal(close(mkstemp(path)), 0);
	AUTO_FREE char *command = xasprintf(
		"gcc -nostdlib -static -s -DVERSION=%s tests/workloads/go_table.S -o %s", version, path);

	assert_int_equal(system(command), 0); /* NOLINT(cert-env33-c) */
	CLEANUP(buffer_free) struct buffer image = read_fixture(path);

	unlink(path);
	return open_fixture(&image);
}

static void assert_frame(const struct go_frame *frame, const char *function, uint32_t line)
{
	assert_string_equal(frame->function, function);
	assert_string_equal(frame->file, "/src/main.go");
	assert_int_equal(frame->line, line);
}

static void check_names(struct object *object, uint64_t outer)
{
	struct go_table *table = go_table_open(object);
	struct go_frame frames[4];
	struct go_function function;

	assert_non_null(table);
	assert_int_equal(go_table_frames(table, outer + 7, frames, 4, &function), 1);
	assert_frame(&frames[0], "main.outer", 10);
	assert_int_equal(go_table_frames(table, outer + 8, frames, 4, &function), 2);
	assert_frame(&frames[0], "main.inner", 20);
	assert_frame(&frames[1], "main.outer", 11);
	assert_int_equal(function.start, outer);
	assert_in_range(function.end - outer, 9, 96);
	assert_int_equal(go_table_frames(table, outer + 8, frames, 1, &function), 1);
	assert_frame(&frames[0], "main.outer", 11);
	assert_int_equal(go_table_frames(table, outer - 1, frames, 4, &function), 0);
	assert_int_equal(go_table_frames(table, outer + 96, frames, 4, &function), 0);
	go_table_free(table);
}

static void check_rules(struct object *object, uint64_t outer)
{
	CLEANUP(buffer_free) struct buffer table = build_table_of(object);
	int return_size = machine_find(object_facts(object)->machine)->is_arm64 ? 0 : 8;

	assert_int_equal(table_find(&table, outer + 3)->cfa_offset, return_size);
	assert_int_equal(table_find(&table, outer + 3)->fp_place, PLACE_SAME);
	assert_int_equal(table_find(&table, outer + 4)->cfa_offset, 24 + return_size);
	assert_int_not_equal(table_find(&table, outer + 4)->fp_place, PLACE_SAME);
	assert_int_equal(table_find(&table, outer + 24)->cfa_offset, return_size);
	assert_int_equal(table_find(&table, outer + 32)->kind, UNWIND_ROOT);
}

static void reads_format(void **version)
{
	struct object *object = assemble(*version);

	check_names(object, object_facts(object)->entry_elf_addr);
	check_rules(object, object_facts(object)->entry_elf_addr);
	object_free(object);
}

static void a_c_library_has_none(void **state)
{
	CLEANUP(buffer_free) struct buffer image = read_fixture(HOST_LIBC);
	struct object *object = open_fixture(&image);

	(void)state;
	assert_null(go_table_open(object));
	object_free(object);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(reads_format, "116"),
		cmocka_unit_test_prestate(reads_format, "118"),
		cmocka_unit_test_prestate(reads_format, "120"),
		cmocka_unit_test(a_c_library_has_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
