#include "runtimes/hotspot/names.h"

#define MAX_SYMBOL_BYTES 512
#define MAX_STUB_NAME_SIZE 64

struct reader {
	const struct hotspot_facts *facts;
	const struct name_layout *layout;
	struct target_memory *memory;
};

struct name_layout hotspot_name_layout(struct vm_structs *vm)
{
	return (struct name_layout){
		.const_method_constants = vm_structs_get(vm, "ConstMethod::_constants"),
		.pool_holder = vm_structs_get(vm, "ConstantPool::_pool_holder"),
		.pool_entries = vm_structs_get(vm, "ConstantPool"),
		.class_name = vm_structs_get(vm, "Klass::_name"),
		.symbol_length = vm_structs_get(vm, "Symbol::_length"),
		.symbol_body = vm_structs_get(vm, "Symbol::_body"),
	};
}

/* NULL unless the text is there and has no NUL, which Java's form of UTF-8 never uses. */
static char *read_symbol(const struct reader *reader, uint64_t symbol)
{
	size_t length = target_memory_number(reader->memory, symbol + reader->layout->symbol_length,
					     sizeof(uint16_t));
	char text[MAX_SYMBOL_BYTES];

	length = MIN(length, sizeof(text));
	if (!length ||
	    !target_memory_read(reader->memory, symbol + reader->layout->symbol_body, text, length) ||
	    memchr(text, '\0', length))
		return NULL;
	return xstrndup(text, length);
}

/* "java.lang.String.hashCode", or NULL. */
static char *read_method_name(const struct reader *reader, uint64_t method)
{
	struct target_memory *memory = reader->memory;
	uint64_t const_method = target_memory_word(memory, method + reader->facts->method_const_method);
	uint64_t index = target_memory_number(memory, const_method + reader->facts->const_method_name_index,
					      sizeof(uint16_t));
	uint64_t pool = target_memory_word(memory, const_method + reader->layout->const_method_constants);
	uint64_t holder = target_memory_word(memory, pool + reader->layout->pool_holder);
	AUTO_FREE char *class =
		read_symbol(reader, target_memory_word(memory, holder + reader->layout->class_name));
	AUTO_FREE char *name =
		read_symbol(reader, target_memory_word(memory, pool + reader->layout->pool_entries +
								       index * sizeof(uint64_t)));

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

/* Whether the entry's code is, at this moment, still at its address, and is that of `method`. */
static bool is_still_there(const struct reader *reader, const struct runtime_entry *entry, uint64_t method)
{
	const struct hotspot_facts *facts = reader->facts;

	if (entry->code_kind == HOTSPOT_COMPILED)
		return entry->check ==
		       hotspot_compiled_check(
			       method,
			       fresh_number(reader, entry->id + facts->nmethod_compile_id, sizeof(uint32_t)));

	uint64_t const_method = fresh_number(reader, method + facts->method_const_method, sizeof(uint64_t));

	return entry->check ==
	       hotspot_method_check(
		       const_method,
		       fresh_number(reader, const_method + facts->const_method_name_index, sizeof(uint32_t)));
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
	if (entry->code_kind == HOTSPOT_STUB) {
		char text[MAX_STUB_NAME_SIZE];

		target_memory_string(reader->memory, entry->id, text, sizeof(text));
		return text[0] ? xstrdup(text) : NULL;
	}

	uint64_t method =
		entry->code_kind == HOTSPOT_COMPILED
			? target_memory_word(reader->memory, entry->id + reader->facts->nmethod_method)
			: entry->id;
	AUTO_FREE char *name = read_method_name(reader, method);

	return name && is_still_there(reader, entry, method) ? TAKE(name) : NULL;
}

bool hotspot_describe(const struct hotspot_facts *facts, const struct name_layout *layout,
		      const struct runtime_entry *entry, struct target_memory *memory,
		      struct runtime_code *code)
{
	*code = (struct runtime_code){
		.name = name_of(&(struct reader){ facts, layout, memory }, entry),
		.is_compiled =
			entry->code_kind != HOTSPOT_INTERPRETED && entry->code_kind != HOTSPOT_RETURNING,
	};
	return code->name;
}
