/*
 * reenters_lua OUTER INNER CALLED: a coroutine calls C, which calls the function CALLED in the Lua thread
 * that resumed it. OUTER and INNER are "call" or "pcall", for the first call into Lua and for that one.
 *
 * The call passes through relay0.so, or through the next of that series once it exists. A library that is new
 * has no unwind table yet. The calls are brief, so that many samples fall where one begins or ends.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "lua_5_1.h"

static const char program[] = "function burn() local n = 0 for i = 1, 3 do n = (n * 31 + 1) % 1009 end end\n"
			      "function called_back() burn() end\n"
			      "function resumes_again() coroutine.resume(coroutine.create(called_back)) end\n"
			      "function body() while true do call_back() end end\n"
			      "function resumer() coroutine.resume(coroutine.create(body)) end\n";

static lua_State *main_state;
static const char *inner;
static const char *called;
static void (*relay)(void (*function)(void));

static void call(const char *how, const char *function)
{
	lua_getfield(main_state, GLOBALS, function);
	if (strcmp(how, "pcall") == 0)
		lua_pcall(main_state, 0, 0, 0);
	else
		lua_call(main_state, 0, 0);
}

static void reenter(void)
{
	call(inner, called);
}

static void load_next_relay(void)
{
	static int libraries;
	char path[32];

	snprintf(path, sizeof(path), "./relay%d.so", libraries);

	void *library = dlopen(path, RTLD_NOW);

	if (library) {
		relay = dlsym(library, "relay");
		libraries++;
	}
}

static int call_back(lua_State *coroutine __attribute__((unused)))
{
	static unsigned int calls;

	if (calls++ % 4096 == 0)
		load_next_relay();
	if (relay)
		relay(reenter);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	inner = argv[2];
	called = argv[3];
	main_state = luaL_newstate();
	luaL_openlibs(main_state);
	lua_pushcclosure(main_state, call_back, 0);
	lua_setfield(main_state, GLOBALS, "call_back");
	luaL_loadstring(main_state, program);
	lua_call(main_state, 0, 0);
	fclose(fopen("ready", "w"));
	call(argv[1], "resumer");
	return 1;
}
