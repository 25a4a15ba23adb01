/* The interpreter of call-frame instructions. */
#pragma once

#include "unwind/cfi_entry.h"
#include "unwind/rows.h"

/*
 * Replaces `rows` with those of an FDE. From an instruction that makes no sense on, the rule is
 * UNWIND_UNSUPPORTED. Returns whether the function saves the registers that carry an exception to its
 * handler.
 */
bool cfi_rows(const struct machine *machine, const struct cfi_section *section, const struct cie *cie,
	      const struct fde *fde, struct unwind_rows *rows);
