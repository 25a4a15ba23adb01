#include "runtimes/runtime.h"

#include "runtimes/python/python.h"

static const struct runtime *const runtimes[] = {
	&python_runtime,
};

void runtime_recognise(struct object *object, const char *file_name, struct interpreter *found)
{
	*found = (struct interpreter){ 0 };
	for (size_t i = 0; i < ARRAY_LEN(runtimes); i++) {
		if (runtimes[i]->recognise(object, file_name, found)) {
			found->runtime = found->problem ? NULL : runtimes[i];
			return;
		}
	}
}
