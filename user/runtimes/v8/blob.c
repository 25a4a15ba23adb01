/*
 * The blob has two parts. Its data lies in .rodata, starts with a table of each builtin's offset and size,
 * and is followed by the sizes of both parts. Its code lies in .text, where it makes a long gap in
 * .eh_frame_hdr.
 */
#include "runtimes/v8/blob.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "runtimes/v8/builtin_rules.h"

#define MIN_CODE_SIZE (1U << 20)
#define MAX_CODE_SIZE (8U << 20)
#define MIN_DATA_SIZE (32U << 10)
#define MAX_DATA_SIZE (512U << 10)
#define MIN_BUILTINS 1000
#define MAX_BUILTIN_SIZE (256U << 10)
#define DATA_HEADER_SIZE 24
#define CODE_ALIGNMENT 32
#define PADDING 0xcc
#define PADDING_CHECKS 64
#define PROBES_IN_CODE 3
#define PROBE_SIZE (64U << 10)
#define STARTS_IN_PROBE 8

#define MAX_SEARCHED_SIZE (256U << 20)
#define MAX_TRIES 4096
#define MAX_TABLES_READ 256
#define MAX_GAPS 64
#define PIECE_SIZE (256U << 10)
#define PIECE_OVERLAP 64

#define FIRST_NAME "DeoptimizationEntry_Eager"
#define SECOND_NAME "DeoptimizationEntry_Lazy"
#define NAME_PREFIX "Builtins_"
#define MAX_NAME_SIZE 96
#define METADATA_WORDS 3

struct extent {
	uint32_t offset;
	uint32_t size;
};

struct gap {
	uint64_t start;
	uint64_t end;
};

struct search {
	struct object *object;
	VEC(struct gap) gaps;
	VEC(struct extent) extents; /* by builtin */
	uint32_t code_size;
	unsigned int tries;
	unsigned int tables_read;
	uint64_t first_name; /* ELF addresses, or 0 */
	uint64_t bytecode_sizes;
	uint64_t metadata;
};

static void search_free(struct search *search)
{
	VEC_FREE(&search->gaps);
	VEC_FREE(&search->extents);
}

/* Shows a section in pieces. Each has PIECE_OVERLAP more bytes than `size`, for what begins in it. */
static void visit_section(struct search *search, const char *name,
			  void (*visit)(struct search *, uint64_t elf_addr, const uint8_t *bytes,
					size_t size))
{
	const struct section_header *section = object_section_header(search->object, name);
	AUTO_FREE uint8_t *piece = xmalloc(PIECE_SIZE + PIECE_OVERLAP);

	for (uint64_t done = 0; section && done < MIN(section->size, MAX_SEARCHED_SIZE); done += PIECE_SIZE) {
		size_t size = object_read(search->object, section->elf_addr + done, piece,
					  MIN(PIECE_SIZE + PIECE_OVERLAP, section->size - done));

		if (!size)
			break;
		memset(piece + size, 0, PIECE_SIZE + PIECE_OVERLAP - size);
		visit(search, section->elf_addr + done, piece, MIN(size, PIECE_SIZE));
	}
}

static void note_gap(struct search *search, uint64_t start, uint64_t end)
{
	if (end > start && end - start >= MIN_CODE_SIZE && search->gaps.len < MAX_GAPS)
		VEC_PUSH(&search->gaps, (struct gap){ start, end });
}

static void find_gaps(struct search *search)
{
	enum {
		USUAL_ENCODINGS = 0x3b031b01,
		TABLE_OFFSET = 12
	};

	const struct section_header *text = object_section_header(search->object, ".text");
	const struct section_header *index = object_section_header(search->object, ".eh_frame_hdr");

	if (!text || !index || text->size < 8 * MIN_CODE_SIZE || text->size > 4 * MAX_SEARCHED_SIZE ||
	    index->size > MAX_SEARCHED_SIZE / 8)
		return;

	AUTO_FREE uint8_t *bytes = xmalloc(index->size + 1);
	struct cursor table =
		cursor_over(bytes, object_read(search->object, index->elf_addr, bytes, index->size));
	uint64_t previous = text->elf_addr;

	if (cursor_u32(&table) != USUAL_ENCODINGS)
		return;
	cursor_take(&table, TABLE_OFFSET - sizeof(uint32_t));
	while (cursor_left(&table) >= sizeof(uint64_t)) {
		uint64_t start = index->elf_addr + (int32_t)cursor_u64(&table);

		if (start - text->elf_addr >= text->size || start < previous)
			continue;
		note_gap(search, previous, start);
		previous = start;
	}
	note_gap(search, previous, text->elf_addr + text->size);
}

/* The table is the right one if its builtins, each with its padding, fill the code. */
static bool try_table(struct search *search, struct cursor table, size_t entry_size, uint32_t alignment)
{
	uint64_t filled = 0;

	search->extents.len = 0;
	while (filled < search->code_size) {
		struct cursor entry = cursor_split(&table, entry_size);
		struct extent extent = { .offset = cursor_u32(&entry) };

		extent.size = cursor_u32(&entry);
		if (!extent.size || extent.size > MAX_BUILTIN_SIZE || extent.offset % alignment ||
		    (uint64_t)extent.offset + extent.size >= search->code_size)
			break;
		filled += extent.size / alignment * alignment + alignment;
		VEC_PUSH(&search->extents, extent);
	}
	return search->extents.len >= MIN_BUILTINS && filled == search->code_size;
}

static bool try_data(struct search *search, uint64_t elf_addr, uint32_t size)
{
	static const uint8_t entry_sizes[] = { 12, 16, 28, 32 };
	struct extent first;

	if (object_read(search->object, elf_addr + DATA_HEADER_SIZE, &first, sizeof(first)) !=
		    sizeof(first) ||
	    first.offset % CODE_ALIGNMENT || !first.size || first.size > MAX_BUILTIN_SIZE ||
	    ++search->tables_read > MAX_TABLES_READ)
		return false;

	AUTO_FREE uint8_t *bytes = xmalloc(size);
	struct cursor table =
		cursor_over(bytes, object_read(search->object, elf_addr + DATA_HEADER_SIZE, bytes, size));

	for (size_t i = 0; i < ARRAY_LEN(entry_sizes); i++)
		if (try_table(search, table, entry_sizes[i], CODE_ALIGNMENT) ||
		    try_table(search, table, entry_sizes[i], 2 * CODE_ALIGNMENT))
			return true;
	search->extents.len = 0;
	return false;
}

static void find_in_piece(uint64_t *found, uint64_t elf_addr, const uint8_t *bytes, size_t size,
			  const void *wanted, size_t wanted_size)
{
	const uint8_t *at = *found ? NULL : memmem(bytes, size + wanted_size - 1, wanted, wanted_size);

	if (at)
		*found = elf_addr + (at - bytes);
}

/*
 * The sizes of the four prefixes and of the seven DebugBreak bytecodes, with single and with double operands.
 */
static const uint8_t first_sizes[] = { 1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6 };
static const uint8_t first_wide_sizes[] = { 1, 1, 1, 1, 1, 3, 5, 7, 9, 7, 9 };

static void search_constants(struct search *search, uint64_t elf_addr, const uint8_t *bytes, size_t size)
{
	find_in_piece(&search->first_name, elf_addr, bytes, size, FIRST_NAME, sizeof(FIRST_NAME));
	find_in_piece(&search->bytecode_sizes, elf_addr, bytes, size, first_sizes, sizeof(first_sizes));
	for (size_t at = -elf_addr % 8; at < size && !search->extents.len; at += 8) {
		uint32_t sizes[2];

		memcpy(sizes, bytes + at, sizeof(sizes));
		if (sizes[0] % CODE_ALIGNMENT || sizes[0] < MIN_CODE_SIZE || sizes[0] > MAX_CODE_SIZE ||
		    sizes[1] % 4 || sizes[1] < MIN_DATA_SIZE || sizes[1] > MAX_DATA_SIZE ||
		    ++search->tries > MAX_TRIES)
			continue;
		search->code_size = sizes[0];
		try_data(search, (elf_addr + at - sizes[1]) & ~7ULL, sizes[1]);
	}
}

static bool has_padding(const struct search *search, uint64_t code)
{
	for (size_t i = 0; i < PADDING_CHECKS; i++) {
		struct extent extent = search->extents.items[search->extents.len / PADDING_CHECKS * i];
		uint8_t byte = 0;

		object_read(search->object, code + extent.offset + extent.size, &byte, sizeof(byte));
		if (byte != PADDING)
			return false;
	}
	return true;
}

/* Whether builtins start in the probe where they would if it lay at `offset` in the code. */
static bool has_starts(const uint8_t *probe, uint32_t offset, const uint32_t *starts)
{
	for (int i = 0; i < STARTS_IN_PROBE; i++) {
		uint32_t at = starts[i] - offset;

		if (at >= PROBE_SIZE || probe[at - 1] != PADDING || probe[at] == PADDING)
			return false;
	}
	return true;
}

/* Tries each offset that the bytes at `elf_addr` could have in the code. Returns where that starts, or 0. */
static uint64_t try_probe(struct search *search, const uint32_t *starts, uint64_t elf_addr)
{
	AUTO_FREE uint8_t *probe = xmalloc(PROBE_SIZE);
	uint32_t offset = 0;

	if (object_read(search->object, elf_addr, probe, PROBE_SIZE) != PROBE_SIZE)
		return 0;
	for (size_t next = 0; next + STARTS_IN_PROBE <= search->extents.len; next++)
		for (; offset < starts[next]; offset += CODE_ALIGNMENT)
			if (has_starts(probe, offset, starts + next) && ++search->tries <= MAX_TRIES &&
			    has_padding(search, elf_addr - offset))
				return elf_addr - offset;
	return 0;
}

static int compare_offsets(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* 0 if it is not found. Nearly all of Chromium is one gap, so only probes of a gap are read. */
static uint64_t find_code(struct search *search)
{
	AUTO_FREE uint32_t *starts = xcalloc(search->extents.len, sizeof(*starts));
	uint64_t stride = search->code_size / PROBES_IN_CODE / CODE_ALIGNMENT * CODE_ALIGNMENT;
	uint64_t code = 0;

	for (size_t i = 0; i < search->extents.len; i++)
		starts[i] = search->extents.items[i].offset;
	qsort(starts, search->extents.len, sizeof(*starts), compare_offsets);
	search->tries = 0;
	VEC_EACH(gap, &search->gaps)
		for (uint64_t at = gap->start / CODE_ALIGNMENT * CODE_ALIGNMENT; at < gap->end && !code;
		     at += stride)
			code = try_probe(search, starts, at);
	return code;
}

/* "" if there is no plausible name. */
static void read_name(const struct search *search, uint64_t elf_addr, char name[MAX_NAME_SIZE])
{
	size_t size = object_read(search->object, elf_addr, name, MAX_NAME_SIZE);

	if (!memchr(name, 0, size))
		name[0] = 0;
}

/* V8 has an array with an entry for each builtin, which starts with a pointer to its name. */
static void search_metadata(struct search *search, uint64_t elf_addr, const uint8_t *bytes, size_t size)
{
	for (size_t at = -elf_addr % 8; at < size && !search->metadata && search->tries < MAX_TRIES;
	     at += 8) {
		uint64_t words[METADATA_WORDS + 1];
		char name[MAX_NAME_SIZE];

		memcpy(words, bytes + at, sizeof(words));
		if (words[0] != search->first_name)
			continue;
		search->tries++;
		read_name(search, words[METADATA_WORDS], name);
		if (!strcmp(name, SECOND_NAME))
			search->metadata = elf_addr + at;
	}
}

/* One after another, as a build with symbols has them. Leaves `names` empty unless there are all. */
static void read_names(struct search *search, struct buffer *names)
{
	size_t size = search->extents.len * METADATA_WORDS * sizeof(uint64_t);
	AUTO_FREE uint64_t *metadata = xmalloc(size);

	search->tries = 0;
	if (search->first_name)
		visit_section(search, ".data.rel.ro", search_metadata);
	if (search->first_name && !search->metadata)
		visit_section(search, ".rodata", search_metadata);
	if (!search->metadata || object_read(search->object, search->metadata, metadata, size) != size)
		return;
	for (size_t i = 0; i < search->extents.len; i++) {
		char name[MAX_NAME_SIZE];

		read_name(search, metadata[i * METADATA_WORDS], name);
		if (!name[0]) {
			buffer_truncate(names, 0);
			return;
		}
		buffer_printf(names, NAME_PREFIX "%s%c", name, 0);
	}
}

/*
 * The table has a row for each operand scale, and how many bytecodes there are shows in where the second is.
 */
static void read_bytecode_sizes(const struct search *search, v8_bytecode_sizes sizes)
{
	uint8_t bytes[sizeof(v8_bytecode_sizes)] = { 0 };

	if (search->bytecode_sizes)
		object_read(search->object, search->bytecode_sizes, bytes, sizeof(bytes));

	const uint8_t *second = memmem(bytes, V8_MAX_BYTECODES + sizeof(first_wide_sizes), first_wide_sizes,
				       sizeof(first_wide_sizes));

	for (size_t scale = 0; second && scale < V8_OPERAND_SCALES; scale++)
		memcpy(sizes[scale], bytes + scale * (second - bytes), second - bytes);
}

void *v8_blob_find(struct object *object, size_t prefix_size)
{
	CLEANUP(search_free) struct search search = { .object = object };
	CLEANUP(buffer_free) struct buffer names = { 0 };

	find_gaps(&search);
	if (search.gaps.len)
		visit_section(&search, ".rodata", search_constants);

	uint64_t code = search.extents.len ? find_code(&search) : 0;

	if (!code)
		return NULL;
	read_names(&search, &names);

	size_t count = search.extents.len;
	char *block = xcalloc(1, prefix_size + sizeof(struct v8_blob) +
					 count * sizeof(struct embedded_function) + names.len);
	struct v8_blob *blob = (struct v8_blob *)(block + prefix_size);
	const char *name = memcpy(blob->builtins + count, buffer_text(&names), names.len);

	blob->count = count;
	blob->has_names = names.len;
	for (size_t i = 0; i < count; i++) {
		struct extent extent = search.extents.items[i];
		bool has_byte_before = names.len && v8_builtin_resumes_frame(name);

		blob->builtins[i] =
			(struct embedded_function){ code + extent.offset - has_byte_before,
						    extent.size + has_byte_before, names.len ? name : NULL };
		name += names.len ? strlen(name) + 1 : 0;
	}
	qsort(blob->builtins, count, sizeof(*blob->builtins), compare_addresses);
	read_bytecode_sizes(&search, blob->bytecode_sizes);
	return block;
}
