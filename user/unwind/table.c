/* Packs rows into a table: distinct rules, a page index, and 32 bits a row. */
#include "unwind/table.h"

#include "base/search.h"

#define PAGE_MASK ((1U << TABLE_PAGE_BITS) - 1)
#define RULE_MASK ((1U << TABLE_RULE_BITS) - 1)
/* 64 MB, some 15 times what the largest real files need. */
#define MAX_ROWS (1U << 24)

static void start(struct table_writer *writer, uint64_t elf_addr)
{
	writer->first_elf_addr = elf_addr & ~(uint64_t)PAGE_MASK;
	INTERN(&writer->rules, &(struct unwind_rule){ 0 });
	VEC_PUSH(&writer->rows, 0);
}

static uint32_t number_rule(struct table_writer *writer, const struct unwind_rule *rule)
{
	uint64_t words[sizeof(*rule) / sizeof(uint64_t)];

	memcpy(words, rule, sizeof(words));
	uint64_t hash = (words[0] + 31 * words[1] + 131 * words[2] + 523 * words[3]) * 0x9e3779b97f4a7c15ULL;
	uint32_t *recent = &writer->recent[hash >> (64 - TABLE_RECENT_BITS)];

	if (memcmp(&writer->rules.items[*recent], rule, sizeof(*rule)) != 0)
		*recent = INTERN(&writer->rules, rule);
	return *recent;
}

void table_writer_add(struct table_writer *writer, uint64_t elf_addr, const struct unwind_rule *rule)
{
	if (writer->is_full)
		return;
	if (!writer->rules.len)
		start(writer, elf_addr);
	writer->is_full = writer->rules.len > RULE_MASK || writer->rows.len >= MAX_ROWS;
	uint32_t number = rule->kind == UNWIND_NONE || writer->is_full ? 0 : number_rule(writer, rule);

	if (writer->rows.len > 1 && elf_addr == writer->last_elf_addr) {
		writer->rows.len--;
		writer->last_elf_addr = UINT64_MAX;
	}
	if (number == (VEC_LAST(&writer->rows) & RULE_MASK))
		return;
	while (writer->index.len <= (elf_addr - writer->first_elf_addr) >> TABLE_PAGE_BITS)
		VEC_PUSH(&writer->index, writer->rows.len);
	VEC_PUSH(&writer->rows, (uint32_t)(elf_addr & PAGE_MASK) << TABLE_RULE_BITS | number);
	writer->last_elf_addr = elf_addr;
}

void table_writer_finish(struct table_writer *writer, struct buffer *table)
{
	if (!writer->rules.len)
		start(writer, 0);
	VEC_PUSH(&writer->index, writer->rows.len);

	size_t rules_size = writer->rules.len * sizeof(struct unwind_rule);
	size_t index_size = writer->index.len * sizeof(uint32_t);
	size_t rows_size = writer->rows.len * sizeof(uint32_t);
	struct unwind_table_header header = {
		.first_elf_addr = writer->first_elf_addr,
		.page_count = writer->index.len - 1,
		.rules_offset = sizeof(header),
		.index_offset = sizeof(header) + rules_size,
		.rows_offset = sizeof(header) + rules_size + index_size,
	};
	size_t added = header.rows_offset + -(header.rows_offset + rows_size) % sizeof(header);

	buffer_free(table);
	*table = (struct buffer){ .data = (char *)writer->rows.items,
				  .len = rows_size,
				  .capacity = writer->rows.capacity * sizeof(uint32_t) };
	memset(buffer_extend(table, added), 0, added);
	memmove(table->data + header.rows_offset, table->data, rows_size);
	memcpy(table->data, &header, sizeof(header));
	memcpy(table->data + header.rules_offset, writer->rules.items, rules_size);
	memcpy(table->data + header.index_offset, writer->index.items, index_size);
	INTERNED_FREE(&writer->rules);
	VEC_FREE(&writer->index);
	*writer = (struct table_writer){ 0 };
}

struct table_view {
	const struct unwind_table_header *header;
	const struct unwind_rule *rules;
	const uint32_t *index;
	const uint32_t *rows;
};

static struct table_view view_of(const struct buffer *table)
{
	const struct unwind_table_header *header = (const void *)table->data;

	return (struct table_view){
		.header = header,
		.rules = (const void *)(table->data + header->rules_offset),
		.index = (const void *)(table->data + header->index_offset),
		.rows = (const void *)(table->data + header->rows_offset),
	};
}

const struct unwind_rule *table_find(const struct buffer *table, uint64_t elf_addr)
{
	struct table_view view = view_of(table);
	uint64_t page = (elf_addr - view.header->first_elf_addr) >> TABLE_PAGE_BITS;

	if (page >= view.header->page_count)
		return &view.rules[0];
	size_t after = BINARY_SEARCH(row, view.index[page], view.index[page + 1],
				     view.rows[row] >> TABLE_RULE_BITS <= (elf_addr & PAGE_MASK));

	return &view.rules[view.rows[after - 1] & RULE_MASK];
}

void table_writer_add_table(struct table_writer *writer, const struct buffer *table, uint64_t last_addr)
{
	struct table_view view = view_of(table);

	for (uint64_t page = 0; page < view.header->page_count; page++) {
		uint64_t page_addr = view.header->first_elf_addr + (page << TABLE_PAGE_BITS);

		for (uint32_t i = view.index[page]; i < view.index[page + 1]; i++) {
			uint64_t elf_addr = page_addr + (view.rows[i] >> TABLE_RULE_BITS);

			if (elf_addr <= last_addr)
				table_writer_add(writer, elf_addr, &view.rules[view.rows[i] & RULE_MASK]);
		}
	}
}
