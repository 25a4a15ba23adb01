#include "runtimes/hotspot/names.h"

#define MAX_SYMBOL_BYTES 512
#define MAX_STUB_NAME_SIZE 64

struct reader {
	const struct hotspot_facts *facts;

	struct target_memory *memory;
	uint32_t entry_check;
};

/* NULL unless the text is there and has no NUL, which Java's form of UTF-8 never uses. */
static char *read_symbol(const struct reader *reader, uint64_t symbol)
{
	size_t length =
		target_memory_number(reader->memory, symbol + reader->facts->symbol_length, sizeof(uint16_t));
	char text[MAX_SYMBOL_BYTES];

	length = MIN(length, sizeof(text));
	if (!length ||
	    !target_memory_read(reader->memory, symbol + reader->facts->symbol_body, text, length) ||
	    memchr(text, '\0', length))
		return NULL;
	return xstrndup(text, length);
}

/* "java.lang.String.hashCode", or NULL. Sets `*check` to hotspot_method_check() of the Symbols that it read.
 */
static char *read_method_name(const struct reader *reader, uint64_t method, uint32_t *check)
{
	const struct hotspot_facts *facts = reader->facts;
	struct target_memory *memory = reader->memory;
	uint64_t const_method = target_memory_word(memory, method + facts->method_const_method);
	uint64_t index =
		target_memory_number(memory, const_method + facts->const_method_name_index, sizeof(uint16_t));
	uint64_t pool = target_memory_word(memory, const_method + facts->const_method_pool);
	uint64_t holder = target_memory_word(memory, pool + facts->pool_holder);
	uint64_t class_symbol = target_memory_word(memory, holder + facts->class_name);
	uint64_t name_symbol =
		target_memory_word(memory, pool + facts->pool_entries + index * sizeof(uint64_t));
	AUTO_FREE char *class = read_symbol(reader, class_symbol);
	AUTO_FREE char *name = read_symbol(reader, name_symbol);

	*check = hotspot_method_check(facts, target_memory_word(memory, class_symbol),
				      target_memory_word(memory, name_symbol));
	if (reader->entry_check == hotspot_unread_method_check(class_symbol, name_symbol))
		*check = reader->entry_check;
	if (!class || !name)
		return NULL;

	/* A hidden class, such as a lambda's, has its address in its name. */
	char *address = strstr(class, "+0x");

	if (address)
		*address = '\0';
	for (char *slash = class; (slash = strchr(slash, '/'));)
		*slash = '.';
	return xasprintf("%s.%s", class, name);
}

static uint64_t fresh_number(const struct reader *reader, uint64_t runtime_addr, size_t size)
{
	target_memory_expire(reader->memory, runtime_addr, size);
	return target_memory_number(reader->memory, runtime_addr, size);
}

/* Each of these sets `*check` from the JVM's memory as it is after the name was read. */

static char *read_compiled_name(const struct reader *reader, uint64_t nmethod, uint32_t *check)
{
	uint64_t method = target_memory_word(reader->memory, nmethod + reader->facts->nmethod_method);
	char *name = read_method_name(reader, method, check);

	*check = hotspot_compiled_check(
		method, fresh_number(reader, nmethod + reader->facts->nmethod_compile_id, sizeof(uint32_t)));
	return name;
}

static char *read_stub_name(const struct reader *reader, uint64_t blob, uint32_t *check)
{
	uint64_t field = blob + reader->facts->blob_name;
	uint64_t name_addr = target_memory_word(reader->memory, field);
	char text[MAX_STUB_NAME_SIZE];

	target_memory_string(reader->memory, name_addr, text, sizeof(text));
	*check = hotspot_stub_check(name_addr);
	return text[0] && fresh_number(reader, field, sizeof(uint64_t)) == name_addr ? xstrdup(text) : NULL;
}

static char *name_of(const struct reader *reader, const struct runtime_entry *entry)
{
	static const char *const fixed_names[] = {
		[HOTSPOT_CALL_STUB] = "call_stub",
		[HOTSPOT_TRAMPOLINE] = "to_interp_stub",
		[HOTSPOT_RETURNING] = "Interpreter",
	};

	if (entry->code_kind < ARRAY_LEN(fixed_names) && fixed_names[entry->code_kind])
		return xstrdup(fixed_names[entry->code_kind]);

	uint32_t check;
	AUTO_FREE char *name = entry->code_kind == HOTSPOT_STUB ? read_stub_name(reader, entry->id, &check)
			       : entry->code_kind == HOTSPOT_COMPILED
				       ? read_compiled_name(reader, entry->id, &check)
				       : read_method_name(reader, entry->id, &check);

	return check == entry->check ? TAKE(name) : NULL;
}

bool hotspot_describe(const struct hotspot_facts *facts, const struct runtime_entry *entry,
		      struct target_memory *memory, struct runtime_code *code)
{
	*code = (struct runtime_code){
		.name = name_of(&(struct reader){ facts, memory, entry->check }, entry),
		.is_compiled =
			entry->code_kind != HOTSPOT_INTERPRETED && entry->code_kind != HOTSPOT_RETURNING,
	};
	return code->name;
}
