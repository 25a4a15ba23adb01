#include "runtimes/lua/names.h"

#include <string.h>

#include "runtimes/lua/catalog.h"

#define MAX_CHUNK_TEXT 40

void lua_attach_names(struct runtime_instance *instance, const struct lua_dialect *dialect)
{
	struct lua_catalog catalog = { .dialect = dialect };

	instance->state = xmemdup(&catalog, sizeof(catalog));
}

void lua_detach_names(struct runtime_instance *instance)
{
	lua_catalog_clear(instance->state);
	free(instance->state);
}

static struct lua_name name_of_call(const struct lua_catalog *catalog, runtime_host *host,
				    const struct lua_function *caller)
{
	if (caller->kind != LUA_SCRIPT_FUNCTION || !catalog->dialect->name_call ||
	    !lua_function_exists(catalog->dialect, host, caller))
		return (struct lua_name){ 0 };

	struct lua_name name = catalog->dialect->name_call(host, caller);

	return name.origin && lua_function_exists(catalog->dialect, host, caller) ? name
										  : (struct lua_name){ 0 };
}

/* A C function is better known by its library's name than by that of a variable. */
static const char *look_up(const struct lua_catalog *catalog, const struct lua_function *function,
			   const struct lua_name *call)
{
	const char *confirmed = function->kind == LUA_NATIVE_FUNCTION && call->origin
					? lua_catalog_confirm(catalog, function, call->text)
					: NULL;
	const char *best = lua_catalog_best(catalog, function);

	return confirmed && (!best || strchr(confirmed, '.') || !strchr(best, '.')) ? confirmed : best;
}

/* NULL if it has none. */
static char *name_function(struct lua_catalog *catalog, runtime_host *host, const struct lua_code *sent)
{
	const struct lua_function *function = &sent->function;
	struct lua_name call = name_of_call(catalog, host, &sent->caller);

	/* A parameter's name, such as `callback`, says little. */
	if (call.origin > LUA_PARAMETER && function->kind == LUA_SCRIPT_FUNCTION) {
		call.origin = LUA_VARIABLE;
		lua_catalog_add(catalog, function, &call);
		return xstrdup(call.text);
	}
	if (!look_up(catalog, function, &call))
		lua_catalog_search(catalog, host, sent->thread, function);

	const char *name = look_up(catalog, function, &call) ?: call.origin ? call.text : NULL;

	return name ? xstrdup(name) : NULL;
}

/* As Lua shows it. NULL for bytecode that was stripped. */
static char *name_chunk(const struct lua_code *sent)
{
	char *text = runtime_text_decode(&sent->source);
	uint32_t prefix = sent->function.source.prefix;

	if (text && *text && (prefix == '@' || prefix == '='))
		return text;

	AUTO_FREE char *chunk = text;

	if (!chunk || !*chunk)
		return NULL;

	int size = MIN(strcspn(chunk, "\r\n"), MAX_CHUNK_TEXT);

	return xasprintf("[string \"%.*s%s\"]", size, chunk, chunk[size] ? "..." : "");
}

static void describe_script(struct lua_catalog *catalog, runtime_host *host, const struct lua_code *sent,
			    struct runtime_code *code)
{
	const struct lua_function *function = &sent->function;
	number_list lines = { 0 };

	code->file = name_chunk(sent);
	code->first_line = function->first_line;
	if (lua_function_exists(catalog->dialect, host, function))
		lua_catalog_explore(catalog, host, function);

	const char *chunk = !code->file                      ? "?"
			    : function->source.prefix == '@' ? basename(code->file)
							     : code->file;
	AUTO_FREE char *name = function->first_line ? name_function(catalog, host, sent) : NULL;

	/* Many functions are called `new` or `run`, so the place is part of the name. */
	code->name = function->first_line
			     ? xasprintf("%s %s:%u", name ?: "(anonymous)", chunk, function->first_line)
			     : xstrdup(*chunk ? chunk : "?");
	if (!lua_function_exists(catalog->dialect, host, function))
		return;
	catalog->dialect->read_lines(host, function->prototype, &lines);
	if (!lua_function_exists(catalog->dialect, host, function)) {
		VEC_FREE(&lines);
		return;
	}
	code->lines = (uint8_t *)lines.items;
	code->lines_size = lines.len * sizeof(*lines.items);
}

bool lua_describe(const struct runtime_instance *instance,
		  const struct runtime_entry *entry __attribute__((unused)), struct cursor sent,
		  struct target_memory *memory, struct runtime_code *code)
{
	struct lua_catalog *catalog = instance->state;
	struct lua_code described;

	if (cursor_left(&sent) != sizeof(described))
		return false;
	memcpy(&described, sent.at, sizeof(described));

	AUTO_FREE runtime_host *host = NEW(runtime_host);

	host->memory = memory;
	host->runtime.description = instance->description;
	*code = (struct runtime_code){ 0 };
	/* First, so that no shorter way leads to the libraries' tables and leaves out their names. */
	lua_catalog_search(catalog, host, described.thread, NULL);
	if (described.function.kind == LUA_SCRIPT_FUNCTION) {
		describe_script(catalog, host, &described, code);
		return true;
	}
	/* One without a name still has its native frame. */
	code->name = name_function(catalog, host, &described);
	code->is_native = true;
	code->is_internal = !code->name;
	return true;
}

uint32_t lua_line_at(const struct runtime_code *code, uint32_t position)
{
	uint32_t line = 0;

	if (position && position <= code->lines_size / sizeof(line))
		memcpy(&line, code->lines + (position - 1) * sizeof(line), sizeof(line));
	return line;
}
