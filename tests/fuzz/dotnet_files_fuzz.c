/* A damaged assembly with its embedded PDB; and any bytes as a map of IL offsets. */
#include <assert.h>

#include "runtimes/dotnet/il_offsets.h"
#include "tests/fuzz/target_support.h"
#include "tests/unit/dotnet_process.h"

#define MAX_PDB_BYTES 65536
#define ROWS 5

static void read_lines(const struct pe_image *image)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	CLEANUP(buffer_free) struct buffer bytes = { 0 };
	uint8_t id[PDB_ID_SIZE];
	struct metadata pdb;

	if (!pe_find_pdb(image, id, &name))
		return;
	assert(!strchr(buffer_text(&name), '/'));
	pe_read_embedded_pdb(image, MIN(pe_embedded_pdb_size(image), MAX_PDB_BYTES), &bytes);

	/* Without the buffer's spare room, in which the sanitizer would miss a read. */
	AUTO_FREE void *exact = xmemdup(buffer_text(&bytes), bytes.len);

	if (!pdb_open(&pdb, region_of_bytes(exact, bytes.len), id))
		return;
	for (uint32_t row = 0; row < ROWS; row++) {
		step_list lines = { 0 };
		AUTO_FREE char *file = pdb_method_lines(&pdb, row, &lines);

		assert(!file || (file[0] && lines.len));
		VEC_FREE(&lines);
	}
}

static void read_assembly(struct region bytes, bool is_mapped)
{
	struct metadata metadata;
	struct pe_image image;

	if (!pe_open(&image, bytes, is_mapped) || !metadata_open(&metadata, pe_metadata(&image)))
		return;
	for (uint32_t row = 0; row < ROWS; row++) {
		AUTO_FREE char *name = metadata_method_name(&metadata, row);

		assert(!name || name[0]);
	}
	read_lines(&image);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	/* The headers, the debug directory, the metadata and the PDB. */
	static const size_t starts[] = { 128, 512, 704, 768, 832, 1536, 1632, 1696 };
	CLEANUP(buffer_free) struct buffer file = { 0 };
	CLEANUP(buffer_free) struct buffer pdb = { 0 };
	step_list steps = { 0 };

	dotnet_write_assembly(&file, &pdb);

	AUTO_FREE void *damaged = xmemdup(file.data, file.len);

	damage(damaged, file.len, starts, ARRAY_LEN(starts), bytes, size);
	read_assembly(region_of_bytes(damaged, file.len), size & 1);
	il_offsets_read(il_offsets_skip_jit_header(region_of_bytes(bytes, size)), size & 1, &steps);
	VEC_FREE(&steps);
	return 0;
}
