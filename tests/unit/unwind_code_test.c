/* Hides the call-frame information of real libraries, and holds what their code alone gives against it. */
#include "unwind_fixtures.h"

#include "unwind/infer/instruction.h"
#include "unwind/rows.h"

enum verdict {
	NOT_COMPARED,
	MISSING,
	RIGHT,
	WRONG,
	VERDICTS
};

struct comparison {
	const struct machine *machine;
	struct buffer truth;
	struct buffer guess;
	uint64_t counts[VERDICTS];
	uint64_t undecoded_functions;
};

/* A register is saved a little before the compiler says so, and its slot outlives its restoring. */
static bool places_conflict(uint8_t place, int32_t offset, uint8_t other_place, int32_t other_offset)
{
	return place == PLACE_AT_CFA && other_place == PLACE_AT_CFA && offset != other_offset;
}

static enum verdict judge(const struct unwind_rule *truth, const struct unwind_rule *guess)
{
	if (truth->kind != UNWIND_CFA || truth->flags)
		return NOT_COMPARED;
	if (guess->kind == UNWIND_NONE)
		return MISSING;
	if (guess->kind != UNWIND_CFA)
		return WRONG;
	if (places_conflict(truth->fp_place, truth->fp_offset, guess->fp_place, guess->fp_offset) ||
	    places_conflict(truth->return_place, truth->return_offset, guess->return_place,
			    guess->return_offset))
		return WRONG;
	if (truth->cfa_register == guess->cfa_register)
		return truth->cfa_offset == guess->cfa_offset ? RIGHT : WRONG;
	/* Ours goes by the frame pointer once that points at the saved one. */
	return truth->fp_place == PLACE_AT_CFA && guess->cfa_offset == -truth->fp_offset ? RIGHT
											 : NOT_COMPARED;
}

static void compare_function(struct comparison *comparison, struct object *object, const struct fde *fde)
{
	AUTO_FREE uint8_t *bytes = xmalloc(fde->size);
	size_t size = object_read(object, fde->start, bytes, fde->size);
	struct instruction instruction;

	for (size_t at = 0; at < size; at += instruction.size) {
		if (!instruction_decode(comparison->machine, bytes + at, size - at, &instruction)) {
			comparison->undecoded_functions++;
			return;
		}
		if (instruction.flow == FLOW_PADDING || instruction.flow == FLOW_TRAP)
			continue;
		enum verdict verdict = judge(table_find(&comparison->truth, fde->start + at),
					     table_find(&comparison->guess, fde->start + at));

		comparison->counts[verdict]++;
	}
}

static void check_library(const char *pattern, double least_right_percent, double most_wrong_percent)
{
	CLEANUP(buffer_free) struct buffer image = read_fixture(pattern);
	struct object *described = open_fixture(&image);
	struct comparison comparison = { .machine = machine_find(object_facts(described)->machine) };
	struct cfi_section section = { 0 };
	struct cie cie = { 0 };
	struct fde fde;

	hide_section(&image, ".eh_frame");
	struct object *bare = open_fixture(&image);

	assert_null(object_section_header(bare, ".eh_frame"));
	comparison.truth = build_table_of(described);
	comparison.guess = build_table_of(bare);
	assert_true(object_section(described, ".eh_frame", &section.data));
	for (uint64_t offset = 0, next; offset < section.data.size; offset = next)
		if (cfi_read_fde(&section, offset, &cie, &fde, &next))
			compare_function(&comparison, described, &fde);

	const uint64_t *counts = comparison.counts;
	double percent = 100.0 / (double)(counts[RIGHT] + counts[WRONG] + counts[MISSING]);

	print_message("%s: %.2f%% of instructions agree, %.2f%% have no rule, %.4f%% differ\n", pattern,
		      (double)counts[RIGHT] * percent, (double)counts[MISSING] * percent,
		      (double)counts[WRONG] * percent);
	buffer_free(&comparison.truth);
	buffer_free(&comparison.guess);
	object_free(bare);
	object_free(described);
	assert_true((double)counts[RIGHT] * percent >= least_right_percent);
	assert_true((double)counts[WRONG] * percent <= most_wrong_percent);
	assert_in_range(comparison.undecoded_functions, 0, 10);
}

static void agrees_on_libc(void **state)
{
	(void)state;

	/* Nearly all the differences are in cleanups for exceptions, which lie after calls of abort. */
	check_library(HOST_LIBC, 90, 0.3);
}

static void agrees_on_cxx(void **state)
{
	(void)state;
	check_library(HOST_LIBSTDCXX, 80,
		      0.02); /* much of the rest is landing pads, which only run on a throw */
}

static void agrees_on_arm64(void **state)
{
	(void)state;
	check_library(ARM64_LIBC, 90, 0.02);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_on_libc),
		cmocka_unit_test(agrees_on_cxx),
		cmocka_unit_test(agrees_on_arm64),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
