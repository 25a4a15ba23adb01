/* Build ids, which ebprof always handles as lower-case hex. The caller frees what is returned. */
#pragma once

#include "base/cursor.h"

/* NULL if there are no bytes, or more than any linker writes. */
char *build_id_from_bytes(struct cursor bytes);

/* The GNU build id among a run of ELF notes, or NULL. */
char *build_id_in_notes(struct cursor notes, uint64_t alignment);
