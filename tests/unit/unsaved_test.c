/* Holding the windows that no output has taken. */
#include "seeded.h"

#include "cli/record/unsaved.h"
#include "formats/format.h"

#define STACKS 100

/* A window with a weight of STACKS, and no function in common with the others. */
static struct profile *new_window(int number)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct profile *window = NULL;

	for (int i = 0; i < STACKS; i++)
		buffer_printf(&text, "main;f_%d_%d 1\n", number, i);
	assert_null(format_load_memory(text.data, text.len, &window));
	return window;
}

static void a_long_outage_holds_only_the_latest_windows_and_counts_the_rest(void **state)
{
	CLEANUP(unsaved_clear) struct unsaved_windows unsaved = { 0 };
	uint64_t most_held = 0;

	(void)state;
	for (int number = 1; number <= 100; number++) {
		unsaved_add(&unsaved, new_window(number), 256 << 10);
		assert_int_equal(unsaved.held + unsaved.dropped, number);
		assert_int_equal(profile_weight_count(unsaved.profile), unsaved.held * STACKS);
		most_held = MAX(most_held, unsaved.held);
	}
	assert_in_range(most_held, 5, 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_long_outage_holds_only_the_latest_windows_and_counts_the_rest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
