/* Which unwind tables and mapping lists are in the kernel. Tables are built on a thread of their own. */
#pragma once

#include "include/runtime.h"
#include "tables/space.h"
#include "unwind/unwinder.h"

enum table_state {
	TABLE_ABSENT,
	TABLE_BUILDING,
	TABLE_READY,
	TABLE_REFUSED, /* over the budget: its samples stay on the copy path */
};

/* Zero is absent. */
struct table {
	_Atomic enum table_state state;
	struct unwinder *unwinder;
	struct extent extent;
};

/* Zero is unpublished. */
struct published_list {
	struct extent extent;
	uint32_t version;
	uint64_t content_hash;
};

struct list_content {
	const struct mapping_list_entry *entries; /* by address */
	size_t count;
	const struct runtime_description *runtimes[MAX_PROCESS_RUNTIMES];
	size_t runtime_count;
};

struct tables;

struct error *tables_open(struct capture *capture, const struct host *host, uint64_t budget,
			  struct tables **tables);

/* Waits for the build in progress, and begins no other. */
void tables_stop(struct tables *tables);
void tables_close(struct tables *tables);

/* Whether every requested table has been built or refused. */
bool tables_are_idle(const struct tables *tables);

/* `table` and `unwinder` must live while the state is TABLE_BUILDING. */
void tables_request(struct tables *tables, struct table *table, struct unwinder *unwinder);

/* For a table that is not being built, and that no published list names. */
void tables_evict(struct tables *tables, struct table *table);

/*
 * Makes `content` the mapping list of a process. `process` has its start time, its
 * exec id and the moment that the list describes. An unchanged list is only bound again.
 */
void tables_publish(struct tables *tables, struct published_list *list, uint32_t pid,
		    struct process_binding process, const struct list_content *content);

/* The process, and any child that inherited the list, goes back to the copy path. */
void tables_withdraw(struct tables *tables, struct published_list *list);
