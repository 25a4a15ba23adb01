#include "runtimes/ruby/process.h"

#include "runtimes/ruby/objects.h"

/* Ruby makes the symbols that we need as it starts. */
#define EARLY_SYMBOLS 1024
#define MAX_VM_BYTES 2048

/* The walk's own functions do the reading, with the facts that are being tried. */
static struct ruby_facts *tried_facts(runtime_host *host)
{
	return (struct ruby_facts *)host->runtime.description.facts;
}

static bool string_is(runtime_host *host, uint64_t string, const char *expected)
{
	const struct runtime_text *text = (const struct runtime_text *)host->attachment_bytes;

	return ruby_read_string(host, string, 0) && text->size == strlen(expected) &&
	       !memcmp(text->words, expected, text->size);
}

static bool find_symbols(runtime_host *host, const struct ruby_file *file, uint64_t bias)
{
	for (size_t i = 0; i < file->symbol_table_count; i++) {
		tried_facts(host)->symbols = file->symbol_tables[i] + bias;
		if (string_is(host, ruby_symbol_string(host, tried_facts(host)->symbols, '+'), "+"))
			return true;
	}
	return false;
}

/* 0 if there is none. */
static uint32_t find_serial(runtime_host *host, const char *name)
{
	for (uint32_t serial = 1; serial < EARLY_SYMBOLS; serial++)
		if (string_is(host, ruby_symbol_string(host, tried_facts(host)->symbols, serial), name))
			return serial;
	return 0;
}

/* A class's own class is its singleton class, so this needs both the path and the attached object. */
static bool names_classes(runtime_host *host, uint64_t known_class)
{
	uint64_t singleton = runtime_word(host, known_class + RB_OBJECT_CLASS * sizeof(uint64_t));

	return string_is(host, ruby_owner_path(host, singleton), "UnboundMethod");
}

/* The VM points at the array of shapes, and then at the root shape, which is its first. Where it does that
 * depends on the size of the C library's locks. */
static bool find_shapes(runtime_host *host, uint64_t vm, uint64_t known_class)
{
	for (uint64_t at = vm; at - vm < MAX_VM_BYTES; at += sizeof(uint64_t)) {
		tried_facts(host)->shapes = runtime_word(host, at);
		if (tried_facts(host)->shapes == runtime_word(host, at + sizeof(uint64_t)) &&
		    names_classes(host, known_class))
			return true;
	}
	return false;
}

/* 0 if the accessor is empty. */
static uint64_t last_address(const struct accessor *accessor, uint64_t bias, struct target_memory *memory)
{
	uint64_t address = accessor->count ? accessor->elf_addr + bias + accessor->offsets[0] : 0;

	for (size_t i = 1; i < accessor->count; i++)
		address = target_memory_word(memory, address) + accessor->offsets[i];
	return address;
}

enum ruby_search ruby_find_facts(const struct ruby_file *file, uint64_t bias, struct target_memory *memory,
				 struct ruby_facts *facts)
{
	uint64_t known_class = target_memory_word(memory, file->known_class + bias);

	if (!known_class)
		return RUBY_NOT_STARTED;

	AUTO_FREE runtime_host *host = NEW(runtime_host);
	struct ruby_facts *tried = tried_facts(host);

	host->memory = memory;
	tried->layout = file->layout;
	if (file->current_context)
		tried->current_context = file->current_context + bias;
	else if (!tls_resolve(&file->own_context, bias, memory, &tried->own_context))
		return RUBY_NOT_FOUND;
	if (!find_symbols(host, file, bias))
		return RUBY_NOT_FOUND;
	if (!file->layout.class_path) {
		tried->path_serial = find_serial(host, "__classpath__");
		tried->attached_serial = find_serial(host, "__attached__");
	}
	if (file->layout.class_values
		    ? !find_shapes(host, runtime_word(host, file->current_vm + bias), known_class)
		    : !names_classes(host, known_class))
		return RUBY_NOT_FOUND;
	tried->collector_flags = last_address(&file->during_gc, bias, memory);
	tried->thread_blocking = file->thread_blocking;
	*facts = *tried;
	return RUBY_FOUND;
}
