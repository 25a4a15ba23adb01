/* Any bytes as .eh_frame and as .debug_frame, for either machine. */
#include <assert.h>

#include "unwind/cfi.h"

static void run_section(const struct machine *machine, const struct cfi_section *section)
{
	CLEANUP(rows_free) struct unwind_rows rows = { 0 };
	struct cie cie = { 0 };
	struct fde fde;

	for (uint64_t offset = 0, next; offset < section->data.size; offset = next) {
		if (!cfi_read_fde(section, offset, &cie, &fde, &next))
			continue;
		cfi_rows(machine, section, &cie, &fde, &rows);
		assert(rows.len && rows.items[0].elf_addr == fde.start);
		VEC_EACH(row, &rows) {
			assert(row == rows.items || row[-1].elf_addr < row->elf_addr);
			assert(row->elf_addr - fde.start < fde.size);
			assert(row->rule.cfa_register < machine->register_count);
		}
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	for (int variant = 0; variant < 4; variant++)
		run_section(machine_find(variant & 1 ? EM_AARCH64 : EM_X86_64),
			    &(struct cfi_section){ { bytes, size, 0x2000 }, variant & 2 });
	return 0;
}
