/* What the prototypes of Lua 5.1 to 5.4 say of names and lines. */
#pragma once

#include "runtimes/lua/dialect.h"

/* A string of the target's as a name. */
struct lua_name lua_string_name(runtime_host *host, uint64_t string, enum lua_origin origin);

struct lua_name lua_upvalue_name(runtime_host *host, uint64_t prototype, unsigned int index);

/* Appends the functions that the prototype defines. */
void lua_list_definitions(runtime_host *host, uint64_t prototype, lua_member_list *members);

/* As in struct lua_dialect. */
void lua_read_lines(runtime_host *host, uint64_t prototype, number_list *lines);
struct lua_name lua_name_call(runtime_host *host, const struct lua_function *caller);
