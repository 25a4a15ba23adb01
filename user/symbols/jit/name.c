#include "symbols/jit/name.h"

#include <ctype.h>
#include <stdarg.h>

#include "base/buffer.h"
#include "base/text.h"

static PRINTF_LIKE(2, 3) const char *keep(struct interner *strings, const char *format, ...)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	va_list args;

	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	return interner_text(strings, interner_add(strings, buffer_text(&text)));
}

/* What follows the prefix, or NULL. */
static const char *after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static const char *after_v8_kind(const char *raw)
{
	static const char *const kinds[] = { "JS:",     "LazyCompile:", "Function:", "InterpretedFunction:",
					     "Script:", "Eval:" };
	const char *rest = NULL;

	for (size_t i = 0; i < ARRAY_LEN(kinds) && !rest; i++)
		rest = after(raw, kinds[i]);
	return rest;
}

bool jit_name_is_v8(const char *raw)
{
	return after_v8_kind(raw);
}

/* Cuts ":123" off the end. */
static bool cut_number(char *text, uint32_t *number)
{
	char *colon = strrchr(text, ':');

	if (!colon || !isdigit((unsigned char)colon[1]) || colon[1 + strspn(colon + 1, "0123456789")])
		return false;
	*number = strtoul(colon + 1, NULL, 10);
	*colon = 0;
	return true;
}

/* Both a function's name ("get size") and its script's path may have spaces in them. */
static char *find_space_before_script(char *text)
{
	char *space = strstr(text, " file://");

	if (!space)
		space = strstr(text, " /");
	return space ? space : strrchr(text, ' ');
}

/* "JS:*fib /srv/hot.js:1:13". The mark is the tier: ~ interpreted, ^ baseline, + and * optimised. */
static bool tidy_v8(const char *raw, struct interner *strings, struct jit_symbol *symbol)
{
	const char *rest = after_v8_kind(raw);

	if (!rest) {
		symbol->is_interpreted = after(raw, "BytecodeHandler:") || after(raw, "Builtin:Interpreter");
		return symbol->is_interpreted;
	}
	symbol->frame.language = "javascript";
	symbol->is_interpreted = *rest == '~' || after(raw, "InterpretedFunction:");
	AUTO_FREE char *text = xstrdup(rest + strspn(rest, "~^+*'"));
	char *space = find_space_before_script(text);

	if (!space || !cut_number(space, &symbol->frame.line)) {
		symbol->frame.name = keep(strings, "%s", *text ? text : "(anonymous)");
		return true;
	}
	cut_number(space, &symbol->frame.line); /* that was the column */
	*space = 0;
	const char *path = after(space + 1, "file://") ? after(space + 1, "file://") : space + 1;
	const char *shown = *path == '/' ? basename(path) : path;

	symbol->frame.name =
		keep(strings, "%s %s:%u", *text ? text : "(anonymous)", shown, symbol->frame.line);
	symbol->frame.file = keep(strings, "%s", path);
	return true;
}

/* "Ljava/lang/String;::hashCode" or "LHot;fib(I)I", from the agents that attach to a JVM. */
static bool tidy_jvm_descriptor(const char *raw, struct interner *strings, struct jit_symbol *symbol)
{
	size_t class_end = strcspn(raw, "; ");

	if (*raw != 'L' || raw[class_end] != ';')
		return false;
	AUTO_FREE char *class = xstrndup(raw + 1, class_end - 1);
	const char *method = raw + class_end + 1;

	method += strspn(method, ":.");
	for (char *slash = class; (slash = strchr(slash, '/'));)
		*slash = '.';
	symbol->frame.name = keep(strings, "%s.%.*s", class, (int)strcspn(method, "("), method);
	symbol->frame.language = "java";
	return true;
}

/* "int Hot.fib(int)", from HotSpot itself. */
static bool tidy_jvm(const char *raw, struct interner *strings, struct jit_symbol *symbol)
{
	size_t type_len = strcspn(raw, " (");

	symbol->is_interpreted = !strcmp(raw, "Interpreter");
	if (raw[type_len] != ' ' || raw[strlen(raw) - 1] != ')')
		return symbol->is_interpreted || tidy_jvm_descriptor(raw, strings, symbol);
	const char *method = raw + type_len + 1;
	size_t len = strcspn(method, " (");

	if (method[len] != '(' || !memchr(method, '.', len))
		return false;
	symbol->frame.name = keep(strings, "%.*s", (int)len, method);
	symbol->frame.language = "java";
	return true;
}

/* "py::Shape.area:/srv/shapes.py", from `python -X perf`. */
static bool tidy_python(const char *raw, struct interner *strings, struct jit_symbol *symbol)
{
	const char *name = after(raw, "py::");
	const char *colon = name ? strchr(name, ':') : NULL;

	if (!colon || colon == name)
		return false;
	symbol->frame.name = keep(strings, "%.*s", (int)(colon - name), name);
	symbol->frame.file = colon + 1;
	symbol->frame.language = "python";
	symbol->is_interpreted = true;
	return true;
}

/* Compilers for WebAssembly put their own words around the linker's name: "wasm[0]::_ZN4shop5priceE". */
static void demangle_within(struct demangler *demangler, struct source_frame *frame)
{
	const char *name = frame->name;

	for (const char *at = name; (at = strchr(at, '_')); at++) {
		if (at > name && !strchr(": ", at[-1]))
			continue;

		AUTO_FREE char *word = xstrndup(at, strcspn(at, ":- ["));
		const char *plain = is_mangled(word) ? demangle(demangler, word) : word;

		if (!text_starts_with(word, plain)) {
			frame->name = keep(demangler->strings, "%.*s%s%s", (int)(at - name), name, plain,
					   at + strlen(word));
			frame->language = mangling_language(word);
			return;
		}
	}
}

void jit_name_tidy(const char *raw, struct demangler *demangler, struct jit_symbol *symbol)
{
	struct interner *strings = demangler->strings;

	symbol->frame = (struct source_frame){ .name = raw, .file = "" };
	if (!tidy_v8(raw, strings, symbol) && !tidy_python(raw, strings, symbol))
		tidy_jvm(raw, strings, symbol);
	/* A name with a source file is the programmer's own. */
	if (!*symbol->frame.file)
		demangle_within(demangler, &symbol->frame);
}
