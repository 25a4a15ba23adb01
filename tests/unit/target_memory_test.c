/* Reading a target's memory: what is kept, for how long, and a target whose pages do not come. */
#include <semaphore.h>

#include "base/deadline.h"
#include "host/target_memory.h"
#include "tests/unit/seeded.h"

enum {
	PAGE = 4096,
	END = 100 * PAGE,
	SLOW_PID = 66,
	STUCK_PID = 67
};

/* Each byte below END is its address plus `version`. */
struct fake {
	struct host host;
	uint64_t now_ns;
	unsigned int reads;
	uint8_t version;
	sem_t may_return, has_returned; /* of the stuck read */
	struct target_memory memory;
};

static uint64_t read_clock(const struct host *host, clockid_t clock)
{
	(void)clock;
	return ((const struct fake *)host)->now_ns;
}

static void stick(void *fake)
{
	sem_wait(&((struct fake *)fake)->may_return);
}

static void note_return(void *fake)
{
	sem_post(&((struct fake *)fake)->has_returned);
}

static size_t read_memory(const struct host *host, uint32_t tid, uint64_t runtime_addr, void *bytes,
			  size_t size)
{
	struct fake *fake = (struct fake *)host;

	fake->reads++;
	fake->now_ns += tid == SLOW_PID ? 300 * NS_PER_MS : 1;
	if (runtime_addr >= END || (tid == STUCK_PID && !deadline_run(stick, note_return, fake, NS_PER_MS)))
		return 0;
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = runtime_addr + i + fake->version;
	return size;
}

static int set_up(void **state)
{
	struct fake *fake = *state = NEW(struct fake);

	*fake = (struct fake){ { .clock_ns = read_clock, .read_memory = read_memory },
			       .now_ns = 100,
			       .memory.host = &fake->host };
	target_memory_select(&fake->memory, 1, 1, 50);
	return 0;
}

static int tear_down(void **state)
{
	target_memory_free(&((struct fake *)*state)->memory);
	free(*state);
	return 0;
}

static void a_read_is_whole_or_all_zeros(void **state)
{
	struct fake *fake = *state;
	uint8_t bytes[3 * PAGE];

	for (uint64_t seed = 0; seed < 2000;) {
		uint64_t addr = seeded_below(&seed, END + PAGE);
		size_t size = 1 + seeded_below(&seed, sizeof(bytes));
		bool fits = addr + size <= END;

		assert_int_equal(target_memory_read(&fake->memory, addr, bytes, size), fits);
		assert_int_equal(bytes[0], fits ? (uint8_t)addr : 0);
		assert_int_equal(bytes[size - 1], fits ? (uint8_t)(addr + size - 1) : 0);
	}
}

static void a_page_serves_only_samples_from_before_it_was_read(void **state)
{
	struct fake *fake = *state;

	assert_int_equal(target_memory_number(&fake->memory, 0, 1), 0);
	fake->version = 1;
	target_memory_select(&fake->memory, 1, 2, 60);
	assert_int_equal(target_memory_number(&fake->memory, 0, 1), 0);
	target_memory_select(&fake->memory, 1, 1, fake->now_ns);
	assert_int_equal(target_memory_number(&fake->memory, 0, 1), 1);
	fake->version = 2;
	target_memory_select(&fake->memory, 7, 7, 60);
	assert_int_equal(target_memory_number(&fake->memory, 0, 1), 2);
}

static void a_slow_process_is_left_alone_for_a_while(void **state)
{
	struct fake *fake = *state;

	target_memory_select(&fake->memory, SLOW_PID, SLOW_PID, 50);
	for (uint64_t addr = 0; addr < END; addr += PAGE)
		target_memory_word(&fake->memory, addr);
	assert_int_equal(fake->reads, 4);
	target_memory_select(&fake->memory, 1, 1, 50);
	assert_int_equal(target_memory_number(&fake->memory, 9, 1), 9);
	target_memory_select(&fake->memory, SLOW_PID, SLOW_PID, 50);
	assert_true(target_memory_has_stalled(&fake->memory));
	fake->now_ns += 10 * NS_PER_SECOND;
	assert_int_equal(target_memory_number(&fake->memory, 9, 1), 9);
}

static void read_first_page(void *memory)
{
	target_memory_word(memory, 9);
}

static void a_stuck_read_ends_its_batch_and_leaves_no_old_page(void **state)
{
	struct fake *fake = *state;

	sem_init(&fake->may_return, 0, 0);
	sem_init(&fake->has_returned, 0, 0);
	assert_true(target_memory_batch(&fake->memory, read_first_page, &fake->memory));
	assert_int_equal(fake->reads, 1);
	target_memory_select(&fake->memory, STUCK_PID, STUCK_PID, 50);
	assert_false(target_memory_batch(&fake->memory, read_first_page, &fake->memory));
	assert_true(target_memory_has_stalled(&fake->memory));
	assert_int_equal(target_memory_number(&fake->memory, 9, 1), 0);
	target_memory_select(&fake->memory, 1, 1, 50);
	assert_int_equal(target_memory_number(&fake->memory, 9, 1), 9);
	sem_post(&fake->may_return);
	sem_wait(&fake->has_returned);
}

static void a_range_of_any_size_can_expire(void **state)
{
	static const size_t sizes[] = { 2, PAGE, SIZE_MAX / 2, SIZE_MAX };
	struct fake *fake = *state;

	assert_int_equal(target_memory_number(&fake->memory, PAGE, 1), 0);
	fake->version = 1;
	target_memory_expire(&fake->memory, 0, 0);
	assert_int_equal(target_memory_number(&fake->memory, PAGE, 1), 0);
	for (size_t i = 0; i < ARRAY_LEN(sizes); i++, fake->version++) {
		target_memory_expire(&fake->memory, PAGE - 1, sizes[i]);
		assert_int_equal(target_memory_number(&fake->memory, PAGE, 1), fake->version);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_read_is_whole_or_all_zeros, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_page_serves_only_samples_from_before_it_was_read, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_range_of_any_size_can_expire, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_slow_process_is_left_alone_for_a_while, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_stuck_read_ends_its_batch_and_leaves_no_old_page, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
