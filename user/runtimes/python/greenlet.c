#include "runtimes/python/greenlet.h"

#include "base/text.h"
#include "runtimes/python/functions.h"

bool greenlet_recognise(struct object *object, const char *file_name, struct runtime_file *found)
{
	/* Python imports an extension by its file's name. */
	if (!text_starts_with(file_name + (file_name[0] == '_'), "greenlet."))
		return false;

	/* It passes the arguments of the first switch to the greenlet's function. */
	struct function_extent start = functions_only_caller(object, "PyObject_Call");

	if (!start.size)
		return false;
	found->facts = xmemdup(&(struct embedded_function){ start.elf_addr, start.size, "[greenlet]" },
			       sizeof(struct embedded_function));
	found->embedded = (struct embedded_code){ found->facts, 1, embedded_add_root_row };
	found->is_extension = true;
	return true;
}
