#include "runtimes/perl/code.h"

#include <string.h>

#include "base/text.h"

/* A key is in Latin-1, unless its flags say otherwise. */
static char *decode_key(struct runtime_text *key)
{
	if (key->size >= 2 && key->size <= RUNTIME_TEXT_SIZE) {
		key->width = ((const uint8_t *)key->words)[key->size - 1] & PERL_HEK_UTF8 ? 0 : 1;
		key->size -= 2;
	}
	return runtime_text_decode(key);
}

static char *name_sub(struct perl_code *sent, const char *file)
{
	AUTO_FREE char *name = decode_key(&sent->texts[PERL_TEXT_NAME]);
	AUTO_FREE char *package = decode_key(&sent->texts[PERL_TEXT_PACKAGE]);
	const char *separator = package && *package ? "::" : "";

	if (!name || !package || !*name)
		return NULL;
	if (!sent->anonymous_line || strcmp(name, "__ANON__") != 0)
		return xasprintf("%s%s%s", package, separator, name);
	/* As Perl's debugger names it. */
	return xasprintf("%s%s%s[%s:%u]", package, separator, name, *file ? basename(file) : "(eval)",
			 (unsigned int)sent->anonymous_line);
}

bool perl_parse_code(enum perl_code_kind kind, const void *attachment, size_t size, struct runtime_code *code)
{
	struct perl_code sent;

	if (size != sizeof(sent))
		return false;
	memcpy(&sent, attachment, size);

	AUTO_FREE char *file = runtime_text_decode(&sent.texts[PERL_TEXT_FILE]);
	char *name = !file                    ? NULL
		     : kind == PERL_CODE_SUB  ? name_sub(&sent, file)
		     : kind == PERL_CODE_MAIN ? xstrdup("<main>")
					      : runtime_text_decode(&sent.texts[PERL_TEXT_NAME]);

	if (!name || !*name) {
		free(name);
		return false;
	}
	/* For a moment after a `die`, the current statement may be in another file. */
	if (kind == PERL_CODE_REQUIRED && !text_ends_with(file, name))
		*file = 0;
	*code = (struct runtime_code){ .name = name,
				       .file = *file || kind == PERL_CODE_SUB
						       ? xstrdup(*file ? file : "(eval)")
						       : NULL,
				       .first_line = sent.anonymous_line };
	return true;
}
