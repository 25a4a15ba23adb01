/* The assemblies that one process has loaded: their metadata, which stays in its memory, and their PDBs. */
#pragma once

#include "memory/budget.h"
#include "runtimes/dotnet/layout.h"
#include "runtimes/dotnet/pdb.h"

struct assembly {
	char *path; /* NULL if it was loaded from memory */
	struct metadata metadata;
	struct buffer pdb_bytes; /* empty if it has no PDB */
	struct metadata pdb;
};

/* Zero is empty. */
struct assemblies {
	struct memory_budget *budget; /* for PDBs; or NULL */
	struct hashmap by_key;
	size_t pdb_bytes; /* read so far */
};

/*
 * The assembly of the runtime's Module at this address; NULL if it has no image, as with Reflection.Emit. It
 * is valid until the next call. `memory` must be the same in each call.
 */
const struct assembly *assemblies_find(struct assemblies *assemblies, const struct dotnet_layout *layout,
				       struct target_memory *memory, uint64_t module);
void assemblies_free(struct assemblies *assemblies);
