/* What a real program does too seldom to test: changes at each moment of a read, and rare forms of labels. */
#include "sketch.h"

#include <stdio.h>

#include "record/async/choice.h"
#include "record/labels/program_labels.h"
#include "tests/unit/go_process.h"

static struct go_program program;

static int attach(void **version)
{
	go_program_build(&program, *version ?: "go1.24");
	return !go_program_attach(&program) ||
	       go_runtime.tasks->list(&program.instance, program.walk).slots != 1;
}

static int detach(void **state)
{
	(void)state;
	go_program_detach(&program);
	return 0;
}

/* Sets `*caller` to the second frame, if there is one. */
static enum task_result read_goroutine(uint64_t *caller)
{
	struct async_task task = { 0 };

	target_memory_expire(&program.memory, 0, SIZE_MAX);

	enum task_result result = go_runtime.tasks->read(&program.instance, program.walk, 0, &task);

	*caller = task.addresses.len > 1 ? task.addresses.items[1] : 0;
	VEC_FREE(&task.addresses);
	return result;
}

static bool is_stack(uint64_t runtime_addr)
{
	return runtime_addr == program.goroutine[G_LOW];
}

/* It runs through main.right just while its stack is read, and then parks as it was before. */
static void run_during_one_read(struct go_program *running, uint64_t runtime_addr)
{
	bool is_now = is_stack(runtime_addr) && !running->meddlings--;

	*running->caller = go_program_call_in(running, is_now ? GO_RIGHT : GO_LEFT) + 1;
}

static void run_during_both_reads(struct go_program *running, uint64_t runtime_addr)
{
	*running->caller = go_program_call_in(running, is_stack(runtime_addr) ? GO_RIGHT : GO_LEFT) + 1;
	running->goroutine[G_SEQUENCE] += is_stack(runtime_addr);
}

static void a_stack_that_changes_is_not_shown(void **state)
{
	uint64_t caller;

	(void)state;
	assert_int_equal(read_goroutine(&caller), TASK_READ);
	assert_int_equal(caller, go_program_call_in(&program, GO_LEFT));
	program.meddle = run_during_one_read;
	for (unsigned int which = 0; which < 2; which++) {
		program.meddlings = which;
		assert_int_equal(read_goroutine(&caller), TASK_CHANGED);
	}
	program.meddle = run_during_both_reads;
	assert_int_equal(read_goroutine(&caller), TASK_CHANGED);
}

static void a_stack_that_is_half_moved_is_not_shown(void **state)
{
	uint64_t caller;

	(void)state;
	program.goroutine[G_TOP_SP] += 8;
	assert_int_equal(read_goroutine(&caller), TASK_CHANGED);
	program.goroutine[G_TOP_SP] -= 8;
	program.goroutine[G_LOW] += 8;
	assert_int_equal(read_goroutine(&caller), TASK_CHANGED);
}

static void append_labels(struct buffer *text, struct program_labels *labels, struct window *window)
{
	const struct profile *profile = window->profile;
	struct buffer *sent = &program.walk->attachments;
	label_id id = program_labels_add(labels, window, cursor_over(sent->data, sent->len));

	buffer_truncate(text, 0);
	for (; id; id = profile->labels.items[id].rest)
		buffer_printf(text, "%s=%s ", profile_text(profile, profile->labels.items[id].key),
			      profile_text(profile, profile->labels.items[id].text));
}

static void labels_are_read_and_bounded(void **state)
{
	struct window *window = window_new(&program.host, 1, 0, 0);
	struct program_labels labels = { 0 };
	CLEANUP(buffer_free) struct buffer text = { 0 };
	uint64_t caller;

	(void)state;
	assert_int_equal(read_goroutine(&caller), TASK_READ);
	append_labels(&text, &labels, window);
	assert_string_equal(buffer_text(&text), "a=1 b=2 ");

	struct attachment_record *sent = (struct attachment_record *)program.walk->attachments.data;
	struct runtime_label *b = (struct runtime_label *)(sent + 1);

	for (int value = 0; value < 1000; value++) {
		b->value_size = snprintf(b->value, sizeof(b->value), "v%d", value);
		append_labels(&text, &labels, window);
	}
	assert_string_equal(buffer_text(&text), "a=1 b=[other] ");
	sent->address = true;
	append_labels(&text, &labels, window);
	assert_string_equal(buffer_text(&text), "ebprof.labels=some are missing a=1 b=[other] ");
	program_labels_free(&labels);
	window_free(window);
}

static void cache_all_pages(void)
{
	static uint8_t copy[GO_IMAGE_BYTES];

	assert_true(target_memory_read(&program.memory, GO_BASE, copy, sizeof(copy)));
}

static void labels_do_not_come_from_earlier_in_the_round(void **state)
{
	uint64_t *slice = (uint64_t *)(program.bytes + (program.goroutine[G_LABELS] - GO_BASE));
	struct async_task task = { 0 };

	(void)state;
	cache_all_pages();
	slice[1] = 1;
	assert_int_equal(go_runtime.tasks->read(&program.instance, program.walk, 0, &task), TASK_READ);
	assert_int_equal(((struct attachment_record *)program.walk->attachments.data)->size,
			 sizeof(struct runtime_label));

	/* It runs, and has ended its request since its record was read. */
	program.goroutine[G_STATUS] = 2;
	target_memory_expire(&program.memory, 0, SIZE_MAX);
	cache_all_pages();
	program.goroutine[G_LABELS] = 0;
	assert_int_equal(go_runtime.tasks->read(&program.instance, program.walk, 0, &task), TASK_CHANGED);
	VEC_FREE(&task.addresses);
}

/* More are occupied than could otherwise be rare. */
static void a_sparse_table_is_read_where_it_is_occupied(void **state)
{
	enum {
		SLOTS = 131072,
		SPACING = 32,
	};
	struct choice choice = { .seed = 1 };
	chosen_slots chosen = { 0 };
	double tasks = 0;

	(void)state;
	while (choice_add_sketch(&choice, SLOTS, choice.sketches.len % SPACING ? SKETCH_EMPTY : 1))
		continue;
	choice_draw(&choice, SLOTS, 16, &chosen);
	VEC_EACH(one, &chosen)
		tasks += one->slot % SPACING ? 0 : one->stands_for;
	assert_int_equal(tasks, SLOTS / SPACING);
	VEC_FREE(&chosen);
	choice_free(&choice);
}

/* One slot in 500 has a rare sketch. The weights are summed for each slot over many rounds. */
static void every_slot_has_the_same_expected_weight(void **state)
{
	enum {
		SLOTS = 5003,
		READS = 16,
		ROUNDS = 100000,
	};
	struct choice choice = { .seed = 1 };
	chosen_slots chosen = { 0 };
	AUTO_FREE double *sums = xcalloc(SLOTS, sizeof(*sums));
	size_t rare_reads = 0;

	(void)state;
	while (choice_add_sketch(&choice, SLOTS, choice.sketches.len % 500 == 7))
		continue;
	for (int round = 0; round < ROUNDS; round++) {
		choice_draw(&choice, SLOTS, READS, &chosen);
		assert_int_equal(chosen.len, READS);
		VEC_EACH(one, &chosen) {
			sums[one->slot] += one->stands_for;
			rare_reads += one->slot % 500 == 7;
		}
	}
	assert_int_equal(rare_reads, ROUNDS * READS / 2);
	for (size_t slot = 0; slot < SLOTS; slot++)
		assert_in_range(sums[slot], ROUNDS * 0.95, ROUNDS * 1.05);

	/* The list has shrunk since the survey. */
	choice_draw(&choice, 10, READS, &chosen);
	assert_int_equal(chosen.len, 10);
	VEC_EACH(one, &chosen)
		assert_true(one->stands_for == 1 && one->slot == (size_t)(one - chosen.items));
	VEC_FREE(&chosen);
	choice_free(&choice);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_stack_that_changes_is_not_shown, attach, detach),
		cmocka_unit_test_setup_teardown(a_stack_that_is_half_moved_is_not_shown, attach, detach),
		cmocka_unit_test_prestate_setup_teardown(labels_are_read_and_bounded, attach, detach,
							 "go1.23"),
		cmocka_unit_test_prestate_setup_teardown(labels_are_read_and_bounded, attach, detach,
							 "go1.24"),
		cmocka_unit_test_setup_teardown(labels_do_not_come_from_earlier_in_the_round, attach, detach),
		cmocka_unit_test(a_sparse_table_is_read_where_it_is_occupied),
		cmocka_unit_test(every_slot_has_the_same_expected_weight),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
