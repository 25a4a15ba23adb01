#include "runtimes/lua/catalog.h"

#include <string.h>

#include "base/clock.h"

#define MAX_ENTRIES 32768
#define MAX_SEARCHED_MEMBERS 16384
#define MAX_EXPLORED_MEMBERS 2048
#define MAX_SEARCH_DEPTH 12
#define MAX_EXPLORE_DEPTH 6
#define MAX_SEARCH_STEPS 2000000
/* Searches may take a two-hundredth of the time, and a tenth of a second at once. */
#define SEARCH_TIME_RATIO 200
#define MAX_DEBT_NS (SEARCH_TIME_RATIO * NS_PER_SECOND / 10)
/* Exploring finds more names for its time, so it goes on when the searches from the globals have stopped. */
#define MAX_EXPLORE_DEBT_NS (2 * MAX_DEBT_NS)

struct best_name {
	const char *text; /* of an alias */
	enum lua_origin origin;
	uint64_t closure;
	/* Its closures have different names, so only that of a definition holds for all. */
	bool is_ambiguous;
};

struct pending {
	struct lua_member member;
	char *path; /* by which a global variable leads to it, with a final dot; or NULL */
	unsigned int depth;
};

typedef VEC(struct pending) pending_list;

static uint64_t alias_key(const struct lua_function *function, const char *name)
{
	return hash_bytes(name, strlen(name), function->key);
}

static void add_name(struct lua_catalog *catalog, const struct lua_function *function,
		     const struct lua_name *name, const char *path)
{
	if (!name->origin || catalog->aliases.len >= MAX_ENTRIES)
		return;

	uint64_t key = alias_key(function, name->text);
	char *alias = hashmap_get_pointer(&catalog->aliases, key);
	struct best_name *best = hashmap_get_pointer(&catalog->best, function->key);

	if (!alias) {
		alias = xasprintf("%s%s", path && function->kind == LUA_NATIVE_FUNCTION ? path : "",
				  name->text);
		hashmap_put_pointer(&catalog->aliases, key, alias);
	}
	if (!best) {
		best = NEW(struct best_name);
		hashmap_put_pointer(&catalog->best, function->key, best);
	}
	if (name->origin > best->origin)
		*best = (struct best_name){ alias, name->origin, function->closure, false };
	else if (best->origin < LUA_DEFINITION && best->closure != function->closure && best->text != alias)
		best->is_ambiguous = true;
}

void lua_catalog_add(struct lua_catalog *catalog, const struct lua_function *function,
		     const struct lua_name *name)
{
	add_name(catalog, function, name, NULL);
}

/* A definition has no closure, and so no upvalues: the function is visited again if one turns up. */
static bool visit(struct lua_catalog *catalog, const struct lua_member *member)
{
	uint64_t key = member->table ?: member->function.key + !member->function.closure;

	if ((!member->table && member->function.kind != LUA_SCRIPT_FUNCTION) ||
	    hashmap_get(&catalog->visited, key))
		return false;
	hashmap_put(&catalog->visited, key, 1);
	return true;
}

static void free_pending(pending_list *list)
{
	VEC_EACH(pending, list)
		free(pending->path);
	VEC_FREE(list);
}

static void add_names(struct lua_catalog *catalog, const pending_list *functions)
{
	VEC_EACH(found, functions)
		add_name(catalog, &found->member.function, &found->member.name, found->path);
}

/* Appends the functions that it finds. Breadth first, so that the shortest path names a function. */
static void search(struct lua_catalog *catalog, runtime_host *host, const struct lua_member *start,
		   const char *start_path, unsigned int max_depth, size_t max_members,
		   pending_list *functions)
{
	CLEANUP(free_pending) pending_list queue = { 0 };
	lua_member_list members = { 0 };
	size_t member_count = 0;

	if (visit(catalog, start))
		VEC_PUSH(&queue, (struct pending){ *start, start_path ? xstrdup(start_path) : NULL, 0 });
	for (size_t i = 0;
	     i < queue.len && member_count < max_members && !target_memory_is_spent(host->memory); i++) {
		struct pending outer = queue.items[i];

		members.len = 0;
		if (outer.member.table)
			catalog->dialect->list_fields(host, outer.member.table, &members);
		else
			catalog->dialect->list_inner(host, &outer.member.function, &members);
		member_count += members.len + 1;
		VEC_EACH(member, &members) {
			bool has_path = outer.path && member->table && member->name.origin;

			if (!member->table)
				VEC_PUSH(functions,
					 (struct pending){ *member, outer.path ? xstrdup(outer.path) : NULL,
							   outer.depth });
			if (outer.depth + 1 < max_depth && visit(catalog, member))
				VEC_PUSH(&queue, (struct pending){ *member,
								   has_path ? xasprintf("%s%s.", outer.path,
											member->name.text)
									    : NULL,
								   outer.depth + 1 });
		}
	}
	VEC_FREE(&members);
}

static uint64_t cpu_ns(const runtime_host *host)
{
	return host_thread_cpu_ns(host->memory->host);
}

static bool owes_more_than(const struct lua_catalog *catalog, const runtime_host *host, uint64_t debt_ns)
{
	return catalog->paid_ns > host_now_ns(host->memory->host) + debt_ns;
}

/* Returns what end_search() needs. */
static uint64_t begin_search(runtime_host *host)
{
	target_memory_limit(host->memory, MAX_SEARCH_STEPS);
	return cpu_ns(host);
}

static void end_search(struct lua_catalog *catalog, runtime_host *host, uint64_t start_ns)
{
	uint64_t now_ns = host_now_ns(host->memory->host);

	target_memory_end_limit(host->memory);
	catalog->paid_ns = MAX(catalog->paid_ns, now_ns) + (cpu_ns(host) - start_ns) * SEARCH_TIME_RATIO;
}

void lua_catalog_explore(struct lua_catalog *catalog, runtime_host *host, const struct lua_function *function)
{
	if (owes_more_than(catalog, host, MAX_EXPLORE_DEBT_NS))
		return;

	CLEANUP(free_pending) pending_list functions = { 0 };
	uint64_t start_ns = begin_search(host);

	/* Functions come and go, and nothing says which. */
	if (catalog->aliases.len >= MAX_ENTRIES ||
	    catalog->visited.len + catalog->sought.len >= 4UL * MAX_ENTRIES)
		lua_catalog_clear(catalog);
	search(catalog, host, &(struct lua_member){ .function = *function }, NULL, MAX_EXPLORE_DEPTH,
	       MAX_EXPLORED_MEMBERS, &functions);
	target_memory_end_limit(host->memory);
	if (functions.len && lua_function_exists(catalog->dialect, host, function))
		add_names(catalog, &functions);
	end_search(catalog, host, start_ns);
}

void lua_catalog_search(struct lua_catalog *catalog, runtime_host *host, uint64_t thread,
			const struct lua_function *wanted)
{
	lua_member_list roots = { 0 };

	if (owes_more_than(catalog, host, MAX_DEBT_NS))
		return;
	catalog->dialect->list_roots(host, thread, &roots);

	uint64_t key = runtime_mix(roots.len ? hash_word(VEC_LAST(&roots).table) : 0,
				   wanted ? wanted->handler ?: wanted->key : 0);

	if (roots.len && !hashmap_get(&catalog->sought, key)) {
		CLEANUP(free_pending) pending_list functions = { 0 };
		uint64_t start_ns = begin_search(host);

		hashmap_put(&catalog->sought, key, 1);
		hashmap_free(&catalog->visited);
		VEC_EACH(root, &roots)
			search(catalog, host, root, root->name.origin ? "" : NULL, MAX_SEARCH_DEPTH,
			       MAX_SEARCHED_MEMBERS, &functions);
		add_names(catalog, &functions);
		end_search(catalog, host, start_ns);
	}
	VEC_FREE(&roots);
}

const char *lua_catalog_confirm(const struct lua_catalog *catalog, const struct lua_function *function,
				const char *name)
{
	return hashmap_get_pointer(&catalog->aliases, alias_key(function, name));
}

const char *lua_catalog_best(const struct lua_catalog *catalog, const struct lua_function *function)
{
	const struct best_name *best = hashmap_get_pointer(&catalog->best, function->key);

	return best && (!best->is_ambiguous || function->handler) ? best->text : NULL;
}

void lua_catalog_clear(struct lua_catalog *catalog)
{
	HASHMAP_EACH(entry, &catalog->best)
		free(entry->pointer);
	HASHMAP_EACH(entry, &catalog->aliases)
		free(entry->pointer);
	hashmap_free(&catalog->best);
	hashmap_free(&catalog->aliases);
	hashmap_free(&catalog->visited);
	hashmap_free(&catalog->sought);
}
