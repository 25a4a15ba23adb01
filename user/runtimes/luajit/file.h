/* Recognises LuaJIT. Its interpreter is written in assembly, so every build has the same instructions. */
#pragma once

#include "runtimes/luajit/layout.h"
#include "runtimes/runtime.h"

/* A runtime_file's facts. */
struct luajit_file {
	struct luajit_facts facts; /* with ELF addresses */
	struct embedded_function interpreter;
};

bool luajit_recognise(struct object *object, const char *file_name, struct runtime_file *found);
