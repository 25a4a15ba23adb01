/* Where one object's debug information comes from: the target's root while it is at hand, the host, a server.
 */
#pragma once

#include "object/debug_file.h"
#include "symbols/symbol.h"

struct debug_sources {
	const struct symbol_settings *settings;
	struct object *object;
	struct debug_search search; /* owns its root and its path */
	struct object *separate;
	bool has_searched; /* since the root last came or went */
	bool has_asked_server;
	bool is_from_server;
};

void debug_sources_init(struct debug_sources *sources, const struct symbol_settings *settings,
			struct object *object);
void debug_sources_free(struct debug_sources *sources);

/* Duplicates `root_fd`. */
void debug_sources_set_root(struct debug_sources *sources, int root_fd, const char *path);

/* Closes the root and the separate file. From now on, only the host's debug folders are searched. */
void debug_sources_release(struct debug_sources *sources);

/* The separate debug file, or NULL. Once found, it is always the same object, reopened where it can be. */
struct object *debug_sources_separate(struct debug_sources *sources, bool may_ask_server);

/* The file that dwz has shared out of `debug`, for the caller to free; or NULL. */
struct object *debug_sources_find_shared(struct debug_sources *sources, struct object *debug);
