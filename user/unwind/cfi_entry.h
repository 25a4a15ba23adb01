/* The entries of .eh_frame and .debug_frame: a CIE says what many FDEs share, an FDE describes a function. */
#pragma once

#include "base/cursor.h"
#include "object/object.h"

struct cfi_section {
	struct object_section data;
	bool is_debug_frame;
};

struct cie {
	bool is_valid;
	bool has_augmentation_data;
	bool is_signal_frame;
	uint8_t address_encoding;
	uint64_t offset;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_register;
	struct cursor instructions;
};

struct fde {
	uint64_t start;
	uint64_t size;
	struct cursor instructions;
};

/*
 * Reads the entry at `offset`, and sets `*next` to the offset of the one after it. False if it is no sound
 * FDE. `cie` is a cache: zero it before the first call; after a success it is the FDE's.
 */
bool cfi_read_fde(const struct cfi_section *section, uint64_t offset, struct cie *cie, struct fde *fde,
		  uint64_t *next);

/* Where the entry at `offset` ends, and where its CIE is if it is an FDE. It reads only the entry's head. */
bool cfi_locate_entry(const struct cfi_section *section, uint64_t offset, uint64_t *end,
		      uint64_t *cie_offset);

/* Reads an address in a DW_EH_PE encoding. The cursor must lie in `data`. */
uint64_t cfi_read_address(const struct object_section *data, struct cursor *cursor, uint8_t encoding);
