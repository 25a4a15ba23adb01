/*
 * Names the frames of Lua and of LuaJIT. A function gets the name that its call uses, as in a traceback.
 * Where that gives none, it gets the name under which it was defined or is stored.
 */
#pragma once

#include "runtimes/lua/dialect.h"

/* The functions of struct runtime that both share. */
void lua_attach_names(struct runtime_instance *instance, const struct lua_dialect *dialect);
void lua_detach_names(struct runtime_instance *instance);
bool lua_describe(const struct runtime_instance *instance, const struct runtime_entry *entry,
		  struct cursor sent, struct target_memory *memory, struct runtime_code *code);
uint32_t lua_line_at(const struct runtime_code *code, uint32_t position);
