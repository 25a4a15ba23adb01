/* The readers of assemblies, PDBs and maps of IL offsets. */
#include "runtimes/dotnet/il_offsets.h"
#include "tests/unit/dotnet_process.h"
#include "tests/unit/seeded.h"

struct files {
	struct buffer assembly;
	struct buffer pdb;
};

static int write_files(void **state)
{
	struct files *files = *state = NEW(struct files);

	dotnet_write_assembly(&files->assembly, &files->pdb);
	return 0;
}

static int free_files(void **state)
{
	struct files *files = *state;

	buffer_free(&files->assembly);
	buffer_free(&files->pdb);
	free(files);
	return 0;
}

static struct region whole(const struct buffer *bytes)
{
	return region_of_bytes(bytes->data, bytes->len);
}

static void assert_name(const struct metadata *metadata, uint32_t row, const char *expected)
{
	AUTO_FREE char *name = metadata_method_name(metadata, row);

	assert_string_equal(name ?: "none", expected);
}

/* Frees the steps. */
static void assert_steps(step_list *steps, const char *expected)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	VEC_EACH(step, steps)
		buffer_printf(&text, "%s%u:%d", text.len ? " " : "", step->offset, (int)step->value);
	assert_string_equal(buffer_text(&text), expected);
	VEC_FREE(steps);
}

static void assert_lines(const struct metadata *pdb, uint32_t row, const char *file, const char *expected)
{
	step_list lines = { 0 };
	AUTO_FREE char *found = pdb_method_lines(pdb, row, &lines);

	assert_string_equal(found ?: "none", file);
	assert_steps(&lines, expected);
}

static void a_method_is_named_after_its_namespace_and_classes(void **state)
{
	const struct files *files = *state;
	struct metadata metadata;
	struct pe_image image;

	for (int is_mapped = 0; is_mapped < 2; is_mapped++) {
		assert_true(pe_open(&image, whole(&files->assembly), is_mapped));
		assert_true(metadata_open(&metadata, pe_metadata(&image)));
		assert_name(&metadata, 0, "none");
		assert_name(&metadata, 1, "Shop.Cart.Add");
		assert_name(&metadata, 2, "Shop.Cart.Total");
		assert_name(&metadata, 3, "Shop.Cart.Item.Price");
		assert_name(&metadata, 4, "none");
	}
	assert_false(pe_open(&image, whole(&files->pdb), false));
	assert_false(metadata_open(&metadata, whole(&files->assembly)));
}

/* A TypeDef refers to TypeRefs in a column with two bits of tag, and to MethodDefs in one with none. */
static void columns_widen_with_the_tables_and_heaps_that_they_refer_to(void **state)
{
	static const struct {
		uint32_t heap_flags, type_refs, methods, row_size;
	} cases[] = { { 0, 16383, 65535, 14 }, { 0, 16384, 1, 16 }, { 0, 1, 65536, 16 }, { 1, 1, 1, 18 } };
	struct metadata metadata;

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		uint32_t words[] = { 0x424a5342,
				     0,
				     0,
				     0,
				     1 << 16,
				     32,
				     36,
				     '#' | '~' << 8,
				     0,
				     cases[i].heap_flags << 16,
				     0x46,
				     0,
				     0,
				     0,
				     cases[i].type_refs,
				     1,
				     cases[i].methods };

		assert_true(metadata_open(&metadata, region_of_bytes(words, sizeof(words))));
		assert_int_equal(metadata.row_sizes[TABLE_TYPE_DEF], cases[i].row_size);
	}
}

static void compressed_numbers_take_one_two_or_four_bytes(void **state)
{
	struct region bytes =
		region_of_bytes("\x7f\x80\x80\xdf\xff\xff\xff\x7d\x80\x01\xc0\0\0\x01\xc0\0", 16);
	uint32_t number;
	int32_t change;

	(void)state;
	assert_true(metadata_take_unsigned(&bytes, &number) && number == 127);
	assert_true(metadata_take_unsigned(&bytes, &number) && number == 128);
	assert_true(metadata_take_unsigned(&bytes, &number) && number == (1 << 29) - 1);
	assert_true(metadata_take_signed(&bytes, &change) && change == -2);
	assert_true(metadata_take_signed(&bytes, &change) && change == -(1 << 13));
	assert_true(metadata_take_signed(&bytes, &change) && change == -(1 << 28));
	assert_false(metadata_take_unsigned(&bytes, &number));
}

static void an_assembly_names_its_pdb_and_may_embed_it(void **state)
{
	const struct files *files = *state;
	CLEANUP(buffer_free) struct buffer name = { 0 };
	CLEANUP(buffer_free) struct buffer embedded = { 0 };
	uint8_t id[PDB_ID_SIZE] = { 0 };
	struct pe_image image;
	struct metadata pdb;

	assert_true(pe_open(&image, whole(&files->assembly), false) && pe_find_pdb(&image, id, &name));
	assert_string_equal(name.data, "Shop.pdb");
	assert_true(pdb_open(&pdb, whole(&files->pdb), id));
	id[PDB_ID_SIZE - 1]++;
	assert_false(pdb_open(&pdb, whole(&files->pdb), id));

	assert_int_equal(pe_embedded_pdb_size(&image), files->pdb.len);
	pe_read_embedded_pdb(&image, files->pdb.len - 1, &embedded);
	pe_read_embedded_pdb(&image, files->pdb.len + 1, &embedded);
	assert_int_equal(embedded.len, 0);
	pe_read_embedded_pdb(&image, files->pdb.len, &embedded);
	assert_memory_equal(embedded.data, files->pdb.data, files->pdb.len);
}

static void hidden_code_keeps_the_line_and_another_file_has_none(void **state)
{
	const struct files *files = *state;
	struct metadata pdb;

	assert_true(metadata_open(&pdb, whole(&files->pdb)));
	assert_lines(&pdb, 1, "none", "");
	assert_lines(&pdb, 2, "/src/Cart.cs", "0:300 6:302 20:301");
	assert_lines(&pdb, 3, "/src/Cart.cs", "0:7 5:0");
	assert_lines(&pdb, 4, "none", "");
}

static void a_pdb_that_is_cut_short_gives_no_lines(void **state)
{
	const struct files *files = *state;
	struct metadata pdb;

	for (size_t size = 0; size < files->pdb.len; size++)
		if (metadata_open(&pdb, region_of_bytes(files->pdb.data, size)))
			assert_lines(&pdb, 2, "none", "");
}

static void il_offsets_are_read_whole_or_not_at_all(void **state)
{
	/* Patchpoints for one local, and a record of inlining of one byte, come first. */
	static const uint8_t nibbles[] = { 3, [9] = 1, [37] = 1, [42] = 0x04, 0x02, 0x01, 0x0a, 0x03, 0x00 };
	/* Two entries, with 5 bits for the advance and 4 for the IL offset. */
	static const uint8_t packed[] = { 0x05, 0x42, 0x03, 0x80, 0x00, 0x26 };
	step_list steps = { 0 };

	(void)state;
	il_offsets_read(il_offsets_skip_jit_header(region_of_bytes(nibbles, sizeof(nibbles))), false, &steps);
	assert_steps(&steps, "0:-2 16:0");
	il_offsets_read(region_of_bytes(packed, sizeof(packed)), true, &steps);
	assert_steps(&steps, "0:-2 16:6");
	il_offsets_read(region_of_bytes("\x02\x02\x01", 3), false, &steps);
	assert_steps(&steps, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_method_is_named_after_its_namespace_and_classes),
		cmocka_unit_test(columns_widen_with_the_tables_and_heaps_that_they_refer_to),
		cmocka_unit_test(compressed_numbers_take_one_two_or_four_bytes),
		cmocka_unit_test(an_assembly_names_its_pdb_and_may_embed_it),
		cmocka_unit_test(hidden_code_keeps_the_line_and_another_file_has_none),
		cmocka_unit_test(a_pdb_that_is_cut_short_gives_no_lines),
		cmocka_unit_test(il_offsets_are_read_whole_or_not_at_all),
	};

	return cmocka_run_group_tests(tests, write_files, free_files);
}
