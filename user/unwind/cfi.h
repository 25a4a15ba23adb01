/* The interpreter of call-frame instructions. */
#pragma once

#include "unwind/cfi_entry.h"
#include "unwind/rows.h"

/*
 * Appends the rows of an FDE that start at or before `last_addr`. From an instruction that makes no sense on,
 * the rule is UNWIND_UNSUPPORTED.
 */
void cfi_rows(const struct machine *machine, const struct cfi_section *section, const struct cie *cie,
	      const struct fde *fde, uint64_t last_addr, struct unwind_rows *rows);
