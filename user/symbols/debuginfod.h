/*
 * Fetches debug files from the servers in $DEBUGINFOD_URLS, through libdebuginfod, which is loaded on demand.
 */
#pragma once

#include "base/error.h"
#include "symbols/background.h"

struct debuginfod_settings {
	uint64_t timeout_ns; /* for one file; 0 is a minute */

	/* May be NULL. Called as a fetch starts and while it runs, on another thread; `total_bytes` is
	 * 0 while unknown. Returning false cancels this fetch and all later ones. */
	bool (*progress)(void *context, const char *path, uint64_t done_bytes, uint64_t total_bytes);
	void *context;
};

struct debuginfod;

/* Fails if the library is missing, or no server is named. */
struct error *debuginfod_open(const struct debuginfod_settings *settings, struct debuginfod **client);
void debuginfod_close(struct debuginfod *client);

/* Starts to fetch the debug file with this build id; NULL if it cannot. `path` is only for `progress`. */
struct background *debuginfod_start(struct debuginfod *client, const char *build_id, const char *path);

/* Waits until `until_ns`. If the fetch has ended, sets `*download` to NULL. Returns the file, or a negative
 * number. */
int debuginfod_collect(struct background **download, uint64_t until_ns);

/*
 * True once a fetch was cancelled, or a server sent nothing until the timeout. Nothing more is fetched then.
 */
bool debuginfod_has_given_up(const struct debuginfod *client);
