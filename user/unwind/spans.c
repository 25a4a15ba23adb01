/* Lists the functions that each source describes, and lays the lists over one another. */
#include "unwind/spans.h"

#include "base/search.h"
#include "unwind/go_rules.h"
#include "unwind/infer/instruction.h"

/* This bounds a table's page index, at 2 MB. */
#define MAX_CODE_EXTENT (1U << 31)
#define MAX_SPANS (1U << 22)
#define MAX_CODE_RANGES 1024
/* These bound the time and memory that the analysis of code can take. */
#define MAX_REST_SPANS (1U << 16)
#define MAX_REST_SIZE (256U << 20)
#define FUNCTION_ALIGNMENT 16
#define RADIX_BITS 11
/* Checking an FDE costs a read, so only long functions are checked, and only in files of moderate size. */
#define MIN_CHECKED_FUNCTION_SIZE 128
#define MAX_CHECKED_CODE_SIZE (4U << 20)
#define MAX_CHECKED_FUNCTIONS 2048
#define CHECKED_BYTES 32

static int compare_ranges(const void *a, const void *b)
{
	return COMPARE(((const struct address_range *)a)->start, ((const struct address_range *)b)->start);
}

static void add_code(struct spans *spans, uint64_t elf_addr, uint64_t size)
{
	if (size && size <= MAX_CODE_EXTENT && elf_addr < INT64_MAX && spans->code.len < MAX_CODE_RANGES)
		VEC_PUSH(&spans->code, (struct address_range){ elf_addr, elf_addr + size });
}

void spans_start(struct spans *spans, const struct object *object)
{
	const struct object_facts *facts = object_facts(object);
	const struct section_header *section;
	size_t kept = 0;

	/* Sections are the better guide, since an executable segment may hold read-only data too. */
	for (size_t i = 0; (section = object_section_header_at(object, i)); i++)
		if (section->is_executable && section->has_bytes)
			add_code(spans, section->elf_addr, section->size);
	for (size_t i = 0, has_sections = spans->code.len; i < facts->segment_count && !has_sections; i++)
		if (facts->segments[i].is_executable)
			add_code(spans, facts->segments[i].elf_addr, facts->segments[i].file_size);

	VEC_SORT(&spans->code, compare_ranges);
	spans->first_elf_addr = spans->code.len ? spans->code.items[0].start : 0;
	VEC_EACH(range, &spans->code)
		if (range->end - spans->first_elf_addr <= MAX_CODE_EXTENT &&
		    (!kept || range->start >= spans->code.items[kept - 1].end))
			spans->code.items[kept++] = *range;
	spans->code.len = kept;
}

void spans_free(struct spans *spans)
{
	VEC_FREE(&spans->code);
	VEC_FREE(&spans->all);
}

/* Ignores what lies outside of the code, as the descriptions of functions that the linker dropped do. */
static void push_span(const struct spans *spans, struct span_list *list, struct address_range range,
		      enum span_source source, uint64_t ref)
{
	if (!spans->code.len || ref >> SPAN_REF_BITS || list->len >= MAX_SPANS ||
	    range.start < spans->first_elf_addr)
		return;
	range.end = MIN(range.end, VEC_LAST(&spans->code).end);
	if (range.start < range.end)
		VEC_PUSH(list, (struct span){ .offset = range.start - spans->first_elf_addr,
					      .size = range.end - range.start,
					      .ref = ref,
					      .source = source });
}

/* By radix: qsort would take longer than all the rest of opening a large file. */
static void sort_spans(struct span_list *list)
{
	struct span *spare = xcalloc(list->len + 1, sizeof(*spare));

	for (unsigned int shift = 0; shift < 32; shift += RADIX_BITS) {
		uint32_t starts[(1 << RADIX_BITS) + 1] = { 0 };
		struct span *sorted = spare;

		VEC_EACH(span, list)
			starts[(span->offset >> shift) % (1 << RADIX_BITS) + 1]++;
		for (size_t i = 1; i < ARRAY_LEN(starts); i++)
			starts[i] += starts[i - 1];
		VEC_EACH(span, list)
			sorted[starts[(span->offset >> shift) % (1 << RADIX_BITS)]++] = *span;
		spare = list->items;
		list->items = sorted;
	}
	list->capacity = list->len;
	free(spare);
}

static uint32_t span_end(const struct span *span)
{
	return span->offset + span->size;
}

/* Of two spans in `added` that overlap, the later one is the more exact. One in `known` wins over both. */
static void drop_overlaps(struct span_list *added, const struct span_list *known)
{
	size_t kept = 0, old = 0;

	VEC_EACH(span, added) {
		if (span != &VEC_LAST(added))
			span->size = MIN(span->size, span[1].offset - span->offset);
		while (old < known->len && span_end(&known->items[old]) <= span->offset)
			old++;
		if (span->size && (old == known->len || known->items[old].offset >= span_end(span)))
			added->items[kept++] = *span;
	}
	added->len = kept;
}

/* Takes `added`. It merges from the end, within the longer list, because that can be megabytes. */
static void merge(struct spans *spans, struct span_list *added)
{
	if (!added->len)
		return;
	sort_spans(added);
	drop_overlaps(added, &spans->all);

	struct span_list longer = added->len > spans->all.len ? *added : spans->all;
	struct span_list shorter = added->len > spans->all.len ? spans->all : *added;
	size_t unmoved = longer.len;

	longer.capacity = longer.len += shorter.len;
	longer.items = xreallocarray(longer.items, longer.len + 1, sizeof(*longer.items));
	while (shorter.len) {
		struct span *place = &longer.items[unmoved + shorter.len - 1];

		if (unmoved && longer.items[unmoved - 1].offset > VEC_LAST(&shorter).offset)
			*place = longer.items[--unmoved];
		else
			*place = shorter.items[--shorter.len];
	}
	VEC_FREE(&shorter);
	spans->all = longer;
}

void spans_add_go(struct spans *spans, const struct go_table *table)
{
	struct span_list added = { 0 };
	struct go_function function;

	for (size_t i = 0; i < go_table_function_count(table); i++)
		if (go_table_function(table, i, &function))
			push_span(spans, &added,
				  (struct address_range){ function.start - go_is_sigreturn(&function),
							  function.end },
				  SPAN_GO, i);
	merge(spans, &added);
}

void spans_add_embedded(struct spans *spans, const struct embedded_code *code)
{
	struct span_list added = { 0 };

	VEC_EACH(function, code)
		push_span(spans, &added,
			  (struct address_range){ function->elf_addr, function->elf_addr + function->size },
			  SPAN_EMBEDDED, function - code->items);
	merge(spans, &added);
}

static bool says_nothing(const struct fde *fde)
{
	for (const uint8_t *at = fde->instructions.at; at < fde->instructions.end; at++)
		if (*at)
			return false;
	return true;
}

static bool starts_with_frame(struct object *object, uint64_t elf_addr)
{
	const struct machine *machine = machine_find(object_facts(object)->machine);
	uint8_t bytes[CHECKED_BYTES];
	size_t size = elf_addr == object_facts(object)->entry_elf_addr
			      ? 0
			      : object_read(object, elf_addr, bytes, sizeof(bytes));
	struct instruction instruction;

	for (size_t at = 0; instruction_decode(machine, bytes + at, size - at, &instruction);
	     at += instruction.size) {
		if (instruction.flow != FLOW_NEXT)
			break;
		for (size_t i = 0; i < instruction.effect_count; i++)
			if (instruction.effects[i].kind == EFFECT_ADD &&
			    instruction.effects[i].reg == machine->sp)
				return true;
	}
	return false;
}

/* Assembly in glibc and OpenSSL makes a frame under an FDE that says nothing. Such an FDE is left out. */
static bool is_false(struct object *object, const struct fde *fde, size_t *checks_left)
{
	if (!*checks_left || fde->size < MIN_CHECKED_FUNCTION_SIZE || !says_nothing(fde))
		return false;
	--*checks_left;
	return starts_with_frame(object, fde->start);
}

void spans_add_cfi(struct spans *spans, struct object *object, const struct cfi_section *section)
{
	size_t checks_left = spans_code_size(spans) <= MAX_CHECKED_CODE_SIZE ? MAX_CHECKED_FUNCTIONS : 0;
	struct span_list added = { 0 };
	struct cie cie = { 0 };
	struct fde fde;

	for (uint64_t offset = 0, next; offset < section->data.size; offset = next)
		if (cfi_read_fde(section, offset, &cie, &fde, &next) && !is_false(object, &fde, &checks_left))
			push_span(spans, &added, (struct address_range){ fde.start, fde.start + fde.size },
				  section->is_debug_frame ? SPAN_DEBUG_FRAME : SPAN_EH_FRAME, offset);
	merge(spans, &added);
}

/* Telling this from the addresses saves reading all the code of a file that is described in full. */
static bool is_padding(struct address_range gap)
{
	return gap.end - gap.start < MIN(gap.end & -gap.end, FUNCTION_ALIGNMENT);
}

static struct span_list list_rest(const struct spans *spans)
{
	struct span_list rest = { 0 };
	uint64_t size_left = MAX_REST_SIZE;
	size_t next = 0;

	VEC_EACH(code, &spans->code) {
		for (uint64_t at = code->start; at < code->end && rest.len < MAX_REST_SPANS;) {
			struct address_range span = { UINT64_MAX, UINT64_MAX };

			if (next < spans->all.len)
				span = span_range(spans, &spans->all.items[next]);
			struct address_range gap = { at, MIN(MIN(span.start, code->end), at + size_left) };

			if (gap.start < gap.end && (at == code->start || !is_padding(gap))) {
				push_span(spans, &rest, gap, SPAN_CODE, 0);
				size_left -= gap.end - gap.start;
			}
			at = MAX(at, span.end);
			next += span.end <= code->end;
		}
	}
	return rest;
}

void spans_add_rest(struct spans *spans)
{
	struct span_list rest = list_rest(spans);

	merge(spans, &rest);
}

uint64_t spans_rest_size(const struct spans *spans)
{
	struct span_list rest = list_rest(spans);
	uint64_t size = 0;

	VEC_EACH(span, &rest)
		size += span->size;
	VEC_FREE(&rest);
	return size;
}

uint64_t spans_code_size(const struct spans *spans)
{
	uint64_t size = 0;

	VEC_EACH(code, &spans->code)
		size += code->end - code->start;
	return size;
}

const struct span *spans_find(const struct spans *spans, uint64_t elf_addr)
{
	uint64_t offset = elf_addr - spans->first_elf_addr;
	const struct span *all = spans->all.items;
	size_t after = BINARY_SEARCH(i, 0, spans->all.len, all[i].offset <= offset);

	if (after && offset - all[after - 1].offset < all[after - 1].size)
		return &all[after - 1];
	return NULL;
}
