#include "runtimes/ruby/names.h"

#include "runtimes/ruby/layout.h"

/* A label ends with its method's name, after such words as `rescue in block (2 levels) in `. */
static const char *method_in(const char *label)
{
	for (const char *next; (next = strstr(label, " in "));)
		label = next + strlen(" in ");
	return label;
}

static char *qualified(const char *label, const char *owner, bool is_singleton)
{
	const char *method = method_in(label);

	/* The path of a class that has no name holds an address: #<Class:0x7f00>::Inner. */
	if (!owner[0] || owner[0] == '#')
		return xstrdup(label);
	return xasprintf("%.*s%s%c%s", (int)(method - label), label, owner, is_singleton ? '.' : '#', method);
}

bool ruby_name_code(unsigned int code_kind, struct cursor sent, struct runtime_code *code)
{
	struct runtime_text texts[RUBY_TEXTS];

	if (cursor_left(&sent) < sizeof(texts))
		return false;
	memcpy(texts, sent.at, sizeof(texts));

	AUTO_FREE char *label = runtime_text_decode(&texts[RUBY_LABEL]);
	AUTO_FREE char *owner = runtime_text_decode(&texts[RUBY_OWNER]);
	AUTO_FREE char *path = runtime_text_decode(&texts[RUBY_PATH]);

	if (!label || !label[0] || !owner || !path)
		return false;
	*code = (struct runtime_code){
		.name = qualified(label, owner, code_kind & RUBY_SINGLETON),
		.file = path[0] ? TAKE(path) : NULL,
		.is_native = code_kind & RUBY_C_METHOD,
	};
	return true;
}
