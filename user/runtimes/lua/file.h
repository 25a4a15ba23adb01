/* Recognises Lua, and finds the functions of its interpreter, which no file exports. */
#pragma once

#include "runtimes/lua/versions.h"
#include "runtimes/runtime.h"

#define LUA_NAMED_FUNCTIONS 5

/* A runtime_file's facts. */
struct lua_file {
	struct lua_facts facts; /* with ELF addresses */
	struct embedded_function named[LUA_NAMED_FUNCTIONS];
};

bool lua_recognise(struct object *object, const char *file_name, struct runtime_file *found);
