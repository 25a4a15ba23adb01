/*
 * Analyses a file's undescribed code a piece at a time, as it is asked for, and keeps the rules. Thread-safe.
 */
#pragma once

#include "unwind/spans.h"

/* A megabyte takes about 0.1 s to analyse, so a table holds no more of it than this. */
#define MAX_CODE_IN_TABLE (4U << 20)

struct code_cache;

/* `object` and `spans` must outlive the cache. */
NEVER_NULL struct code_cache *code_cache_new(const struct machine *machine, struct object *object,
					     const struct spans *spans);
void code_cache_free(struct code_cache *cache);

/* The piece of a SPAN_CODE that holds `elf_addr`. */
struct address_range code_cache_piece(struct address_range span, uint64_t elf_addr);

/* The rules of that piece, valid until the cache is freed. NULL if its code cannot be read now. */
const struct code_rules *code_cache_get(struct code_cache *cache, struct address_range span,
					uint64_t elf_addr);
