/* LuaJIT: its place in a process, and which of its functions only dispatch. */

#include <string.h>

#include "profile/classify/wildcards.h"
#include "runtimes/lua/names.h"
#include "runtimes/luajit/file.h"
#include "runtimes/luajit/members.h"

#include "runtimes/luajit/walk.h"

/* A trace jumps to the interpreter, so it lies this near. */
#define JUMP_REACH (1ULL << 31)

static void attach(struct runtime_instance *instance)
{
	struct runtime_description *description = &instance->description;
	struct luajit_facts facts = ((const struct luajit_file *)instance->file->facts)->facts;

	facts.loop.start += instance->bias;
	facts.helpers.start += instance->bias;
	facts.callback.start += instance->bias;
	facts.entry.start += instance->bias;
	facts.exit.start += instance->bias;
	memcpy(description->facts, &facts, sizeof(facts));
	description->watched_offset = facts.loop.start - description->code_start;
	description->watched_size = facts.loop.size;
	instance->generated_start = facts.loop.start - MIN(facts.loop.start, JUMP_REACH);
	instance->generated_end = facts.loop.start + JUMP_REACH;
	instance->is_ready = true;
	lua_attach_names(instance, &luajit_dialect);
}

static bool describe(const struct runtime_instance *instance, const struct runtime_entry *entry,
		     struct cursor sent, struct target_memory *memory, struct runtime_code *code)
{
	if (entry->code_kind == LUAJIT_FUNCTION)
		return lua_describe(instance, entry, sent, memory, code);
	if (entry->code_kind == LUAJIT_TRACE)
		*code = (struct runtime_code){ .name = xstrdup("[LuaJIT trace]"),
					       .is_compiled = true,
					       .is_dispatch = true };
	else
		*code = (struct runtime_code){ .name = xstrdup(entry->code_kind == LUAJIT_COLLECTOR
								       ? "[Lua garbage collection]"
								       : "[LuaJIT compiler]"),
					       .is_label = true };
	return true;
}

/*
 * Where BPF's native walk ended early, the walk has followed one thread's links. Those pass over the calls of
 * any other thread, so the groups count only up to the first call of the loop that lacks its own.
 */
static bool sift_frames(const struct runtime_instance *instance __attribute__((unused)),
			runtime_entry_list *entries, struct native_stack native,
			struct target_memory *memory __attribute__((unused)))
{
	size_t group = 0;
	size_t frame = 0;

	for (size_t i = 0; i < entries->len; i++) {
		if (entries->items[i].type != ENTRY_ANCHOR)
			continue;
		/* A label has an anchor of its own. */
		if (entries->items[group].code_kind == LUAJIT_FUNCTION) {
			while (frame < native.count && !native.frames[frame].is_loop)
				frame++;
			if (++frame < native.count &&
			    native.frames[frame].stack_pointer != (uint32_t)(entries->items[i].id + 8)) {
				entries->len = group;
				return false;
			}
		}
		group = i + 1;
	}
	return true;
}

static enum native_role role_of(const char *name)
{
	if (wildcards_match(ANY_OF("lua_gc", "lua_load*"), name))
		return ROLE_SERVICE;
	/* A stripped file has no name for a library function, but Lua's own frame has one. */
	return wildcards_match(ANY_OF("[[]luajit*", "[[]libluajit*", "lj_vm*", "lj_BC_*", "lj_ff*", "lj_cf_*",
				      "lj_cont_*", "lua_call", "lua_pcall", "lua_cpcall", "lua_resume"),
			       name)
		       ? ROLE_DISPATCH
		       : ROLE_OTHER;
}

const struct runtime luajit_runtime = {
	.language = "lua",
	.unknown_frame = "[lua]",
	.usual_names = { "luajit*", "libluajit*", "nvim" },
	.recognise = luajit_recognise,
	.attach = attach,
	.detach = lua_detach_names,
	.describe = describe,
	.line_at = lua_line_at,
	.role_of = role_of,
	.add_frames = luajit_add_frames,
	.sift_frames = sift_frames,
	.find_rule = luajit_find_rule,
};
