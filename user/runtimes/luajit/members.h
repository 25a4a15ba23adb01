/* What LuaJIT's tables, closures and prototypes say of names and lines. */
#pragma once

#include "runtimes/lua/dialect.h"

extern const struct lua_dialect luajit_dialect;
