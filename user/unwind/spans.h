/* Divides a file's code into spans, each with the one source that gives its rules. */
#pragma once

#include "object/go_table.h"
#include "unwind/cfi_entry.h"
#include "unwind/embedded.h"
#include "unwind/infer/code.h"

enum span_source {
	SPAN_GO,          /* `ref` is the function's number */
	SPAN_EH_FRAME,    /* `ref` is the FDE's offset */
	SPAN_DEBUG_FRAME, /* likewise */
	SPAN_EMBEDDED,    /* `ref` is the function's number */
	SPAN_CODE,        /* nothing describes it */
};

#define SPAN_REF_BITS 29

/* A large file has 100,000 of these. */
struct span {
	uint32_t offset; /* from first_elf_addr */
	uint32_t size;
	uint32_t ref : SPAN_REF_BITS;
	uint32_t source : 3;
};

struct span_list {
	struct span *items;
	size_t len;
	size_t capacity;
};

/* Zero is empty. */
struct spans {
	uint64_t first_elf_addr;
	VEC(struct address_range) code; /* the executable sections, ascending */
	struct span_list all;           /* ascending and disjoint */
};

void spans_start(struct spans *spans, const struct object *object);
void spans_free(struct spans *spans);

/* These add what does not overlap a span that is there already. */
void spans_add_go(struct spans *spans, const struct go_table *table);
void spans_add_embedded(struct spans *spans, const struct embedded_code *code);
void spans_add_cfi(struct spans *spans, struct object *object, const struct cfi_section *section);

/* Adds the rest of the code as SPAN_CODE, but for what can only be padding. */
void spans_add_rest(struct spans *spans);

/* How many bytes spans_add_rest would add, and how many there are of code in all. */
uint64_t spans_rest_size(const struct spans *spans);
uint64_t spans_code_size(const struct spans *spans);

/* NULL if no span holds the address. */
const struct span *spans_find(const struct spans *spans, uint64_t elf_addr);

static inline struct address_range span_range(const struct spans *spans, const struct span *span)
{
	uint64_t start = spans->first_elf_addr + span->offset;

	return (struct address_range){ start, start + span->size };
}
