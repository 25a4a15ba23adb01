/* Lua 5.1 to 5.4: its place in a process, and which of its functions only dispatch. */

#include <string.h>

#include "profile/classify/wildcards.h"
#include "runtimes/lua/file.h"
#include "runtimes/lua/members.h"
#include "runtimes/lua/names.h"

#include "runtimes/lua/walk.h"

static void attach(struct runtime_instance *instance)
{
	struct runtime_description *description = &instance->description;
	struct lua_facts facts = ((const struct lua_file *)instance->file->facts)->facts;

	facts.loop.start += instance->bias;
	facts.protected_call.start += instance->bias;
	facts.resume.start += instance->bias;
	memcpy(description->facts, &facts, sizeof(facts));
	description->watched_offset = facts.loop.start - description->code_start;
	description->watched_size = facts.loop.size;
	lua_attach_names(instance, &lua_dialect);
}

static enum native_role role_of(const char *name)
{
	if (wildcards_match(ANY_OF("luaC_step", "luaC_forcestep", "luaC_fullgc", "lua_gc", "lua_load"), name))
		return ROLE_SERVICE;
	/* A stripped file has no name for a library function, but Lua's own frame has one. */
	return wildcards_match(ANY_OF("[[]lua*", "[[]liblua*", "luaV_execute*", "luaD_*", "luaB_*",
				      "auxresume", "precallC", "f_call", "luaT_call*", "lua_call",
				      "lua_callk", "lua_pcall", "lua_pcallk", "lua_resume"),
			       name)
		       ? ROLE_DISPATCH
		       : ROLE_OTHER;
}

const struct runtime lua_runtime = {
	.language = "lua",
	.unknown_frame = "[lua]",
	.usual_names = { "lua", "lua[5-]*", "liblua[5.-]*", "redis-server" },
	.recognise = lua_recognise,
	.attach = attach,
	.detach = lua_detach_names,
	.describe = lua_describe,
	.line_at = lua_line_at,
	.role_of = role_of,
	.add_frames = lua_add_frames,
};
