/* Patterns mean what they mean to the C library, and have a bounded cost. */
#include "regex/regex.h"
#include "tests/unit/sketch.h"

static enum regex_result search(const char *pattern, const char *text)
{
	struct regex *regex = NULL;

	assert_null(regex_compile(pattern, &regex));

	enum regex_result result = regex_search(regex, text);

	regex_free(regex);
	return result;
}

static char *random_text(uint64_t *seed, const char *const *pieces, size_t piece_count, size_t len)
{
	struct buffer text = { 0 };

	while (len--)
		buffer_puts(&text, pieces[sketch_random(seed, piece_count)]);
	return buffer_take(&text);
}

static void compare_with_libc(const char *pattern, uint64_t *seed)
{
	static const char *const letters[] = {
		"a", "a", "b", "b", " ", "_", ")", "]", "d", "\\", "1", "\xc3"
	};
	struct regex *ours = NULL;
	regex_t theirs;
	struct error *error = regex_compile(pattern, &ours);
	bool is_valid = !error;

	error_free(error);
	if (is_valid != !regcomp(&theirs, pattern, REG_EXTENDED | REG_NOSUB))
		fail_msg("/%s/ is wrongly %s", pattern, is_valid ? "accepted" : "refused");
	if (!is_valid)
		return;
	for (int i = 0; i < 20; i++) {
		AUTO_FREE char *text = random_text(seed, letters, ARRAY_LEN(letters), i % 7);

		if (regex_search(ours, text) !=
		    (regexec(&theirs, text, 0, NULL, 0) ? REGEX_NO_MATCH : REGEX_MATCH))
			fail_msg("/%s/ differs on '%s'", pattern, text);
	}
	regfree(&theirs);
	regex_free(ours);
}

/* The C library gets anchors wrong in a repeated group, and can crash on back-references. */
static void random_patterns_agree_with_libc(void **state)
{
	static const char *const repeated[] = { "a",           "b",     "ab",    ".",    "(",    ")",
						"(a|b)",       "(|a)",  "|",     "*",    "+",    "?",
						"{2}",         "{0}",   "{1,2}", "{,2}", "{2,}", "{",
						"}",           "[ab]",  "[^a]",  "[]a]", "[",    "]",
						"[[:digit:]]", "[\\d]", "\\w",   "\\S",  "\\d",  "\\)" };
	static const char *const anchored[] = { "a", "b*",  " ",   ".",   "|",   "(",   ")",   "^",
						"$", "\\b", "\\<", "\\>", "\\`", "\\'", "a\\B" };
	uint64_t seed = 0;

	(void)state;
	for (int round = 0; round < 3000; round++) {
		AUTO_FREE char *first = random_text(&seed, repeated, ARRAY_LEN(repeated), 1 + round % 6);
		AUTO_FREE char *second = random_text(&seed, anchored, ARRAY_LEN(anchored), 1 + round % 5);

		compare_with_libc(first, &seed);
		compare_with_libc(second, &seed);
	}
}

static void back_references_repeat_their_groups(void **state)
{
	(void)state;
	assert_int_equal(search("(\\w+)::~?\\1\\(", "ns::Lexer::~Lexer()"), REGEX_MATCH);
	assert_int_equal(search("(\\w+)::~?\\1\\(", "ns::Lexer::next()"), REGEX_NO_MATCH);
	assert_int_equal(search("^(a|b)(c|d)*\\2\\1$", "acdda"), REGEX_MATCH);
	assert_int_equal(search("^(a|b)(c|d)*\\2\\1$", "acdca"), REGEX_NO_MATCH);
	assert_int_equal(search("^(a)?\\1b", "b"), REGEX_NO_MATCH);
	assert_int_equal(search("(|x)(\\1\\1)+y", "y"), REGEX_MATCH);
}

static void huge_patterns_are_refused(void **state)
{
	char nested[5000] = { 0 };
	const char *patterns[] = { "x{32767}{32767}", "x{99}{99}{99}{99}", "x{70000}",
				   memset(nested, '(', 4999) };

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(patterns); i++) {
		struct regex *regex;
		struct error *error = regex_compile(patterns[i], &regex);

		assert_true(error && error->is_usage);
		error_free(error);
	}
}

static void long_names_take_bounded_steps_and_memory(void **state)
{
	static const char *const letters[] = { "x", "y" };
	static const struct {
		const char *pattern;
		enum regex_result result;
	} cases[] = {
		{ "x.*z", REGEX_NO_MATCH },
		{ "((x|y|xy)*)*z", REGEX_NO_MATCH },
		{ "[xy]*x[xy]{24}z", REGEX_NO_MATCH },
		{ "x.{9000}[xy]$", REGEX_TOO_SLOW },
		{ "^(.*)(.*)(.*)\\3\\2\\1$", REGEX_TOO_SLOW },
	};
	uint64_t seed = 0;
	AUTO_FREE char *name = random_text(&seed, letters, ARRAY_LEN(letters), 20000);

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct regex *regex = NULL;

		assert_null(regex_compile(cases[i].pattern, &regex));
		assert_int_equal(regex_search(regex, name), cases[i].result);
		regex_free(regex);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_patterns_agree_with_libc),
		cmocka_unit_test(back_references_repeat_their_groups),
		cmocka_unit_test(huge_patterns_are_refused),
		cmocka_unit_test(long_names_take_bounded_steps_and_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
