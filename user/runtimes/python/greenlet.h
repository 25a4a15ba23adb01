/*
 * The greenlet extension, which gevent and eventlet use. A greenlet runs on its thread's own stack, below the
 * frames of whoever started it, and those are soon overwritten. So the function that starts it is a root.
 */
#pragma once

#include "runtimes/runtime.h"

/* As recognise() in struct runtime. */
bool greenlet_recognise(struct object *object, const char *file_name, struct runtime_file *found);
