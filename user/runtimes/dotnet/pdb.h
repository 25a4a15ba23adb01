/* Portable PDBs: from a method's offsets in IL to its source. */
#pragma once

#include "runtimes/dotnet/metadata.h"
#include "runtimes/dotnet/pe.h"
#include "runtimes/dotnet/steps.h"

/* False unless the bytes are the PDB with that id. */
bool pdb_open(struct metadata *pdb, struct region bytes, const uint8_t id[PDB_ID_SIZE]);

/*
 * Returns the file in which the method of this row begins, which the caller frees; or NULL. Appends its lines
 * by offset in IL: at least one, if it has a file. A part that lies in another file has line 0.
 */
char *pdb_method_lines(const struct metadata *pdb, uint32_t row, step_list *lines);
