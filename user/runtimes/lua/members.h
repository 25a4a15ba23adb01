/* How the tables and closures of Lua 5.1 to 5.4 lead to functions. */
#pragma once

#include "runtimes/lua/dialect.h"

extern const struct lua_dialect lua_dialect;
