/* The rules and names of .NET's frames, at instructions and in states that samples seldom hit. */
#include <stdio.h>

#include "runtimes/dotnet/walk.h"
#include "tests/unit/dotnet_process.h"
#include "tests/unit/seeded.h"

#if DOTNET_IS_READABLE

#define TARGET CLEANUP(dotnet_target_free) struct dotnet_target *target = new_target()
#define SET(place, literal) memcpy(place, literal, sizeof(literal) - 1)
#define TOTAL DOTNET_ADDR(code[TOTAL_AT])
#define RETURN_ADDR (TOTAL + 8005)
#define NO_RULE "none"

/* push rbp; push r15; push rbx; sub rsp, 32 */
#define WITHOUT_FP         \
	"\x01\x08\x04\x00" \
	"\x08\x32"         \
	"\x04\x30"         \
	"\x03\xf0"         \
	"\x01\x50"

/* Every word of the stack is a return address, as old frames may leave it. */
static struct dotnet_target *new_target(void)
{
	struct dotnet_target *target = dotnet_target_new();

	target->process.code[RETURN_ADDR - 5 - DOTNET_ADDR(code)] = 0xe8;
	for (size_t i = 0; i < ARRAY_LEN(target->process.stack); i++)
		target->process.stack[i] = RETURN_ADDR;
	return target;
}

/* Such as "sp+16 fp@-16 rbx@-24": the caller's stack pointer, and where its registers are from there. */
static void assert_rule(struct dotnet_target *target, uint64_t pc, bool is_interrupted, const char *expected)
{
	static const char *const names[] = { "rbx", "r12", "r13", "r14", "r15" };
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct runtime_entry entry;
	struct unwind_rule rule;

	dotnet_target_forget(target);
	if (dotnet_target_step(target, pc, is_interrupted, &rule, &entry)) {
		assert_string_equal(NO_RULE, expected);
		return;
	}
	buffer_printf(&text, "%s+%d", rule.cfa_register == REGISTER_FP ? "fp" : "sp", rule.cfa_offset);
	if (rule.fp_place == PLACE_AT_CFA)
		buffer_printf(&text, " fp@%d", rule.fp_offset);
	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (rule.saved[i])
			buffer_printf(&text, " %s@%d", names[i], 8 * rule.saved[i]);
	assert_string_equal(text.data, expected);
}

static struct runtime_entry entry_at(struct dotnet_target *target, uint64_t pc)
{
	struct runtime_entry entry;
	struct unwind_rule rule;

	dotnet_target_forget(target);
	assert_int_equal(dotnet_target_step(target, pc, true, &rule, &entry), STOP_NOT_YET);
	return entry;
}

static void assert_name(struct dotnet_target *target, struct runtime_entry entry, const char *expected)
{
	dotnet_target_forget(target);

	AUTO_FREE char *name = dotnet_target_describe(target, &entry);

	assert_string_equal(name ?: "none", expected);
}

static void a_frame_grows_with_each_instruction_of_the_prologue(void **state)
{
	TARGET;

	(void)state;
	SET(target->process.unwind_data, WITHOUT_FP);
	assert_rule(target, TOTAL, true, "sp+8");
	assert_rule(target, TOTAL + 1, true, "sp+16 fp@-16");
	assert_rule(target, TOTAL + 3, true, "sp+24 fp@-16 r15@-24");
	assert_rule(target, TOTAL + 4, true, "sp+32 fp@-16 rbx@-32 r15@-24");
	assert_rule(target, TOTAL + 8, true, "sp+64 fp@-16 rbx@-32 r15@-24");
	assert_rule(target, TOTAL + TOTAL_SIZE, false, "sp+64 fp@-16 rbx@-32 r15@-24");
}

static void a_frame_may_be_large_or_based_on_rbp(void **state)
{
	TARGET;
	uint8_t *data = target->process.unwind_data;

	(void)state;
	SET(data, "\x01\x07\x02\x00"
		  "\x07\x01\x20\x00");
	assert_rule(target, TOTAL + 50, false, "sp+264");
	SET(data, "\x01\x07\x03\x00"
		  "\x07\x11\x00\x00\x10\x00");
	assert_rule(target, TOTAL + 50, false, "sp+1048584");
	/* push rbp; sub rsp, 48; lea rbp, [rsp + 48] */
	SET(data, "\x01\x0a\x03\x35"
		  "\x0a\x03"
		  "\x05\x52"
		  "\x01\x50");
	assert_rule(target, TOTAL + 5, true, "sp+64 fp@-16");
	assert_rule(target, TOTAL + 50, false, "fp+16 fp@-16");
	/* The same with 512 bytes, which the header has no room for. */
	SET(data, "\x01\x10\x06\xf5"
		  "\x10\x0b\x20\x00\x00\x00"
		  "\x08\x01\x40\x00"
		  "\x01\x50");
	assert_rule(target, TOTAL + 50, false, "fp+16 fp@-16");
	/* sub rsp, 32; mov [rsp + 8], r12 */
	SET(data, "\x01\x09\x03\x00"
		  "\x09\xc4\x01\x00"
		  "\x04\x32");
	assert_rule(target, TOTAL + 50, false, "sp+40 r12@-32");
}

static void unwind_data_that_is_not_understood_gives_no_rule(void **state)
{
	static const char cases[][8] = {
		"\x02\x01\x01\x00\x01\x50", /* another version */
		"\x21\x01\x01\x00\x01\x50", /* chained */
		"\x01\x01\x01\x00\x01\x0a", /* a machine frame */
		"\x01\x01\x01\x03\x01\x03", /* based on rbx */
		"\x01\x01\x01\x00\x01\x01", /* an operand is missing */
		"\x01\x01\xff\x00\x01\x50",
	};
	TARGET;

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		memcpy(target->process.unwind_data, cases[i], sizeof(cases[i]));
		assert_rule(target, TOTAL + 50, false, NO_RULE);
	}
}

static void an_epilogue_is_known_by_its_instructions(void **state)
{
	static const char *const whole = "sp+64 fp@-16 rbx@-32 r15@-24";
	static const struct {
		char code[8];
		const char *rule; /* NULL for the whole frame's */
	} cases[] = {
		{ "\x48\x83\xc4\x20\x5b", NULL },
		{ "\x5b\x41\x5f\x5d\xc3", "sp+32 fp@-16 rbx@-32 r15@-24" },
		{ "\x5d\xc3", "sp+16 fp@-16" },
		{ "\xc3", "sp+8" },
		{ "\x5d\x48\xff\xe0", "sp+16 fp@-16" }, /* tail calls */
		{ "\xff\x25\x10\x10", "sp+8" },
		{ "\xe9\x00\x00\x10\x00", "sp+8" },
		{ "\xe9\x10\x00\x00\x00", NULL }, /* a jump within the method */
		{ "\xff\xe0", NULL },             /* a switch */
		{ "\x41\xff\xe0", NULL },
		{ "\x5b\x90", NO_RULE },
	};
	TARGET;

	(void)state;
	SET(target->process.unwind_data, WITHOUT_FP);
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		memcpy(target->process.code + TOTAL_AT + 100, cases[i].code, sizeof(cases[i].code));
		assert_rule(target, TOTAL + 100, true, cases[i].rule ?: whole);
	}
}

static void a_stub_needs_a_caller_that_has_just_made_a_call(void **state)
{
	TARGET;

	(void)state;
	assert_int_equal(entry_at(target, DOTNET_ADDR(code[STUBS_AT + 4])).code_kind, DOTNET_CALL_STUB);
	assert_int_equal(entry_at(target, DOTNET_ADDR(image[PRECOMPILED_END])).code_kind, DOTNET_CALL_STUB);
	assert_int_equal(entry_at(target, 4096).code_kind, DOTNET_HELPER_STUB);
	assert_rule(target, DOTNET_ADDR(code[STUBS_AT + 4]), true, "sp+8");
	assert_rule(target, DOTNET_ADDR(code[STUBS_AT + 4]), false, NO_RULE);
	target->process.stack[1]++;
	assert_rule(target, DOTNET_ADDR(code[STUBS_AT + 4]), true, "sp+24");
	assert_rule(target, 4096, true, NO_RULE);
}

static void a_return_address_that_the_runtime_has_replaced_is_no_caller(void **state)
{
	TARGET;

	(void)state;
	assert_rule(target, TOTAL + 50, false, "sp+8");
	target->process.stack[1] = DOTNET_ADDR(range_map[0][100]);
	assert_rule(target, TOTAL + 50, false, NO_RULE);
}

static void compiled_and_precompiled_code_have_names_and_lines(void **state)
{
	TARGET;
	uint64_t image = DOTNET_ADDR(image);

	(void)state;
	assert_name(target, entry_at(target, TOTAL + 15), "Shop.Cart.Total /src/Cart.cs:300");
	assert_name(target, entry_at(target, TOTAL + 16), "Shop.Cart.Total /src/Cart.cs:302");
	assert_name(target, entry_at(target, TOTAL + TOTAL_SIZE - 1), "Shop.Cart.Total /src/Cart.cs:301");
	assert_name(target, entry_at(target, image + PRECOMPILED_ADD_AT), "Shop.Cart.Add");
	assert_name(target, entry_at(target, image + PRECOMPILED_TOTAL_AT),
		    "Shop.Cart.Total /src/Cart.cs:300");
	assert_name(target, entry_at(target, image + PRECOMPILED_FUNCLET_AT + 7),
		    "Shop.Cart.Total /src/Cart.cs:302");
	assert_name(target, entry_at(target, image + PRECOMPILED_FUNCLET_AT + 8),
		    "Shop.Cart.Total /src/Cart.cs:301");
}

static void a_unit_of_the_nibble_map_may_point_at_its_method(void **state)
{
	TARGET;

	(void)state;
	target->process.nibble_map[0] = 0;
	target->process.nibble_map[3] = TOTAL_AT / 16 * 16 + 9 + TOTAL_AT % 16 / 4;
	assert_int_equal(entry_at(target, DOTNET_ADDR(code[3 * 256 + 1])).id, TOTAL);
}

static void a_dynamic_method_does_not_get_the_name_of_its_successor(void **state)
{
	TARGET;

	(void)state;
	target->process.sections[1][target->layout.walk.section_flags / 8] |= DOTNET_COLLECTIBLE;
	((uint8_t *)target->process.methods[1])[target->layout.walk.method_flags] = DOTNET_DYNAMIC_METHOD;
	SET(target->process.dynamic_name, "lambda_method1");

	struct runtime_entry entry = entry_at(target, TOTAL);

	SET(target->process.dynamic_name, "lambda_method1\0a neighbour");
	assert_name(target, entry, "lambda_method1");
	SET(target->process.dynamic_name, "lambda_method2");
	assert_name(target, entry, "none");
}

static void a_process_that_ends_while_it_is_read_gives_no_name(void **state)
{
	TARGET;
	struct runtime_entry entry = entry_at(target, DOTNET_ADDR(image[PRECOMPILED_TOTAL_AT]));
	char *name = NULL;

	(void)state;
	for (size_t reads = 0; !name; reads++) {
		assert_in_range(reads, 0, 50);
		dotnet_target_forget(target);
		target->reads_left = reads;
		name = dotnet_target_describe(target, &entry);
	}
	assert_string_equal(name, "Shop.Cart.Total /src/Cart.cs:300");
	free(name);
	assert_null(dotnet_target_describe(target, &entry));
}

static enum dotnet_layout_result read_layout(struct dotnet_target *target, unsigned int version,
					     const char *contract)
{
	snprintf(target->process.contract_text, sizeof(target->process.contract_text), "%s", contract);
	dotnet_target_forget(target);
	return dotnet_layout_read(version,
				  (struct dotnet_exports){ DOTNET_ADDR(dac_table), DOTNET_ADDR(contract) },
				  &target->memory, &target->layout);
}

static void offsets_come_from_the_runtime_and_are_never_guessed(void **state)
{
	TARGET;

	(void)state;
	target->process.dac_table[2] = 4096;
	assert_int_equal(
		read_layout(target, 8,
			    "{\"types\":{\"Module\":{\"PEAssembly\":[64,\"pointer\"]}},"
			    "\"globals\":{\"ExecutionManagerCodeRangeMapAddress\":[[2],\"pointer\"]}}"),
		LAYOUT_FOUND);
	assert_int_equal(target->layout.module_assembly, 64);
	assert_int_equal(target->layout.walk.range_map, 4096);
	assert_int_equal(read_layout(target, 8, "{\"types\":{\"RangeSection\":{\"Flags\":48}}}"),
			 LAYOUT_UNKNOWN);
	assert_rule(target, TOTAL, true, NO_RULE);
	assert_int_equal(read_layout(target, 10, "{}"), LAYOUT_UNKNOWN);
	assert_int_equal(read_layout(target, DOTNET_FIRST_VERSION - 1, ""), LAYOUT_UNKNOWN);
	assert_int_equal(read_layout(target, DOTNET_LAST_VERSION + 1, ""), LAYOUT_UNKNOWN);
	target->process.dac_table[0] = 0;
	assert_int_equal(read_layout(target, 8, ""), LAYOUT_NOT_STARTED);
	target->reads_left = 0;
	assert_int_equal(read_layout(target, 8, ""), LAYOUT_UNREADABLE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_frame_grows_with_each_instruction_of_the_prologue),
		cmocka_unit_test(a_frame_may_be_large_or_based_on_rbp),
		cmocka_unit_test(unwind_data_that_is_not_understood_gives_no_rule),
		cmocka_unit_test(an_epilogue_is_known_by_its_instructions),
		cmocka_unit_test(a_stub_needs_a_caller_that_has_just_made_a_call),
		cmocka_unit_test(a_return_address_that_the_runtime_has_replaced_is_no_caller),
		cmocka_unit_test(compiled_and_precompiled_code_have_names_and_lines),
		cmocka_unit_test(a_unit_of_the_nibble_map_may_point_at_its_method),
		cmocka_unit_test(a_dynamic_method_does_not_get_the_name_of_its_successor),
		cmocka_unit_test(a_process_that_ends_while_it_is_read_gives_no_name),
		cmocka_unit_test(offsets_come_from_the_runtime_and_are_never_guessed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void)
{
	puts("ok 1 dotnet_frames # skip this case is for x86_64");
	return 0;
}

#endif
