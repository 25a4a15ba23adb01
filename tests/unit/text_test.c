/* Cleaning names, parsing what people type, and printing numbers. */
#include "base/text.h"

#include "sketch.h"

static bool fails(struct error *error)
{
	bool is_usage = error && error->is_usage;

	error_free(error);
	return is_usage;
}

static void harmful_bytes_are_spelled_out(void **state)
{
	static const char *const cases[][2] = {
		{ "naïve 😀 <a>\\", "naïve 😀 <a>\\" },
		{ "a\033[2J\n\x7f", "a\\x1b[2J\\x0a\\x7f" },
		{ "\xc2\x9b", "\\xc2\\x9b" },
		{ "\xc0\xaf \xed\xa0\x80 \xe2\x82", "\\xc0\\xaf \\xed\\xa0\\x80 \\xe2\\x82" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_FREE char *clean = text_clean(cases[i][0]);
		AUTO_FREE char *again = text_clean(clean);

		assert_string_equal(clean, cases[i][1]);
		assert_string_equal(again, clean);
	}
}

static void times_and_sizes_take_units(void **state)
{
	static const struct {
		const char *text;
		uint64_t ms;
	} times[] = { { "30", 30000 },  { "1.5", 1500 },  { ".5s", 500 },
		      { "500ms", 500 }, { "2m", 120000 }, { "1h30m", 5400000 } };
	static const char *const wrong[] = { "",   "-1",    "1e3", "nan",         "0x10",
					     "5x", "1.2.3", "1 2", "99999999999d" };
	uint64_t value = 0;

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(times); i++) {
		assert_null(text_parse_time(times[i].text, &value));
		assert_int_equal(value, times[i].ms * NS_PER_MS);
	}
	assert_null(text_parse_size("1.5M", &value));
	assert_int_equal(value, 1536 * 1024);
	for (size_t i = 0; i < ARRAY_LEN(wrong); i++) {
		assert_true(fails(text_parse_time(wrong[i], &value)));
		assert_true(fails(text_parse_size(wrong[i], &value)));
	}
}

static void lists_take_ranges_and_drop_repeats(void **state)
{
	static const uint32_t expected[] = { 7, 1, 2, 3, 9 };
	static const char *const wrong[] = { "", ",", "a", "3-1", "1-", "-1", "4294967297", "0-2000000000" };
	number_list list = { 0 };

	(void)state;
	assert_null(text_parse_numbers("7,1-3", &list));
	assert_null(text_parse_numbers("2\n9 7\n", &list));
	assert_int_equal(list.len, ARRAY_LEN(expected));
	assert_memory_equal(list.items, expected, sizeof(expected));
	for (size_t i = 0; i < ARRAY_LEN(wrong); i++)
		assert_true(fails(text_parse_numbers(wrong[i], &list)));
	VEC_FREE(&list);
}

static void real_numbers_read_back_the_same(void **state)
{
	uint64_t seed = 0;

	(void)state;
	for (int i = 0; i < 5000; i++) {
		CLEANUP(buffer_free) struct buffer text = { 0 };
		double number = (double)sketch_random(&seed, 1ULL << (i % 63 + 1)) /
				(double)(1 + sketch_random(&seed, 1ULL << i % 41));
		struct output out;

		output_open_memory(&out, &text, false);
		output_real(&out, i % 2 ? number : -number);
		assert_null(output_commit(&out));
		assert_null(strchr(text.data, 'e'));
		assert_true(strtod(text.data, NULL) == (i % 2 ? number : -number));
	}
}

static void half_a_surrogate_pair_spoils_no_other_character(void **state)
{
	static const uint16_t units[] = { 0xd83d, 0xde00, 0xd83d, 'a', 0xde00, 0xe9, 0xd83d, 0xde00 };
	CLEANUP(buffer_free) struct buffer text = { 0 };

	(void)state;
	text_append_utf16(&text, units, ARRAY_LEN(units) - 1);
	assert_string_equal(buffer_text(&text), "\U0001f600\ufffda\ufffd\u00e9\ufffd");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(harmful_bytes_are_spelled_out),
		cmocka_unit_test(half_a_surrogate_pair_spoils_no_other_character),
		cmocka_unit_test(times_and_sizes_take_units),
		cmocka_unit_test(lists_take_ranges_and_drop_repeats),
		cmocka_unit_test(real_numbers_read_back_the_same),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
