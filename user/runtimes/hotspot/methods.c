#include "runtimes/hotspot/methods.h"

#include "runtimes/hotspot/class_names.h"

#define HAS_LINE_TABLE 1
#define MAX_LINE_TABLE_BYTES 32768
#define LONG_LINE_ENTRY 0xff

struct java_method java_method_locate(const struct jvm_reader *reader, uint64_t method)
{
	const struct hotspot_facts *facts = reader->facts;
	struct java_method found = { .const_method = jvm_word(reader, method + facts->method_const_method) };
	uint16_t name_index =
		jvm_number(reader, found.const_method + facts->const_method_name_index, sizeof(name_index));

	found.pool = jvm_word(reader, found.const_method + facts->const_method_pool);
	found.klass = jvm_word(reader, found.pool + facts->pool_holder);
	found.class_symbol = jvm_word(reader, found.klass + facts->class_name);
	found.name_symbol = jvm_pool_symbol(reader, found.pool, name_index);
	return found;
}

/* A class file names its source without a folder. By convention that is the package's. */
static char *read_file(const struct jvm_reader *reader, const struct java_method *method, const char *class)
{
	const struct jvm_layout *layout = reader->layout;

	if (!layout->has_lines)
		return NULL;

	uint64_t owner = layout->is_source_index_in_pool ? method->pool : method->klass;
	uint16_t index = jvm_number(reader, owner + layout->source_index, sizeof(index));
	AUTO_FREE char *source =
		index ? jvm_symbol(reader, jvm_pool_symbol(reader, method->pool, index)) : NULL;

	/* Generated classes state such things as "<generated>", or their own name with its number. */
	if (!source || !strchr(source, '.'))
		return NULL;
	return xasprintf("%.*s%s", strchr(source, '/') ? 0 : (int)(basename(class) - class), class, source);
}

bool java_method_names(const struct jvm_reader *reader, const struct java_method *method, char **name,
		       char **file)
{
	AUTO_FREE char *class = jvm_symbol(reader, method->class_symbol);
	AUTO_FREE char *own_name = jvm_symbol(reader, method->name_symbol);

	if (!class || !own_name)
		return false;
	*file = read_file(reader, method, class);
	java_class_name_tidy(class);
	*name = xasprintf("%s.%s", class, own_name);
	return true;
}

/* The table follows the bytecodes. Its length is not stated, so the copy may have other tables at its end. */
uint8_t *java_method_lines(const struct jvm_reader *reader, const struct java_method *method, size_t *size)
{
	const struct jvm_layout *layout = reader->layout;
	uint64_t base = method->const_method;
	uint64_t start = reader->facts->const_method_size +
			 jvm_number(reader, base + layout->const_method_code_size, sizeof(uint16_t));
	uint64_t end =
		jvm_number(reader, base + layout->const_method_words, sizeof(uint32_t)) * sizeof(uint64_t);

	*size = 0;
	if (!layout->has_lines || start >= end ||
	    !(jvm_number(reader, base + layout->const_method_flags, 1) & HAS_LINE_TABLE))
		return NULL;
	*size = MIN(end - start, MAX_LINE_TABLE_BYTES);

	uint8_t *lines = xmalloc(*size);

	jvm_read(reader, base + start, lines, *size);
	return lines;
}

static uint32_t read_difference(const struct jvm_layout *layout, struct cursor *table)
{
	uint32_t zigzag = jvm_unsigned5(layout, table);

	return zigzag >> 1 ^ -(zigzag & 1);
}

/* Each entry says where a line starts. The entries need not be sorted. */
uint32_t java_line_at(const struct jvm_layout *layout, const uint8_t *lines, size_t size,
		      uint32_t bytecode_index)
{
	struct cursor table = cursor_over(lines, size);
	uint32_t start = 0, line = 0, best_start = 0, best_line = 0;

	if (bytecode_index >= HOTSPOT_MAX_BYTECODES)
		return 0;
	for (uint8_t entry; (entry = cursor_u8(&table));) {
		start += entry == LONG_LINE_ENTRY ? read_difference(layout, &table) : entry >> 3;
		line += entry == LONG_LINE_ENTRY ? read_difference(layout, &table) : entry & 7;
		if (start == bytecode_index && !table.failed)
			return line;
		if (start < bytecode_index && start >= best_start) {
			best_start = start;
			best_line = line;
		}
	}
	/* In a table that was cut, a closer entry may be missing. */
	return table.failed ? 0 : best_line;
}
