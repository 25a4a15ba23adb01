#include "runtimes/lua/file.h"

#include <stdio.h>
#include <string.h>

#include "object/exports.h"
#include "runtimes/lua/routines.h"

#define MIN_LOOP_BYTES 2500
#define MIN_JUMP_BUFFER_BYTES 200
#define SUPPORTED "Lua 5.1.3 to 5.1.5, 5.2.2 to 5.2.4, 5.3.3 to 5.3.6, and 5.4 from 5.4.2 on are supported"

/* lua_call() reaches the loop through one helper at most. Nothing else so near is a large switch. */
static struct lua_range find_loop(const struct lua_reader *reader)
{
	struct lua_routine call = lua_routine_named(reader, "lua_callk", "lua_call");
	struct lua_range loop = { .size = MIN_LOOP_BYTES };

	for (size_t i = 0; i < call.callee_count; i++) {
		struct lua_routine helper = lua_routine_at(reader, call.callees[i]);

		for (size_t j = 0; j <= helper.callee_count; j++) {
			struct lua_routine next = j ? lua_routine_at(reader, helper.callees[j - 1]) : helper;

			if (next.jumps_through_table && next.range.size > loop.size)
				loop = next.range;
		}
	}
	return loop.start ? loop : (struct lua_range){ 0 };
}

/* The callee of lua_resume() that has room for a jump buffer. */
static struct lua_range find_protected_call(const struct lua_reader *reader, const struct lua_routine *resume)
{
	for (size_t i = 0; i < resume->callee_count; i++) {
		struct lua_routine callee = lua_routine_at(reader, resume->callees[i]);

		if (callee.frame_size >= MIN_JUMP_BUFFER_BYTES)
			return callee.range;
	}
	return (struct lua_range){ 0 };
}

/* The callee of lua_pcall() that makes the protected call. */
static struct lua_range find_pcall(const struct lua_reader *reader, uint64_t protected_call)
{
	struct lua_routine api = lua_routine_named(reader, "lua_pcallk", "lua_pcall");

	for (size_t i = 0; i < api.callee_count; i++) {
		struct lua_routine callee = lua_routine_at(reader, api.callees[i]);

		if (lua_routine_calls(&callee, protected_call))
			return callee.range;
	}
	return (struct lua_range){ 0 };
}

/* Three functions that allocate have nothing else in common than that they let the collector take a step. */
static struct lua_routine find_collector(const struct lua_reader *reader)
{
	struct lua_routine table = lua_routine_named(reader, "lua_createtable", NULL);
	struct lua_routine string = lua_routine_named(reader, "lua_pushlstring", NULL);
	struct lua_routine closure = lua_routine_named(reader, "lua_pushcclosure", NULL);
	uint64_t common = 0;

	for (size_t i = 0; i < table.callee_count; i++) {
		if (!lua_routine_calls(&string, table.callees[i]) ||
		    !lua_routine_calls(&closure, table.callees[i]))
			continue;
		if (common)
			return (struct lua_routine){ 0 };
		common = table.callees[i];
	}
	return lua_routine_at(reader, common);
}

static struct lua_range largest_callee(const struct lua_reader *reader, const struct lua_routine *function)
{
	struct lua_range largest = { 0 };

	for (size_t i = 0; i < function->callee_count; i++) {
		struct lua_range callee = lua_routine_at(reader, function->callees[i]).range;

		if (callee.size > largest.size)
			largest = callee;
	}
	return largest;
}

/* Keeps them in ascending order. */
static void add_name(struct lua_file *file, struct runtime_file *found, struct lua_range range,
		     const char *name)
{
	if (!range.size)
		return;

	size_t at = found->embedded.len++;

	for (; at && file->named[at - 1].elf_addr > range.start; at--)
		file->named[at] = file->named[at - 1];
	file->named[at] = (struct embedded_function){ range.start, range.size, name };
	found->embedded.items = file->named;
}

/* Like "5.4.6". Empty if the text has none. */
static void read_release(struct object *object, const struct elf_symbol *ident, char release[16])
{
	char text[64] = { 0 };

	object_read(object, ident->elf_addr, text, sizeof(text) - 1);

	const char *mark = strstr(text, ": Lua ");

	if (!mark || sscanf(mark, ": Lua %15[0-9.]", release) != 1)
		*release = 0;
}

static bool find_version(const char *release, struct lua_version *version)
{
	char *rest;

	if (strncmp(release, "5.", 2) != 0)
		return false;

	unsigned long minor = strtoul(release + 2, &rest, 10);

	return lua_find_version(minor, *rest == '.' ? strtoul(rest + 1, NULL, 10) : 0, version);
}

static void refuse(struct runtime_file *found, const char *release, bool is_known)
{
	snprintf(found->problem_text, sizeof(found->problem_text),
		 "has %sLua %s, which ebprof cannot read, so only its native frames show",
		 is_known ? "a build of " : "", *release ? release : "of an unknown version");
	found->problem = found->problem_text;
	found->fix = is_known ? "use a build of Lua that was compiled as C, and not as C++" : SUPPORTED;
}

static void read_file(const struct lua_reader *reader, const char *release, struct runtime_file *found)
{
	struct lua_routine resume = lua_routine_named(reader, "lua_resume", NULL);
	struct lua_facts facts = { find_loop(reader), find_protected_call(reader, &resume),
				   .resume = resume.range };
	struct lua_version version;
	bool is_known = find_version(release, &version);

	found->loop_elf_addr = facts.loop.start;
	found->loop_size = facts.loop.size;
	if (!is_known || !facts.loop.size || !facts.protected_call.size) {
		refuse(found, release, is_known);
		return;
	}

	static const uint64_t calling_operations[4] = { 1 << LUA_IN_NATIVE_FUNCTION };
	struct lua_routine collector = find_collector(reader);
	struct lua_file *file = NEW(struct lua_file);

	file->facts = facts;
	file->facts.layout = version.layout;
	file->facts.opcodes = version.opcodes;
	add_name(file, found, facts.loop, "luaV_execute");
	add_name(file, found, facts.protected_call, "luaD_rawrunprotected");
	add_name(file, found, find_pcall(reader, facts.protected_call.start), "luaD_pcall");
	add_name(file, found, collector.range, "luaC_step");
	if (version.layout.minor == 2) /* where that only jumps on */
		add_name(file, found, largest_callee(reader, &collector), "luaC_forcestep");
	found->facts = file;
	found->calling_operations = calling_operations;
}

bool lua_recognise(struct object *object, const char *file_name __attribute__((unused)),
		   struct runtime_file *found)
{
	struct lua_reader reader = { object, .machine = machine_find(object_facts(object)->machine) };
	struct elf_symbol ident;
	struct elf_symbol resume;
	char release[16];

	/* A program that only uses the library may have a copy of the variable. */
	if (!reader.machine || !exports_find(object, "lua_ident", &ident) ||
	    !exports_find(object, "lua_resume", &resume))
		return false;
	read_release(object, &ident, release);
	reader.unwinder = unwinder_new(object);
	read_file(&reader, release, found);
	unwinder_free(reader.unwinder);
	return true;
}
