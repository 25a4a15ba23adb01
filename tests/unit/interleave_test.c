/* Where a runtime's heap frames go in a native stack. */
#include "runtimes/interleave.h"
#include "tests/unit/seeded.h"

#include "base/buffer.h"

#define FRAME_BYTES 0x100
#define STACK 0x7ffd00000000ULL
#define MAX_LENGTH 64

static bool runs(const void *native, size_t index, uint64_t runtime_addr)
{
	return ((const char *)native)[index] == (char)runtime_addr;
}

/*
 * Both stacks are written leaf first. In `native`, L is a call of the loop, n any other frame, and a final .
 * the root. In `heap`, a letter is a frame, a digit an anchor in that native frame, | the end of a loop call
 * and . the end. ! is a | whose call may be lacking, and ^ ends what was called by an N in `native`. * ends a
 * native method whose function is an N. A + is a | of a stack at another address. = is a | that has the
 * innermost call, : one that may have two calls, and # both. ~ is a retraction. The result has the heap
 * frames before their native frame, with ? where some are missing.
 */
static char *merged(const char *native, const char *heap)
{
	struct native_frame frames[MAX_LENGTH];
	struct runtime_entry entries[MAX_LENGTH];
	struct native_stack stack = { frames, strcspn(native, "."), strchr(native, '.'), runs, native };
	struct buffer text = { 0 };
	group_list groups = { 0 };

	for (size_t i = 0; i < stack.count; i++)
		frames[i] = (struct native_frame){ i * FRAME_BYTES, native[i] == 'L', native[i] };
	for (size_t i = 0; heap[i]; i++) {
		entries[i] = (struct runtime_entry){ .type = heap[i] == '|'   ? ENTRY_LOOP_CALL
							     : heap[i] == '.' ? ENTRY_END
									      : ENTRY_HEAP };
		if (heap[i] == '!')
			entries[i] =
				(struct runtime_entry){ .type = ENTRY_LOOP_CALL, .id = GROUP_MAY_LACK_CALL };
		if (strchr("=:#", heap[i]))
			entries[i] = (struct runtime_entry){
				.type = ENTRY_LOOP_CALL,
				.id = (heap[i] != ':' ? GROUP_HAS_INNERMOST_CALL : 0) |
				      (heap[i] != '=' ? GROUP_MAY_HAVE_TWO_CALLS : 0),
			};
		if (heap[i] == '~')
			entries[i] = (struct runtime_entry){ .type = ENTRY_RETRACTION };
		if (heap[i] == '*')
			entries[i] = (struct runtime_entry){ .type = ENTRY_NATIVE_METHOD, .id = 'N' };
		if (heap[i] == '+')
			entries[i] = (struct runtime_entry){ .type = ENTRY_LOOP_CALL,
							     .position = MAX_LENGTH * FRAME_BYTES };
		if (heap[i] == '^')
			entries[i] =
				(struct runtime_entry){ .type = ENTRY_NATIVE_CALL, .id = 'N', .check = 1 };
		if (heap[i] >= '0' && heap[i] <= '9')
			entries[i] =
				(struct runtime_entry){ .type = ENTRY_ANCHOR,
							.id = STACK + (heap[i] - '0') * FRAME_BYTES + 8 };
	}
	interleave(entries, strlen(heap), stack, &groups);
	for (size_t i = 0, next = 0; i <= stack.count; i++) {
		for (; next < groups.len && groups.items[next].native_frame == i; next++) {
			const struct frame_group *group = &groups.items[next];

			for (size_t entry = group->first; entry < group->end; entry++)
				buffer_append(&text, heap + entry, entries[entry].type == ENTRY_HEAP);
			buffer_append(&text, "?", group->is_cut);
		}
		buffer_append(&text, native + i, i < stack.count);
	}
	VEC_FREE(&groups);
	return buffer_take(&text);
}

static void assert_merged(const char *native, const char *heap, const char *expected)
{
	AUTO_FREE char *found = merged(native, heap);

	assert_string_equal(found, expected);
}

static void anchors_place_groups_by_stack_address(void **state)
{
	(void)state;
	assert_merged("nLnLn.", "ab1c3.", "nabLncLn");
	/* The innermost call has no frame yet, and the anchor is in a part of the loop that has no symbol. */
	assert_merged("LnnLn.", "a2b3.", "LnanbLn");
}

static void loop_calls_are_paired_by_count(void **state)
{
	(void)state;
	assert_merged("nLnLn.", "ab|c|.", "nabLncLn");
	assert_merged("LnLnLn.", "ab|c|.", "LnabLncLn");
}

static void counts_that_disagree_place_nothing(void **state)
{
	(void)state;
	assert_merged("nLn.", "a|b|.", "n?Ln");
	assert_merged("LLLn.", "a|.", "?L?L?Ln");
}

static void a_retracted_list_places_nothing(void **state)
{
	(void)state;
	assert_merged("nLnLn.", "a|b|~", "n?Ln?Ln");
	assert_merged("nLn", "a1b|~", "n?Ln");
}

static void a_group_whose_call_has_not_begun_is_left_out(void **state)
{
	(void)state;
	assert_merged("nLn.", "a!b|.", "nbLn");
	assert_merged("LnLn.", "a!b|.", "aLnbLn");
	assert_merged("nLn.", "a!b!c|.", "n?Ln");
}

static void a_call_without_frames_is_skipped_only_where_it_is_known_to_be(void **state)
{
	(void)state;
	assert_merged("LnLnLn.", "a#b|.", "aLnLnbLn");
	assert_merged("LLLLLLn.", "a=b:c:d|.", "aLbLLcLLdLn");
	assert_merged("LnLn.", "a#b|.", "aLnbLn");
	assert_merged("LLLn.", "a=b|.", "?L?L?Ln");
	assert_merged("LLLn.", "a:b|.", "?L?L?Ln");
	assert_merged("LLLLn.", "a#b:c|.", "?L?L?L?Ln");
}

static void a_built_in_callback_follows_its_native_caller(void **state)
{
	(void)state;
	assert_merged("nNnLn.", "a^bc|.", "naNnbcLn");
	assert_merged("LNnNnLn.", "a|b^cd|.", "aLNnbNncdLn");
	assert_merged("nnLn.", "a^bc|.", "nnabcLn");
}

static void a_native_method_comes_just_before_its_function(void **state)
{
	(void)state;
	assert_merged("nNnLn.", "a*bc|.", "nNanbcLn");
	assert_merged("LNnNnLn.", "a|b*c*d|.", "aLNbnNcndLn");
	/* Its function has jumped to another, and the one beyond the loop is not its own. */
	assert_merged("nLNLn.", "a*b|c|.", "nabLNcLn");
	/* A fiber begins with it. */
	assert_merged("LNn.", "a|b*.", "aLNbn");
	assert_merged("Lnn.", "a|b*.", "aLbnn");
}

static void the_frames_of_another_fiber_are_not_placed(void **state)
{
	(void)state;
	assert_merged("nLn.", "a+.", "n?Ln");
}

static void missing_frames_are_marked(void **state)
{
	(void)state;
	assert_merged("nLnLn.", "", "n?Ln?Ln");
	assert_merged("nLnLn.", "a1b", "naLnb?Ln");
	assert_merged("nLnLn.", "a|b", "naLnb?Ln");
}

static void callers_beyond_a_cut_native_stack_are_kept(void **state)
{
	(void)state;
	assert_merged("nLn", "a1b7c9.", "naLnbc");
	assert_merged("nLn", "a|b|c|.", "naLnbc");
	assert_merged("nLn.", "a1b7.", "naLn");
	assert_merged("nLnLn.", "a1b7c3.", "naLn?Ln");
	assert_merged("nLnLn.", "a1b1c3.", "naLn?Ln");
	assert_merged("nLnLn.", "a9", "n?Ln?Ln");
}

static void any_entries_keep_their_order_and_appear_at_most_once(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 200000;) {
		char native[12] = { 0 }, heap[12] = { 0 };
		char letter = 'a';

		for (size_t i = seeded_below(&seed, sizeof(native)); i-- > 0;)
			native[i] = "LLnnN."[seeded_below(&seed, native[i + 1] ? 5 : 6)];
		for (size_t i = 0, length = seeded_below(&seed, sizeof(heap)); i < length; i++)
			heap[i] =
				seeded_below(&seed, 2) ? letter++ : "0123||!^*+=:#."[seeded_below(&seed, 14)];

		AUTO_FREE char *found = merged(native, heap);
		size_t natives = 0;

		letter = 'a';
		for (const char *at = found; *at; at++) {
			if (*at == 'L' || *at == 'n' || *at == 'N')
				assert_int_equal(*at, native[natives++]);
			else if (*at != '?')
				assert_int_equal(*at, letter++);
		}
		assert_int_equal(natives, strcspn(native, "."));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(anchors_place_groups_by_stack_address),
		cmocka_unit_test(loop_calls_are_paired_by_count),
		cmocka_unit_test(counts_that_disagree_place_nothing),
		cmocka_unit_test(a_retracted_list_places_nothing),
		cmocka_unit_test(a_group_whose_call_has_not_begun_is_left_out),
		cmocka_unit_test(a_call_without_frames_is_skipped_only_where_it_is_known_to_be),
		cmocka_unit_test(a_built_in_callback_follows_its_native_caller),
		cmocka_unit_test(a_native_method_comes_just_before_its_function),
		cmocka_unit_test(the_frames_of_another_fiber_are_not_placed),
		cmocka_unit_test(missing_frames_are_marked),
		cmocka_unit_test(callers_beyond_a_cut_native_stack_are_kept),
		cmocka_unit_test(any_entries_keep_their_order_and_appear_at_most_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
