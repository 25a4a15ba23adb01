#include "runtimes/lookup.h"

#include <fnmatch.h>

#include "runtimes/table.h"

#define DECLARE(name, parts) extern const struct runtime name##_runtime;
#define POINTER(name, parts) &name##_runtime,

RUNTIMES(DECLARE)

static const struct runtime *const runtimes[RUNTIME_COUNT] = { RUNTIMES(POINTER) };

_Static_assert(RUNTIME_COUNT < 32, "sets of runtimes are 32 bits");

void runtime_recognise(struct object *object, const char *file_name, struct runtime_file *found)
{
	*found = (struct runtime_file){ 0 };
	for (unsigned int kind = 0; kind < RUNTIME_COUNT; kind++) {
		if (runtimes[kind]->recognise(object, file_name, found)) {
			found->runtime = found->problem || found->is_extension ? NULL : runtimes[kind];
			found->kind = kind;
			return;
		}
	}
}

uint32_t runtimes_suggested_by(const char *path)
{
	/* Without the " (deleted)" of a file that an upgrade has replaced. */
	AUTO_FREE char *name = xstrndup(basename(path), strcspn(basename(path), " "));
	uint32_t kinds = 0;

	for (unsigned int kind = 0; kind < RUNTIME_COUNT; kind++) {
		const char *const *patterns = runtimes[kind]->usual_names;

		for (size_t i = 0; i < ARRAY_LEN(runtimes[kind]->usual_names) && patterns[i]; i++)
			if (!fnmatch(patterns[i], name, 0))
				kinds |= 1U << kind;
	}
	return kinds;
}
