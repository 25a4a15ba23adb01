/*
 * One window of a recording, before its frames have names: stacks are a tree of addresses. The tracker fills
 * it, then hands it to the symbol thread.
 *
 * A window that has no room left stops growing, and still counts every sample. A stack is then followed from
 * its root as far as the tree has it, and ends in [truncated]; new threads are told apart only by their
 * names.
 */
#pragma once

#include "containers/registry.h"
#include "profile/profile.h"
#include "record/module.h"
#include "record/stats.h"

typedef uint32_t node_id; /* 0 is the empty stack */

#define NO_LOCATION UINT32_MAX
#define TRUNCATED_FRAME_NAME "[truncated]"

/* About the most that each part of a window takes later, while the window is named and written. */
#define WINDOW_NODE_BYTES 130
#define WINDOW_LOCATION_BYTES 200
#define WINDOW_ENTRY_BYTES 100
#define WINDOW_THREAD_BYTES 300

struct window_module {
	struct module *module;
	bool is_retired;            /* it has left the module cache, and the window frees it */
	VEC(uint32_t) locations;    /* that lie in it; empty once it is retired */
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

	/* Not part of its key. */
	string_id full_name; /* from its runtime; or 0 */
	uint32_t unnamed_records;
};

/* The frames of a location, outermost first: a part of a list of frames. */
struct named_location {
	uint32_t location;
	uint32_t first;
	uint32_t count;
};

typedef VEC(frame_id) frame_list;

/* All that is left of the retired modules. The tracker adds to the window's own profile meanwhile, so these
 * frames have one to themselves. */
struct retired_names {
	struct profile *profile; /* NULL until there are some */
	frame_list frames;
	VEC(struct named_location) locations;
	uint32_t shed; /* as in struct memory_stats */
};

struct window {
	uint64_t serial;
	uint64_t start_ns;
	/* Until symbolize_window(), the keys of its samples are positions in `nodes` and `threads`. */
	struct profile *profile;
	VEC(struct window_module) modules;
	INTERNED(struct location) locations;
	INTERNED(struct window_node) nodes;
	INTERNED(struct window_process) processes;
	INTERNED(struct window_thread) threads;
	struct hashmap thread_by_record;
	struct container_window *containers;
	struct retired_names retired; /* the symbol thread's */

	int64_t room; /* see window_set_room() */
	int64_t overdraft;
	int64_t overdraft_used;
	struct module *own_labels;
	uint32_t truncated_location;   /* NO_LOCATION until a stack is truncated */
	struct window_module unlisted; /* stands in for the modules that there was no room for */

	struct stats stats;
	bool is_last;
};

NEVER_NULL struct window *window_new(const struct host *host, uint64_t serial, uint64_t start_ns,
				     size_t max_samples);
void window_free(struct window *window);

void retired_names_free(struct retired_names *retired);

/* The memory that naming and writing the window will take, on top of what it holds now. */
uint64_t window_cost(const struct window *window);

/* Lets window_cost() grow by `room`, which is negative for a window that is full; and then by `overdraft`,
 * for [truncated] frames, the names of threads, and totals. */
void window_set_room(struct window *window, int64_t room, int64_t overdraft);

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
void window_add_sample_with(struct window *window, struct profile_sample sample, label_id labels);

/* The same with extra values. A sample of an earlier window, or one without a weight, gets no time. */
void window_add_values(struct window *window, struct profile_sample sample, const double *values);
