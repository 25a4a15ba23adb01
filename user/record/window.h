/*
 * One window of a recording, before its frames have names: stacks are a tree of addresses. The tracker fills
 * it, then hands it to the symbol thread.
 */
#pragma once

#include "containers/registry.h"
#include "profile/profile.h"
#include "record/module.h"
#include "record/stats.h"

typedef uint32_t node_id; /* 0 is the empty stack */

struct window_module {
	struct module *module;
	uint64_t stops[STOP_COUNT]; /* of the walks that ended in it */
};

/* A struct place in less memory. */
struct location {
	uint64_t addr;
	uint32_t module; /* in the window's modules */
	uint32_t detail;
};

struct window_node {
	node_id parent;
	uint32_t location;
};

struct window_process {
	uint64_t start_ns;
	uint32_t pid;
	string_id name;
	placement_id placement;
	string_id command_line; /* not part of its key: the first sample may come before it is known */
};

struct window_thread {
	uint32_t process;
	uint32_t tid;
	string_id name;
};

struct window {
	uint64_t serial;
	uint64_t start_ns;
	struct profile
		*profile; /* its samples name nodes and window threads until the symbol thread has been */
	VEC(struct window_module) modules;
	INTERNED(struct location) locations;
	INTERNED(struct window_node) nodes;
	INTERNED(struct window_process) processes;
	INTERNED(struct window_thread) threads;
	struct hashmap thread_by_record;
	struct container_window *containers;
	struct stats stats;
	bool is_last;
};

NEVER_NULL struct window *window_new(const struct host *host, uint64_t serial, uint64_t start_ns,
				     size_t max_samples);
void window_free(struct window *window);

struct window_module *window_module(struct window *window, struct module *module);

static inline struct place window_place(const struct window *window, uint32_t location_id)
{
	const struct location *location = &window->locations.items[location_id];

	return (struct place){ window->modules.items[location->module].module, .addr = location->addr,
			       .detail = location->detail };
}

/* The stack `parent` with a callee at `place`. */
node_id window_push(struct window *window, node_id parent, struct place place);

/* The stack `node` of an earlier window, as one of this. */
node_id window_import(struct window *window, const struct window *earlier, node_id node);

/* The thread of an earlier record of the same task under the same names. False if there was none. */
bool window_find_thread(const struct window *window, const struct sample_record *record, thread_id *thread);

/* `command_line` may be NULL. */
thread_id window_add_thread(struct window *window, const struct sample_record *record, placement_id placement,
			    const char *command_line);

/* Adds a sample whose time is still on CLOCK_MONOTONIC. */
void window_add_sample(struct window *window, struct profile_sample sample);
