#include "runtimes/lua/dialect.h"

#include <string.h>

bool lua_function_exists(const struct lua_dialect *dialect, runtime_host *host,
			 const struct lua_function *function)
{
	target_memory_expire(host->memory, 0, SIZE_MAX);
	*lua_frames(host) = (struct lua_frames){ 0 };
	return dialect->read_prototype(host, function->prototype) &&
	       lua_frames(host)->current.key == function->key;
}

struct lua_name lua_read_name(runtime_host *host, uint64_t address, uint64_t size, enum lua_origin origin)
{
	struct lua_name name = { 0 };

	if (!size || size >= sizeof(name.text) || !host_read(host, name.text, size, address))
		return name;
	/* This also refuses names like "(for state)", and most of what was freed. */
	if (strspn(name.text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == size)
		name.origin = origin;
	return name;
}
