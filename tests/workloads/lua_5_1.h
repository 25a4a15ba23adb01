/* What the workloads use of the API of Lua 5.1 and LuaJIT, so that they need no headers. */
#pragma once

#define GLOBALS (-10002)

typedef struct lua_State lua_State;

lua_State *luaL_newstate(void);
void luaL_openlibs(lua_State *state);
int luaL_loadstring(lua_State *state, const char *text);
void lua_call(lua_State *state, int arguments, int results);
int lua_pcall(lua_State *state, int arguments, int results, int handler);
void lua_getfield(lua_State *state, int table, const char *key);
void lua_setfield(lua_State *state, int table, const char *key);
void lua_pushcclosure(lua_State *state, int (*function)(lua_State *), int upvalues);
