/* Embeds Lua 5.1 or LuaJIT, with a state in each of three threads. Each calls Lua in another way. */
#include <pthread.h>
#include <stdio.h>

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

static const char program[] = "function burn() local n = 0 while true do n = (n * 31 + 1) % 1009 end end\n"
			      "function guarded() burn() end\n"
			      "function unguarded() burn() end\n"
			      "function called_back() burn() end\n"
			      "function resumer() coroutine.wrap(function() call_back() end)() end\n";

static __thread lua_State *main_state;

/* From a coroutine into the thread that resumed it. */
static int call_back(lua_State *coroutine __attribute__((unused)))
{
	lua_getfield(main_state, GLOBALS, "called_back");
	lua_pcall(main_state, 0, 0, 0);
	return 0;
}

static void push_function(const char *name)
{
	main_state = luaL_newstate();
	luaL_openlibs(main_state);
	lua_pushcclosure(main_state, call_back, 0);
	lua_setfield(main_state, GLOBALS, "call_back");
	luaL_loadstring(main_state, program);
	lua_call(main_state, 0, 0);
	lua_getfield(main_state, GLOBALS, name);
}

static void *with_pcall(void *unused)
{
	push_function("guarded");
	lua_pcall(main_state, 0, 0, 0);
	return unused;
}

static void *with_call(void *unused)
{
	push_function("unguarded");
	lua_call(main_state, 0, 0);
	return unused;
}

static void *with_reentry(void *unused)
{
	push_function("resumer");
	lua_pcall(main_state, 0, 0, 0);
	return unused;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, with_pcall, NULL);
	pthread_create(&thread, NULL, with_call, NULL);
	pthread_create(&thread, NULL, with_reentry, NULL);
	fclose(fopen("ready", "w"));
	for (volatile unsigned int turns = 0;; turns++)
		continue;
}
