/* Go's frames are native code, which the unwinder knows. This runtime adds what only its memory has. */
#include "runtimes/go/goroutines.h"

static bool recognise(struct object *object, const char *file_name __attribute__((unused)),
		      struct runtime_file *found)
{
	struct go_file file = { .object = object };

	if (!object_section_header(object, ".go.buildinfo"))
		return false;
	found->facts = xmemdup(&file, sizeof(file));
	found->needs_no_walk = true;
	return true;
}

static void attach(struct runtime_instance *instance)
{
	instance->is_ready = true;
}

static void detach(struct runtime_instance *instance)
{
	goroutines_free(instance->state);
}

const struct runtime go_runtime = {
	.language = "go",
	.recognise = recognise,
	.attach = attach,
	.detach = detach,
	.tasks = &goroutine_reader,
};
