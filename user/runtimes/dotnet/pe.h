/* The PE file of an assembly: where its metadata is, and which portable PDB belongs to it. */
#pragma once

#include "runtimes/dotnet/region.h"

#define PDB_ID_SIZE 20

struct pe_image {
	struct region bytes;
	bool is_mapped; /* each section lies at its address, and not at its offset in the file */
	struct region directories;
	struct region sections;
};

bool pe_open(struct pe_image *image, struct region bytes, bool is_mapped);

/* Empty if it has none. */
struct region pe_metadata(const struct pe_image *image);

/* Sets the id of its portable PDB, and appends that file's name without a folder. False if it names none. */
bool pe_find_pdb(const struct pe_image *image, uint8_t id[PDB_ID_SIZE], struct buffer *file_name);

/* The size of the PDB that it embeds, once unpacked; or 0. */
size_t pe_embedded_pdb_size(const struct pe_image *image);

/* Fills an empty buffer with that PDB. It stays empty unless the PDB has that size. */
void pe_read_embedded_pdb(const struct pe_image *image, size_t size, struct buffer *pdb);
