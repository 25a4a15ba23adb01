/*
 * The names under which a process's Lua functions are defined or stored. They are found by a bounded search.
 */
#pragma once

#include "runtimes/lua/dialect.h"

/* Set `dialect`; the rest starts as zero. */
struct lua_catalog {
	const struct lua_dialect *dialect;
	struct hashmap best;    /* by a function's key */
	struct hashmap aliases; /* by a hash of that and a name: the name with its tables, as string.find */
	struct hashmap visited;
	struct hashmap sought; /* the states and the functions for which there has been a search */
	uint64_t paid_ns;      /* when the time that searches have taken will have been paid off */
};

/* Learns of the functions that this one defines or can reach, unless it has done that before, or searches
 * take far more than their share of the time. */
void lua_catalog_explore(struct lua_catalog *catalog, runtime_host *host,
			 const struct lua_function *function);

/*
 * The same from the global variables of a thread's state. It does so once for each state, with NULL for
 * `wanted`, and once for each function; but not while searches take more than their share of the time.
 */
void lua_catalog_search(struct lua_catalog *catalog, runtime_host *host, uint64_t thread,
			const struct lua_function *wanted);

void lua_catalog_add(struct lua_catalog *catalog, const struct lua_function *function,
		     const struct lua_name *name);

/* These return NULL for what is not known. A C function's name includes its tables. */
const char *lua_catalog_confirm(const struct lua_catalog *catalog, const struct lua_function *function,
				const char *name);
const char *lua_catalog_best(const struct lua_catalog *catalog, const struct lua_function *function);

void lua_catalog_clear(struct lua_catalog *catalog);
