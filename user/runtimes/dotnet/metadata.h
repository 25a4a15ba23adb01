/* The tables and heaps of ECMA-335, which both assemblies and portable PDBs are made of. */
#pragma once

#include "runtimes/dotnet/region.h"

/* Those that are read, by their numbers in the standard. */
enum metadata_table {
	TABLE_TYPE_DEF = 0x02,
	TABLE_METHOD_POINTER = 0x05,
	TABLE_METHOD_DEF = 0x06,
	TABLE_NESTED_CLASS = 0x29,
	TABLE_DOCUMENT = 0x30,
	TABLE_METHOD_DEBUG = 0x31,
	METADATA_TABLES = 64,
};

struct metadata {
	struct region strings;
	struct region blobs;
	struct region pdb; /* the stream that only a PDB has */
	struct region tables;
	uint8_t heap_flags;
	uint32_t row_counts[METADATA_TABLES];
	uint64_t table_offsets[METADATA_TABLES];
	uint8_t row_sizes[METADATA_TABLES]; /* 0 for a table that cannot be found */
};

bool metadata_open(struct metadata *metadata, struct region bytes);

/* Rows count from 1, and columns from 0. 0 if there is no such cell. */
uint32_t metadata_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row,
		       size_t column);

struct region metadata_blob(const struct metadata *metadata, uint32_t index);

/* Takes a compressed number off the front of `bytes`. False at the end, or if it is cut short. */
bool metadata_take_unsigned(struct region *bytes, uint32_t *value);
bool metadata_take_signed(struct region *bytes, int32_t *value);

/* "Namespace.Class.Nested.Method", which the caller frees; or NULL. */
char *metadata_method_name(const struct metadata *metadata, uint32_t row);
