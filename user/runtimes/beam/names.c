#include "runtimes/beam/names.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"

#define ELIXIR_PREFIX "Elixir."
#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

enum {
	ATOMS_PER_PAGE = 1024,
	ATOM_INDEX = 16,
	ATOM_LENGTH = 24,
	ATOM_NAME = 32,
	MAX_ATOM_BYTES = 4 * 255,
	MAX_STRING_LENGTH = 4096,

	TAG_LIST = 1,
	TAG_BOXED = 2,
	TAG_SMALL = 0xf,
	SUB_BITS_HEADER = 0x124,
};

/* A short binary holds its bytes, after its header and its size. A longer one points at them. */
static uint64_t bytes_of_binary(struct target_memory *memory, uint64_t term)
{
	uint64_t binary = term - TAG_BOXED;

	if (target_memory_word(memory, binary) != SUB_BITS_HEADER)
		return binary + 16;
	return target_memory_word(memory, binary + 8) & ~3ULL;
}

char *beam_atom_text(const struct beam_atoms *atoms, struct target_memory *memory, uint64_t index)
{
	uint64_t pages = target_memory_word(memory, atoms->pages_addr);
	uint64_t page = target_memory_word(memory, pages + index / ATOMS_PER_PAGE * 8);
	uint64_t atom = target_memory_word(memory, page + index % ATOMS_PER_PAGE * 8);
	uint64_t name = target_memory_word(memory, atom + ATOM_NAME);
	size_t length = target_memory_number(memory, atom + ATOM_LENGTH, sizeof(uint16_t));
	char text[MAX_ATOM_BYTES];

	if (!name || length > sizeof(text) ||
	    target_memory_number(memory, atom + ATOM_INDEX, sizeof(uint32_t)) != index ||
	    !target_memory_read(memory, atoms->are_binaries ? bytes_of_binary(memory, name) : name, text,
				length))
		return NULL;
	return xstrndup(text, length);
}

char *beam_string_text(struct target_memory *memory, uint64_t term)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	for (size_t length = 0; (term & 3) == TAG_LIST; length++) {
		uint64_t cell[2];

		if (length == MAX_STRING_LENGTH ||
		    !target_memory_read(memory, term - TAG_LIST, cell, sizeof(cell)) ||
		    (cell[0] & TAG_SMALL) != TAG_SMALL)
			return NULL;
		text_append_code_point(&text, cell[0] >> 4);
		term = cell[1];
	}
	return text.len ? buffer_take(&text) : NULL;
}

static void append_quoted(struct buffer *name, const char *text, size_t length, char quote)
{
	buffer_putc(name, quote);
	for (size_t i = 0; i < length; i++) {
		if (text[i] == quote || text[i] == '\\')
			buffer_putc(name, '\\');
		buffer_putc(name, text[i]);
	}
	buffer_putc(name, quote);
}

static bool is_reserved_word(const char *atom)
{
	static const char *const words[] = { "after",  "and",     "andalso", "band", "begin", "bnot", "bor",
					     "bsl",    "bsr",     "bxor",    "case", "catch", "cond", "div",
					     "end",    "fun",     "if",      "let",  "not",   "of",   "or",
					     "orelse", "receive", "rem",     "try",  "when",  "xor" };

	for (size_t i = 0; i < ARRAY_LEN(words); i++)
		if (!strcmp(atom, words[i]))
			return true;
	return false;
}

static void append_erlang_atom(struct buffer *name, const char *atom)
{
	if (islower((uint8_t)*atom) && !atom[strspn(atom, LETTERS_AND_DIGITS "@")] && !is_reserved_word(atom))
		buffer_puts(name, atom);
	else
		append_quoted(name, atom, strlen(atom), '\'');
}

/* An identifier or an operator needs no quotes. */
static bool is_plain_in_elixir(const char *text, size_t length)
{
	size_t at = 0;

	if (length && strspn(text, "+-*/=<>!&|^~@.\\") >= length)
		return true;
	if (!length || isupper((uint8_t)*text) || isdigit((uint8_t)*text))
		return false;
	while (at < length && (isalnum((uint8_t)text[at]) || text[at] == '_' || (text[at] & 0x80)))
		at++;
	return at == length || (at && at + 1 == length && strchr("?!", text[at]));
}

static void append_elixir_call(struct buffer *name, const char *module, const char *function, size_t length,
			       unsigned long arity)
{
	buffer_printf(name, "%s.", module + strlen(ELIXIR_PREFIX));
	if (is_plain_in_elixir(function, length))
		buffer_append(name, function, length);
	else
		append_quoted(name, function, length, '"');
	buffer_printf(name, "/%lu", arity);
}

/* The compiler calls the first anonymous function in map/2 "-map/2-fun-0-". */
static void append_elixir_name(struct buffer *name, const char *module, const char *function,
			       unsigned int arity)
{
	const char *slash = strrchr(function, '/');
	char outer_arity[4];
	int length = 0;

	if (*function == '-' && slash &&
	    sscanf(slash, "/%3[0-9]-%*[^-]-%*[^-]-%n", outer_arity, &length) == 1 && length &&
	    !slash[length]) {
		buffer_printf(name, "anonymous fn/%u in ", arity);
		append_elixir_call(name, module, function + 1, slash - function - 1,
				   strtoul(outer_arity, NULL, 10));
	} else {
		append_elixir_call(name, module, function, strlen(function), arity);
	}
}

char *beam_function_name(const char *module, const char *function, unsigned int arity)
{
	struct buffer name = { 0 };

	if (text_starts_with(module, ELIXIR_PREFIX)) {
		append_elixir_name(&name, module, function, arity);
	} else {
		append_erlang_atom(&name, module);
		buffer_putc(&name, ':');
		append_erlang_atom(&name, function);
		buffer_printf(&name, "/%u", arity);
	}
	return buffer_take(&name);
}
