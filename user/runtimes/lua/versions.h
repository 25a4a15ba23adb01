/* What differs between the versions of Lua. */
#pragma once

#include "runtimes/lua/layout.h"

struct lua_version {
	struct lua_layout layout;
	struct lua_opcodes opcodes;
};

/* False if that release cannot be read. */
bool lua_find_version(unsigned int minor, unsigned int patch, struct lua_version *version);
