/* The containers, each against a plain array that does the same job. */
#include <inttypes.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/hashmap.h"
#include "base/interner.h"
#include "base/queue.h"
#include "base/search.h"
#include "base/worker.h"
#include "seeded.h"
#include "tables/extents.h"

static void hashmap_agrees_with_an_array(void **state __attribute__((unused)))
{
	enum {
		KEYS = 300
	};
	CLEANUP(hashmap_free) struct hashmap map = { 0 };
	uint64_t values[KEYS] = { 0 };
	uint64_t seed = 1;

	for (int step = 0; step < 20000; step++) {
		uint64_t key = seeded_below(&seed, KEYS);
		size_t len = 0;

		values[key] = seeded_below(&seed, 3) ? step + 1 : 0;
		hashmap_put(&map, key, values[key]);
		for (key = 0; step % 16 == 0 && key < KEYS; key++) {
			assert_int_equal(hashmap_get(&map, key), values[key]);
			len += values[key] != 0;
		}
		if (step % 16 == 0)
			assert_int_equal(map.len, len);
	}
}

static void interned_values_keep_their_ids(void **state __attribute__((unused)))
{
	CLEANUP(interner_free) struct interner strings = { 0 };
	INTERNED(uint64_t) numbers = { 0 };

	for (int pass = 0; pass < 2; pass++) {
		for (uint64_t i = 0; i < 5000; i++) {
			AUTO_FREE char *text = xasprintf("%*" PRIu64, (int)(i % 700), i);
			uint64_t number = i << 32;

			assert_int_equal(interner_add(&strings, text), i);
			assert_string_equal(interner_text(&strings, i), text);
			assert_int_equal(INTERN(&numbers, &number), i);
		}
	}
	INTERNED_FREE(&numbers);
}

static void a_cursor_never_reads_past_its_end(void **state __attribute__((unused)))
{
	uint8_t bytes[] = { 0xe5, 0x8e, 0x26, 0x7f, 'a', 0, 0x80 };
	struct cursor cursor = cursor_over(bytes, sizeof(bytes));

	assert_int_equal(cursor_uleb(&cursor), 624485);
	assert_int_equal(cursor_sleb(&cursor), -1);
	assert_string_equal(cursor_string(&cursor), "a");
	assert_false(cursor.failed);
	assert_int_equal(cursor_u16(&cursor), 0);
	assert_true(cursor.failed);
	assert_int_equal(cursor_left(&cursor), 0);
}

enum {
	QUEUED = 10000
};

static void *push_all(void *queue)
{
	for (size_t i = 0; i < QUEUED; i++)
		queue_push(queue, xmemdup(&i, sizeof(i)));
	queue_close(queue);
	return NULL;
}

static void a_queue_keeps_its_order_between_threads(void **state __attribute__((unused)))
{
	struct queue queue;
	struct worker worker = { 0 };
	size_t expected = 0;

	queue_init(&queue);
	assert_null(worker_start(&worker, "pusher", push_all, &queue));
	for (size_t *item; (item = queue_pop(&queue)); free(item))
		assert_int_equal(*item, expected++);
	assert_int_equal(expected, QUEUED);
	worker_join(&worker);
	queue_destroy(&queue);
}

static void extents_never_overlap_and_all_come_back(void **state __attribute__((unused)))
{
	enum {
		SIZE = 2000,
		HOLDERS = 40
	};
	struct extents extents = { 0 };
	struct extent held[HOLDERS] = { 0 };
	bool is_taken[SIZE] = { 0 };
	uint64_t seed = 2;

	extents_give(&extents, (struct extent){ 0, SIZE });
	for (int step = 0; step < 5000 + HOLDERS; step++) {
		struct extent *extent = &held[step < 5000 ? seeded_below(&seed, HOLDERS) : step - 5000U];
		bool gives = extent->size;

		if (gives)
			extents_give(&extents, *extent);
		else if (step >= 5000 ||
			 !extents_take(&extents, 1 + seeded_below(&seed, 150), SIZE - 100, extent))
			continue;
		assert_in_range(extent->offset + extent->size, 1, SIZE - 100);
		for (uint32_t at = extent->offset; at < extent->offset + extent->size; at++) {
			assert_int_equal(is_taken[at], gives);
			is_taken[at] = !gives;
		}
		extent->size = gives ? 0 : extent->size;
	}
	assert_int_equal(extents.free.len, 1);
	assert_int_equal(extents.free.items[0].size, SIZE);
	VEC_FREE(&extents.free);
}

static void binary_search_agrees_with_a_scan(void **state __attribute__((unused)))
{
	static const int sorted[] = { 1, 3, 3, 3, 4, 8, 8, 9 };

	for (size_t from = 0; from <= ARRAY_LEN(sorted); from++) {
		for (size_t to = from; to <= ARRAY_LEN(sorted); to++) {
			for (int wanted = 0; wanted <= 10; wanted++) {
				size_t expected = from;

				while (expected < to && sorted[expected] < wanted)
					expected++;
				assert_int_equal(BINARY_SEARCH(i, from, to, sorted[i] < wanted), expected);
			}
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hashmap_agrees_with_an_array),
		cmocka_unit_test(interned_values_keep_their_ids),
		cmocka_unit_test(binary_search_agrees_with_a_scan),
		cmocka_unit_test(a_cursor_never_reads_past_its_end),
		cmocka_unit_test(a_queue_keeps_its_order_between_threads),
		cmocka_unit_test(extents_never_overlap_and_all_come_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
