/* Embeds Lua 5.1 or LuaJIT, with a state in each of two threads. Each calls Lua in another way. */
#include <pthread.h>
#include <stdio.h>

#include "lua_5_1.h"

static const char program[] = "function burn() local n = 0 while true do n = (n * 31 + 1) % 1009 end end\n"
			      "function guarded() burn() end\n"
			      "function unguarded() burn() end\n";

static lua_State *new_state_with(const char *function)
{
	lua_State *state = luaL_newstate();

	luaL_openlibs(state);
	luaL_loadstring(state, program);
	lua_call(state, 0, 0);
	lua_getfield(state, GLOBALS, function);
	return state;
}

static void *with_pcall(void *unused)
{
	lua_pcall(new_state_with("guarded"), 0, 0, 0);
	return unused;
}

static void *with_call(void *unused)
{
	lua_call(new_state_with("unguarded"), 0, 0);
	return unused;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, with_pcall, NULL);
	pthread_create(&thread, NULL, with_call, NULL);
	fclose(fopen("ready", "w"));
	for (volatile unsigned int turns = 0;; turns++)
		continue;
}
