#include "runtimes/php/code.h"

#include <string.h>

#include "runtimes/php/layout.h"

bool php_parse_code(const void *attachment, size_t size, struct runtime_code *code)
{
	struct php_code sent;

	if (size != sizeof(sent))
		return false;
	memcpy(&sent, attachment, size);

	AUTO_FREE char *name = runtime_text_decode(&sent.texts[PHP_TEXT_NAME]);
	/* After a zero byte, an anonymous class's name goes on with its file. */
	AUTO_FREE char *class = runtime_text_decode(&sent.texts[PHP_TEXT_CLASS]);
	AUTO_FREE char *file = runtime_text_decode(&sent.texts[PHP_TEXT_FILE]);

	if (!name || !class || !file || (!*name && !*basename(file)))
		return false;
	/* The top level of a file has no name, and has the class of the method that included it. */
	*code = (struct runtime_code){
		.name = !*name   ? xstrdup(basename(file))
			: *class ? xasprintf("%s::%s", class, name)
				 : xstrdup(name),
		.file = *file ? xstrdup(file) : NULL,
		.first_line = sent.first_line,
		.is_native = !*file,
	};
	return true;
}
