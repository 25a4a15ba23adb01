/* From an address to its unwind rule, through the process's mapping list and the file's table. */
#pragma once

#include "bpf/functions.h"

/* TABLE_UNIT readable bytes of table space, or NULL. */
static __always_inline const void *table_space(__u32 offset)
{
	void *chunk = element(&chunks, offset >> CHUNK_BITS);
	const __u8 *bytes = chunk ? element(chunk, 0) : NULL;

	return bytes ? bytes + (offset & (CHUNK_SIZE - 1)) : NULL;
}

static __always_inline __u32 table_word(__u32 array, __u32 index)
{
	const __u32 *word = table_space(array + index * sizeof(*word));

	return word ? *word : 0;
}

static __always_inline const struct process_binding *current_binding(__u32 pid, __u64 start_ns, __u32 exec_id)
{
	const struct process_binding *binding = element(&bindings, pid);

	return binding && binding->start_ns == start_ns && binding->exec_id == exec_id ? binding : NULL;
}

/* Finds the mapping list of the record's process, if it has one. */
static __always_inline void choose_list(struct scratch *scratch)
{
	struct sample_record *record = &scratch->record;
	const struct process_binding *binding =
		current_binding(record->pid, record->start_ns, record->exec_id);

	scratch->list_count = 0;
	scratch->runtime_count = 0;
	scratch->list_salt = 0;
	scratch->mapping.end = 0;
	if (!binding)
		return;
	scratch->list = binding->list;
	record->list_time_ns = binding->list_time_ns;

	const struct mapping_list_header *header = table_space(scratch->list);
	__u32 version = binding->list_version;

	if (header && header->version == version) {
		record->list_version = version;
		scratch->list_salt = runtime_mix(config.hash_seed, version);
		scratch->list_count = header->count;
		scratch->runtime_count = header->runtime_count;
	}
}

/* Sets scratch->mapping to the listed mapping that holds `addr`. */
WALK_FUNCTION(find_mapping, scratch, addr)
{
	scratch->low = 0;
	scratch->high = scratch->list_count;
	for (int step = 0; step <= LIST_SEARCH_STEPS && scratch->low < scratch->high; step++) {
		__u32 middle = (scratch->low + scratch->high) / 2;
		const struct mapping_list_entry *entry =
			table_space(scratch->list + (middle + 1) * TABLE_UNIT);

		if (!entry)
			break;
		if (addr < entry->start) {
			scratch->high = middle;
		} else if (addr >= entry->end) {
			scratch->low = middle + 1;
		} else {
			scratch->mapping = *entry;
			return true;
		}
	}
	return false;
}

/* The same, but without a search if that is the mapping already. */
static __always_inline bool select_mapping(struct scratch *scratch, __u64 addr)
{
	return (addr >= scratch->mapping.start && addr < scratch->mapping.end) || find_mapping(scratch, addr);
}

/* The offset in table space of the rule for `elf_addr` in the table at `table`. */
WALK_FUNCTION(find_rule, scratch, table, elf_addr)
{
	const struct unwind_table_header *header = table_space(table);

	if (!header)
		return 0;

	__u64 distance = elf_addr - header->first_elf_addr;
	__u64 page = distance >> TABLE_PAGE_BITS;
	__u32 last_match = (__u32)distance << TABLE_RULE_BITS | ((1U << TABLE_RULE_BITS) - 1);
	__u32 rows = table + header->rows_offset;

	if (page >= header->page_count)
		return table + header->rules_offset;
	scratch->low = table_word(table + header->index_offset, page);
	scratch->high = table_word(table + header->index_offset, page + 1);
	for (int step = 0; step <= TABLE_PAGE_BITS && scratch->low < scratch->high; step++) {
		__u32 middle = (scratch->low + scratch->high) / 2;

		if (table_word(rows, middle) <= last_match)
			scratch->low = middle + 1;
		else
			scratch->high = middle;
	}

	__u32 rule = table_word(rows, scratch->low - 1) & ((1U << TABLE_RULE_BITS) - 1);

	return table + header->rules_offset + rule * sizeof(struct unwind_rule);
}

static __always_inline struct cached_rule *cache_entry(struct scratch *scratch, __u64 addr)
{
	struct scratch_slot *slot = container_of(scratch, struct scratch_slot, scratch);

	return &slot->rules[(addr * 0x9e3779b97f4a7c15ULL) >> 32 & (RULE_CACHE_ENTRIES - 1)];
}

/* Puts the rule for `addr` in its cache entry. False if only userspace can know it. */
WALK_FUNCTION(cache_rule, scratch, addr)
{
	if (!select_mapping(scratch, addr))
		return false;

	struct cached_rule *cached = cache_entry(scratch, addr);

	cached->rule.runtime = 0;
	if (scratch->mapping.code == LISTED_TABLE) {
		__u32 offset = find_rule(scratch, scratch->mapping.table, addr - scratch->mapping.bias);
		const __u64 *rule = table_space(offset);

		if (!offset || !rule)
			return false;
		for (__u32 i = 0; i < sizeof(cached->rule) / sizeof(*rule); i++)
			((__u64 *)&cached->rule)[i] = rule[i];
	} else if (scratch->mapping.code == LISTED_RUNTIME) {
		cached->rule.kind = UNWIND_RUNTIME;
		cached->rule.cfa_offset = scratch->mapping.table;
	} else {
		cached->rule.kind = scratch->mapping.code == LISTED_JIT ? UNWIND_FRAME_POINTER : UNWIND_NONE;
		cached->rule.flags = 0;
	}
	cached->addr = addr;
	cached->list_version = scratch->record.list_version;
	return true;
}

/* NULL if only userspace can know it. */
static __always_inline struct cached_rule *rule_at(struct scratch *scratch, __u64 addr)
{
	struct cached_rule *cached = cache_entry(scratch, addr);

	return (cached->addr == addr && cached->list_version == scratch->record.list_version) ||
			       cache_rule(scratch, addr)
		       ? cached
		       : NULL;
}
