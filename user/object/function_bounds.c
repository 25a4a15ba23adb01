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

struct comparison {
	const struct function_bounds *bounds;
	uint64_t stride;
	uint64_t functions;
	unsigned int compared;
	unsigned int conflicts;
};

struct function_bounds function_bounds_read(struct object *object)
{
	const struct section_header *index = object_section_header(object, ".eh_frame_hdr");
	struct function_bounds bounds = { .object = object };
	struct index_head head;

	if (!index || object_read(object, index->elf_addr, &head, sizeof(head)) != sizeof(head) ||
	    memcmp(head.encodings, usual_encodings, sizeof(usual_encodings)) != 0 || head.count > MAX_INDEXED)
		return bounds;

	size_t size = head.count * sizeof(struct index_entry);

	bounds.index_elf_addr = index->elf_addr;
	bounds.index = xmalloc(size + 1);
	if (object_read(object, index->elf_addr + sizeof(head), bounds.index, size) == size)
		bounds.index_count = head.count;
	return bounds;
}

void function_bounds_free(struct function_bounds *bounds)
{
	free(bounds->index);
}

struct code_range function_bounds_before(const struct function_bounds *bounds, uint64_t elf_addr)
{
	uint64_t base = bounds->index_elf_addr;
	size_t after = BINARY_SEARCH(at, 0, bounds->index_count, base + bounds->index[at].start <= elf_addr);
	struct index_entry entry = after ? bounds->index[after - 1] : (struct index_entry){ 0 };
	uint64_t start = base + entry.start;
	struct fde_head fde;

	if (!after || object_read(bounds->object, base + entry.fde, &fde, sizeof(fde)) != sizeof(fde) ||
	    base + entry.fde + offsetof(struct fde_head, start) + fde.start != start)
		return (struct code_range){ 0 };
	return (struct code_range){ start, start + fde.size };
}

/* Either range may well hold the other: assembly has second entry points, and functions with several FDEs. */
static bool straddles(struct code_range first, struct code_range second)
{
	return first.start < second.start && second.start < first.end && first.end < second.end;
}

static void compare(void *context, const Elf64_Sym *entry)
{
	struct comparison *comparison = context;
	struct code_range symbol = { entry->st_value, entry->st_value + entry->st_size };

	if (ELF64_ST_TYPE(entry->st_info) != STT_FUNC || !entry->st_size || entry->st_shndx == SHN_UNDEF ||
	    comparison->functions++ % comparison->stride || comparison->compared == MAX_COMPARED)
		return;
	comparison->compared++;
	comparison->conflicts +=
		straddles(function_bounds_before(comparison->bounds, symbol.start), symbol) ||
		straddles(symbol, function_bounds_before(comparison->bounds, symbol.end - 1));
}

bool function_bounds_conflict(struct object *object, struct object *debug)
{
	CLEANUP(function_bounds_free) struct function_bounds bounds = function_bounds_read(object);
	struct comparison comparison = { &bounds, .stride = bounds.index_count / MAX_COMPARED + 1 };

	if (bounds.index_count)
		elf_symbols_each_entry(debug, ".symtab", compare, &comparison);
	return comparison.conflicts > comparison.compared / TOLERATED_SHARE;
}
