/*
 * Where one object's debug information comes from: the target's root while it is at hand, the host, a server.
 * Downloads and the checksums of large files run in the background, and until they end the file counts as
 * absent.
 */
#pragma once

#include "object/debug_file.h"
#include "symbols/background.h"
#include "symbols/symbol.h"

struct debug_sources {
	const struct symbol_settings *settings;
	struct object *object;
	struct debug_search search; /* owns its root and its path */
	struct object *separate;
	bool has_searched; /* since the root last came or went */
	bool has_asked_server;
	bool has_asked_for_shared;
	bool is_from_server;
	bool has_news;
	int shared_fd; /* the downloaded dwz file */

	struct background *checksum;
	struct object *checked; /* the file that `checksum` reads, and owns */
	struct background *download;
	struct background *shared_download;

	/* After a fault that may pass. */
	uint64_t retry_ns;
	uint64_t pause_ns;
};

void debug_sources_init(struct debug_sources *sources, const struct symbol_settings *settings,
			struct object *object);
void debug_sources_free(struct debug_sources *sources);

/* Duplicates `root_fd`. */
void debug_sources_set_root(struct debug_sources *sources, int root_fd, const char *path);

/* Closes the root and the separate file. From now on, only the host's debug folders are searched. */
void debug_sources_release(struct debug_sources *sources);

/*
 * The separate debug file, or NULL. Once found, it is always the same object, reopened where it can be.
 * Without `may_ask_server`, this is the last call before a release, and it waits briefly for a checksum.
 */
struct object *debug_sources_separate(struct debug_sources *sources, bool may_ask_server);

/* The file that dwz has shared out of `debug`, for the caller to free; or NULL. */
struct object *debug_sources_find_shared(struct debug_sources *sources, struct object *debug);

/* True once after a file has arrived that earlier lookups lacked. */
bool debug_sources_has_news(struct debug_sources *sources);

/* Whether background work is still running. */
bool debug_sources_is_waiting(const struct debug_sources *sources);

/* Waits for background work until `until_ns`. True if there is news. */
bool debug_sources_wait(struct debug_sources *sources, uint64_t until_ns);

/* Why there is no separate file, if that is anything but its absence. `costs_names` is left to the caller. */
struct symbol_note debug_sources_note(const struct debug_sources *sources);
