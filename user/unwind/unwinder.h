/*
 * The unwind rules of one file. For each address the best source answers: Go's tables, a runtime, .eh_frame,
 * .debug_frame, and last the machine code itself. Nothing is read before it is needed. All functions are
 * thread-safe, and building a table does not hold up single lookups.
 */
#pragma once

#include "base/buffer.h"
#include "include/unwind_rule.h"
#include "object/object.h"
#include "unwind/embedded.h"

struct unwinder;

/* `object` must outlive the unwinder. */
NEVER_NULL struct unwinder *unwinder_new(struct object *object);
void unwinder_free(struct unwinder *unwinder);

/*
 * Says how to get the separate debug file, whose .debug_frame serves a file that was stripped of its own.
 * `find` is called at most once, from any thread, and only if much of the code has no other description. What
 * it returns, if not NULL, is borrowed and must outlive the unwinder. Call this before any lookup.
 */
void unwinder_offer_debug_file(struct unwinder *unwinder, struct object *(*find)(void *context),
			       void *context);

/* What `code` points at must outlive the unwinder. Call this before any lookup. */
void unwinder_offer_embedded(struct unwinder *unwinder, struct embedded_code code);

/* Always sets `*rule`. False if that is UNWIND_NONE. */
bool unwinder_rule(struct unwinder *unwinder, uint64_t elf_addr, struct unwind_rule *rule);

/* Where the function that holds `elf_addr` begins, if the file shows that. */
bool unwinder_function_start(struct unwinder *unwinder, uint64_t elf_addr, uint64_t *start);

/* The size of the function that begins at `start`, up to a megabyte. */
uint64_t unwinder_function_size(struct unwinder *unwinder, uint64_t start);

/*
 * Replaces the content of `table` with the block that unwind_rule.h describes, whose answers are those of
 * unwinder_rule, or UNWIND_DEFERRED where there is too much undescribed code. A file with no rules gets a
 * table with no pages. False if the file was released too early: the table is then right, but lacks the rules
 * of some code.
 */
bool unwinder_build_table(struct unwinder *unwinder, struct buffer *table);

/* Reads what the answers so far came from, and keeps it, because the file is about to be closed. */
void unwinder_read_ahead(struct unwinder *unwinder);
