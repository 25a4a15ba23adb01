#include "runtimes/python/thread_names.h"

#include "base/text.h"

#define MAX_INTERPRETERS 64
#define MAX_DICT_ENTRIES 32768 /* for one name, so that no target can hold up the recording */
/* A pthread_t is the thread pointer, or on arm64 lies just below it. */
#define CONTROL_BLOCK_REACH 4095

/* It maps each thread's pthread_t to its Thread object, and lasts as long as its interpreter. */
static uint64_t table_of(struct python_thread_names *names, struct python_reader *reader,
			 uint64_t interpreter)
{
	uint64_t table = hashmap_get(&names->tables, interpreter);

	if (table)
		return table;

	uint64_t modules =
		target_memory_word(reader->memory, interpreter + reader->layout->interpreter_modules);
	uint64_t module = python_dict_item(reader, modules, "threading");

	if (module)
		table = python_dict_item(
			reader, target_memory_word(reader->memory, module + reader->layout->module_dict),
			"_active");
	if (names->tables.len >= MAX_INTERPRETERS)
		hashmap_free(&names->tables);
	if (table)
		hashmap_put(&names->tables, interpreter, table);
	return table;
}

char *python_thread_name(struct python_thread_names *names, const struct python_facts *facts,
			 struct target_memory *memory, uint64_t thread_pointer)
{
	struct python_reader reader = { &facts->layout, memory, MAX_DICT_ENTRIES, NULL };
	uint64_t interpreter =
		target_memory_word(memory, facts->runtime_addr + facts->layout.runtime_interpreters);
	char *found = NULL;

	/* A newer interpreter calls the thread that made it "MainThread". The oldest comes last, and knows
	 * better. */
	for (size_t i = 0; interpreter && i < MAX_INTERPRETERS; i++) {
		uint64_t table = table_of(names, &reader, interpreter);
		uint64_t thread =
			table ? python_dict_item_by_hash(&reader, table, thread_pointer - CONTROL_BLOCK_REACH,
							 thread_pointer)
			      : 0;
		AUTO_FREE char *name =
			thread ? python_string(&reader, python_attribute(&reader, thread, "_name")) : NULL;

		/* That is what it calls a thread that a library has started, whose own name says more. */
		if (name && !text_starts_with(name, "Dummy-")) {
			free(found);
			found = TAKE(name);
		}
		interpreter = target_memory_word(memory, interpreter + facts->layout.interpreter_next);
	}
	return found;
}

void python_thread_names_free(struct python_thread_names *names)
{
	hashmap_free(&names->tables);
}
