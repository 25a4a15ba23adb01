#include "object/function_bounds.h"

#include <string.h>

#include "base/search.h"
#include "object/elf_symbols.h"

#define MAX_COMPARED 256
#define MAX_INDEXED (1u << 20)
/* Assembly may have sloppy bounds: one conflict in this many is let pass. */
#define TOLERATED_SHARE 50

/* The start of every linker's .eh_frame_hdr: its version, and the encodings of its three parts. */
static const uint8_t usual_encodings[] = { 1, 0x1b, 0x03, 0x3b };

struct index_head {
	uint8_t encodings[sizeof(usual_encodings)];
	int32_t eh_frame;
	uint32_t count;
};

/* Both count from the start of .eh_frame_hdr. */
struct index_entry {
	int32_t start;
	int32_t fde;
};

struct fde_head {
	uint32_t length;
	uint32_t cie;
	int32_t start; /* from this field */
	uint32_t size;
};

struct range {
	uint64_t start;
	uint64_t end;
};

struct comparison {
	struct object *object;
	uint64_t index_elf_addr;
	const struct index_entry *index;
	uint32_t index_count;
	uint64_t stride;
	uint64_t functions;
	unsigned int compared;
	unsigned int conflicts;
};

/* The last range that starts at or below `elf_addr`. Empty if there is none, or it has an unusual encoding.
 */
static struct range range_before(const struct comparison *comparison, uint64_t elf_addr)
{
	uint64_t base = comparison->index_elf_addr;
	size_t after =
		BINARY_SEARCH(at, 0, comparison->index_count, base + comparison->index[at].start <= elf_addr);
	struct index_entry entry = after ? comparison->index[after - 1] : (struct index_entry){ 0 };
	uint64_t start = base + entry.start;
	struct fde_head fde;

	if (!after || object_read(comparison->object, base + entry.fde, &fde, sizeof(fde)) != sizeof(fde) ||
	    base + entry.fde + offsetof(struct fde_head, start) + fde.start != start)
		return (struct range){ 0 };
	return (struct range){ start, start + fde.size };
}

/* Either range may well hold the other: assembly has second entry points, and functions with several FDEs. */
static bool straddles(struct range first, struct range second)
{
	return first.start < second.start && second.start < first.end && first.end < second.end;
}

static void compare(void *context, const Elf64_Sym *entry)
{
	struct comparison *comparison = context;
	struct range symbol = { entry->st_value, entry->st_value + entry->st_size };

	if (ELF64_ST_TYPE(entry->st_info) != STT_FUNC || !entry->st_size || entry->st_shndx == SHN_UNDEF ||
	    comparison->functions++ % comparison->stride || comparison->compared == MAX_COMPARED)
		return;
	comparison->compared++;
	comparison->conflicts += straddles(range_before(comparison, symbol.start), symbol) ||
				 straddles(symbol, range_before(comparison, symbol.end - 1));
}

bool function_bounds_conflict(struct object *object, struct object *debug)
{
	const struct section_header *index = object_section_header(object, ".eh_frame_hdr");
	struct index_head head;

	if (!index || object_read(object, index->elf_addr, &head, sizeof(head)) != sizeof(head) ||
	    memcmp(head.encodings, usual_encodings, sizeof(usual_encodings)) != 0 || head.count > MAX_INDEXED)
		return false;

	size_t size = head.count * sizeof(struct index_entry);
	AUTO_FREE struct index_entry *entries = xmalloc(size + 1);
	struct comparison comparison = { object, index->elf_addr, entries, head.count,
					 .stride = head.count / MAX_COMPARED + 1 };

	if (object_read(object, index->elf_addr + sizeof(head), entries, size) != size)
		return false;
	elf_symbols_each_entry(debug, ".symtab", compare, &comparison);
	return comparison.conflicts > comparison.compared / TOLERATED_SHARE;
}
