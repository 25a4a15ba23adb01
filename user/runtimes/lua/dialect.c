#include "runtimes/lua/dialect.h"

#include <string.h>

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
