/* Holds every row of real libraries against libdw, and tables against single lookups. */
#include "unwind_fixtures.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"
#include "unwind/rows.h"

struct oracle {
	const struct machine *machine;
	Dwarf_CFI *cfi;
	struct buffer table;
	uint64_t rows;
	uint64_t overruled_functions;
	uint64_t switching_functions;
	uint64_t fiber_exits;
};

struct place {
	enum unwind_place place;
	int64_t offset;
};

static bool is_register_base(const Dwarf_Op *op, uint8_t reg)
{
	return op->atom == DW_OP_breg0 + reg;
}

static struct place place_by_libdw(const struct oracle *oracle, Dwarf_Frame *frame, int reg)
{
	Dwarf_Op storage[3], *ops;
	size_t count;

	assert_int_equal(dwarf_frame_register(frame, reg, storage, &ops, &count), 0);
	if (!count) /* libdw has ideas of its own on whether an unmentioned register is kept */
		return (struct place){ PLACE_SAME, 0 };
	if (ops[0].atom == DW_OP_regx)
		return (struct place){ PLACE_IN_REGISTER, (int64_t)ops[0].number };
	assert_int_equal(ops[0].atom, DW_OP_call_frame_cfa);
	if (count == 1)
		return (struct place){ PLACE_AT_CFA, 0 };
	if (count == 2 && ops[1].atom == DW_OP_plus_uconst)
		return (struct place){ PLACE_AT_CFA, (int64_t)ops[1].number };
	if (count == 2 && is_register_base(&ops[1], oracle->machine->fp))
		return (struct place){ PLACE_AT_FP, (int64_t)ops[1].number };
	if (count == 2 && is_register_base(&ops[1], oracle->machine->sp))
		return (struct place){ PLACE_AT_SP, (int64_t)ops[1].number };
	return (struct place){ PLACE_LOST, 0 };
}

static void check_cfa(Dwarf_Frame *frame, const struct unwind_rule *rule)
{
	Dwarf_Op *ops;
	size_t count;

	assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
	if (ops[0].atom == DW_OP_bregx) {
		assert_int_equal(count, 1);
		assert_int_equal(rule->flags, 0);
		assert_int_equal(rule->cfa_register, ops[0].number);
		assert_int_equal(rule->cfa_offset, ops[0].number2);
		return;
	}
	assert_true(is_register_base(&ops[0], rule->cfa_register));
	assert_int_equal(rule->cfa_offset, ops[0].number);
	if (rule->flags == RULE_CFA_PLT) {
		assert_int_equal(count, 9);
		assert_int_equal(rule->cfa_addend, ops[4].atom - DW_OP_lit0);
		return;
	}
	bool has_addend = ops[count - 1].atom == DW_OP_plus_uconst;

	assert_int_equal(ops[count - 1 - has_addend].atom, DW_OP_deref);
	assert_int_equal(rule->cfa_addend, has_addend ? ops[count - 1].number : 0);
	assert_int_equal(rule->flags, RULE_CFA_IN_MEMORY | (count - has_addend > 2 ? RULE_CFA_INDEXED : 0));
}

static void check_registers(const struct oracle *oracle, Dwarf_Frame *frame, const struct unwind_rule *rule)
{
	int return_register = dwarf_frame_info(frame, NULL, NULL, NULL);
	struct place place = place_by_libdw(oracle, frame, return_register);

	if (place.place == PLACE_SAME && return_register != oracle->machine->return_register)
		place = (struct place){ PLACE_IN_REGISTER, return_register };
	assert_int_equal(rule->return_place, place.place);
	assert_int_equal(rule->return_offset, place.offset);
	place = place_by_libdw(oracle, frame, oracle->machine->fp);
	assert_int_equal(rule->fp_place, place.place);
	assert_int_equal(rule->fp_offset, place.offset);
	for (int reg = 0; reg < oracle->machine->register_count; reg++) {
		int index = machine_saved_index(oracle->machine, reg);

		if (index < 0)
			continue;
		place = place_by_libdw(oracle, frame, reg);
		if (place.place == PLACE_AT_CFA && place.offset && llabs(place.offset) < 1000)
			assert_int_equal(rule->saved[index] * 8, place.offset);
		else if (place.place == PLACE_SAME)
			assert_int_equal(rule->saved[index], SAVED_SAME);
		else if (place.place != PLACE_AT_CFA)
			assert_int_equal(rule->saved[index], SAVED_LOST);
	}
}

/* Checks the row that starts at `start`, and returns its end. */
static uint64_t check_row(struct oracle *oracle, uint64_t start)
{
	const struct unwind_rule *rule = table_find(&oracle->table, start);
	Dwarf_Frame *frame;
	Dwarf_Addr end;
	bool is_signal;

	assert_int_equal(dwarf_cfi_addrframe(oracle->cfi, start, &frame), 0);
	int return_register = dwarf_frame_info(frame, NULL, &end, &is_signal);

	assert_memory_equal(rule, table_find(&oracle->table, end - 1), sizeof(*rule));
	assert_int_equal(rule->kind == UNWIND_SIGNAL, is_signal);
	if (rule->kind == UNWIND_ROOT) {
		assert_int_equal(place_by_libdw(oracle, frame, return_register).place, PLACE_SAME);
	} else if (rule->kind != UNWIND_SIGNAL) {
		assert_int_equal(rule->kind, UNWIND_CFA);
		check_cfa(frame, rule);
		check_registers(oracle, frame, rule);
	}
	free(frame);
	oracle->rows++;
	return end;
}

/* An FDE with no instructions gives way where the code shows that the stack pointer moves. */
static bool is_overruled(const struct oracle *oracle, const struct fde *fde)
{
	for (const uint8_t *at = fde->instructions.at; at < fde->instructions.end; at++)
		if (*at != DW_CFA_nop)
			return false;
	for (uint64_t at = fde->start; at < fde->start + MIN(fde->size, 40); at++)
		if (table_find(&oracle->table, at)->cfa_offset >
		    table_find(&oracle->table, fde->start)->cfa_offset)
			return true;
	return false;
}

/* The likes of longjmp, swapcontext and clone, and a fiber's exit with the function before it. */
static bool switches_stack(const struct oracle *oracle, const struct fde *fde)
{
	for (uint64_t at = fde->start - 1; at < fde->start + MIN(fde->size, 1024); at++) {
		const struct unwind_rule *rule = table_find(&oracle->table, at);
		bool is_own = at >= fde->start;

		if (rule->kind == UNWIND_FIBER_EXIT ||
		    (is_own && (rule->kind == UNWIND_JUMP || (rule->flags & RULE_AFTER_CLONE))))
			return true;
	}
	return false;
}

static void check_function(struct oracle *oracle, const struct fde *fde)
{
	oracle->fiber_exits += table_find(&oracle->table, fde->start - 1)->kind == UNWIND_FIBER_EXIT;
	if (is_overruled(oracle, fde))
		oracle->overruled_functions++;
	else if (switches_stack(oracle, fde))
		oracle->switching_functions++;
	else
		for (uint64_t at = fde->start; at < fde->start + fde->size;)
			at = check_row(oracle, at);
}

/* On arm64, glibc 2.41 calls a fiber's function from a root, and needs no exit code for it to return to. */
static bool has_fiber_root(const struct oracle *oracle, const struct buffer *image)
{
	static const uint32_t call[] = { 0xd63f0280, 0xaa1303e0 }; /* blr x20; mov x0, x19 */

	for (size_t at = 0; oracle->machine->is_arm64 && at + sizeof(call) <= image->len; at += sizeof(*call))
		if (!memcmp(image->data + at, call, sizeof(call)) &&
		    table_find(&oracle->table, at)->kind == UNWIND_ROOT)
			return true;
	return false;
}

static void check_against_libdw(const char *pattern)
{
	CLEANUP(buffer_free) struct buffer image = read_fixture(pattern);
	struct object *object = open_fixture(&image);
	struct cfi_section section = { 0 };
	struct cie cie = { 0 };
	struct fde fde;

	elf_version(EV_CURRENT);
	Elf *elf = elf_memory(image.data, image.len);
	struct oracle oracle = { .machine = machine_find(object_facts(object)->machine),
				 .cfi = dwarf_getcfi_elf(elf),
				 .table = build_table_of(object) };

	assert_true(object_section(object, ".eh_frame", &section.data));
	for (uint64_t offset = 0, next; offset < section.data.size; offset = next)
		if (cfi_read_fde(&section, offset, &cie, &fde, &next))
			check_function(&oracle, &fde);
	print_message("%s: %lu rows, %lu functions switch stacks; %lu false FDEs\n", pattern, oracle.rows,
		      oracle.switching_functions, oracle.overruled_functions);
	assert_in_range(oracle.overruled_functions, 0, 8);
	assert_true(oracle.rows > 10000);
	assert_int_equal(oracle.fiber_exits + has_fiber_root(&oracle, &image),
			 strstr(pattern, "libc.so") != NULL);
	assert_in_range(oracle.switching_functions, 0, 8);
	dwarf_cfi_end(oracle.cfi);
	elf_end(elf);
	buffer_free(&oracle.table);
	object_free(object);
}

static void agrees_with_libdw(void **pattern)
{
	check_against_libdw(*pattern);
}

/* Every `stride`th address of the executable segments. */
static void check_table_against_lookups(struct object *object, uint64_t stride)
{
	CLEANUP(buffer_free) struct buffer table = build_table_of(object);
	const struct object_facts *facts = object_facts(object);
	struct unwinder *unwinder = unwinder_new(object);
	struct unwind_rule rule;

	assert_int_equal(table.len % sizeof(rule), 0);
	for (const struct object_segment *segment = facts->segments;
	     segment < facts->segments + facts->segment_count; segment++)
		for (uint64_t at = 0; segment->is_executable && at <= segment->file_size; at += stride) {
			unwinder_rule(unwinder, segment->elf_addr + at, &rule);
			assert_memory_equal(&rule, table_find(&table, segment->elf_addr + at), sizeof(rule));
		}
	unwinder_free(unwinder);
}

static void table_equals_lookups(void **pattern)
{
	CLEANUP(buffer_free) struct buffer image = read_fixture(*pattern);
	struct object *object = open_fixture(&image);

	check_table_against_lookups(object, image.len / 200000 | 1);
	object_free(object);
}

/* Only what lookups need of a large .eh_frame stays in memory, unless the file is about to be closed. */
static void rules_outlast_a_closed_file_if_read_ahead(void **pattern)
{
	CLEANUP(buffer_free) struct buffer image = read_fixture(*pattern);
	AUTO_CLOSE int fd = memfd_create("fixture", MFD_CLOEXEC);

	assert_int_equal(write(fd, image.data, image.len), image.len);
	for (int reads_ahead = 0; reads_ahead < 2; reads_ahead++) {
		CLEANUP(buffer_free) struct buffer table = { 0 };
		struct unwind_rule rule;
		struct object *object;
		size_t found = 0;

		assert_null(object_open(dup(fd), &object));

		const struct section_header *text = object_section_header(object, ".text");
		struct unwinder *unwinder = unwinder_new(object);

		assert_true(unwinder_build_table(unwinder, &table));
		if (reads_ahead)
			unwinder_read_ahead(unwinder);
		object_release_file(object);
		for (uint64_t i = 1; i <= 100; i++) {
			uint64_t elf_addr = text->elf_addr + text->size / 101 * i;

			found += unwinder_rule(unwinder, elf_addr, &rule) &&
				 !memcmp(&rule, table_find(&table, elf_addr), sizeof(rule));
		}
		assert_in_range(found, reads_ahead ? 75 : 0, reads_ahead ? 100 : 25);
		unwinder_free(unwinder);
		object_free(object);
	}
}

static void damaged_cfi_keeps_table_and_lookups_equal(void **state)
{
	CLEANUP(buffer_free) struct buffer image = read_fixture("/lib/*-linux-gnu/libz.so.1");
	struct object *sound = open_fixture(&image);
	const struct section_header *cfi = object_section_header(sound, ".eh_frame");

	(void)state;
	for (uint64_t seed = 0; seed < 150; seed++) {
		CLEANUP(buffer_free) struct buffer damaged = { 0 };

		buffer_append(&damaged, image.data, image.len);
		for (uint64_t i = 0; i < 1 + seed % 16; i++) {
			uint64_t random = hash_word(seed << 8 | i);

			damaged.data[cfi->file_offset + (random >> 8) % cfi->size] = (char)random;
		}
		struct object *object = open_fixture(&damaged);

		check_table_against_lookups(object, 61);
		object_free(object);
	}
	object_free(sound);
}

static void a_table_leaves_huge_undescribed_code_to_lookups(void **state)
{
	CLEANUP(buffer_free) struct buffer image = read_fixture("/usr/lib/*-linux-gnu/libLLVM*.so.*");

	(void)state;
	hide_section(&image, ".eh_frame");
	struct object *object = open_fixture(&image);
	const struct section_header *text = object_section_header(object, ".text");
	CLEANUP(buffer_free) struct buffer table = build_table_of(object);
	struct unwinder *unwinder = unwinder_new(object);
	struct unwind_rule rule;
	size_t found = 0;

	for (uint64_t at = text->elf_addr; at < text->elf_addr + text->size; at += text->size / 40 + 1) {
		assert_int_equal(table_find(&table, at)->kind, UNWIND_DEFERRED);
		found += unwinder_rule(unwinder, at, &rule);
	}
	assert_in_range(found, 24, 40);
	unwinder_free(unwinder);
	object_free(object);
}

/* Each of the four functions that end a throw stops the walk in its last few instructions, and only there. */
static void the_end_of_a_throw_is_a_jump(void **pattern)
{
	CLEANUP(buffer_free) struct buffer image = read_fixture(*pattern);
	struct object *object = open_fixture(&image);
	CLEANUP(buffer_free) struct buffer table = build_table_of(object);
	struct cfi_section section = { 0 };
	struct cie cie = { 0 };
	struct fde fde;
	int functions = 0;

	assert_true(object_section(object, ".eh_frame", &section.data));
	for (uint64_t offset = 0, next; offset < section.data.size; offset = next) {
		uint64_t bytes = 0;

		if (!cfi_read_fde(&section, offset, &cie, &fde, &next))
			continue;
		for (uint64_t at = fde.start; at < fde.start + fde.size; at++)
			bytes += table_find(&table, at)->kind == UNWIND_JUMP;
		assert_in_range(bytes, 0, 211); /* GCC 14's _Unwind_Resume has the most */
		functions += bytes > 0;
	}
	assert_int_equal(functions, 4);
	check_table_against_lookups(object, 1);
	object_free(object);
}

#define ON_FILE(test, pattern)                                \
	{                                                     \
#test ": " pattern, test, NULL, NULL, pattern \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_FILE(agrees_with_libdw, HOST_LIBC),
		ON_FILE(agrees_with_libdw, ARM64_LIBC),
		ON_FILE(agrees_with_libdw, "/usr/lib/*-linux-gnu/libcrypto.so.3"),
		ON_FILE(agrees_with_libdw, "/usr/lib/*-linux-gnu/libLLVM*.so.*"),
		ON_FILE(table_equals_lookups, HOST_LIBC),
		ON_FILE(table_equals_lookups, ARM64_LIBC),
		ON_FILE(table_equals_lookups, "/lib/*-linux-musl/libc.so"),
		ON_FILE(table_equals_lookups, "/usr/lib/go/bin/gofmt"),
		ON_FILE(table_equals_lookups, "/usr/lib/*-linux-gnu/libcrypto.so.3"),
		ON_FILE(rules_outlast_a_closed_file_if_read_ahead, "/usr/lib/*-linux-gnu/libcrypto.so.3"),
		ON_FILE(the_end_of_a_throw_is_a_jump, "/usr/lib/*-linux-gnu/libgcc_s.so.1"),
		ON_FILE(the_end_of_a_throw_is_a_jump, "/usr/aarch64-linux-gnu/lib/libgcc_s.so.1"),
		cmocka_unit_test(damaged_cfi_keeps_table_and_lookups_equal),
		cmocka_unit_test(a_table_leaves_huge_undescribed_code_to_lookups),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
