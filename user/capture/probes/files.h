/* The files that a recording has searched for the sites of its uprobes, and the sites that it found. */
#pragma once

#include <sys/stat.h>

#include "capture/capture.h"
#include "probes/files.h"
#include "probes/sites.h"

struct probed_file {
	struct stat status;
	int fd; /* -1 if it has no sites */
	probe_sites sites;
	uint64_t debug_identity; /* a hash of the symbols of the debug file that the sites come from; or 0 */
};

typedef VEC(const struct probed_file *) probed_file_list;

struct probed_files {
	const struct capture_settings *settings;
	volatile struct probe_control *control;
	VEC(struct probed_file *) studied;
	uint64_t secret; /* the seed of hashes that a target must not be able to match */
	bool has_inlined_allocator;
};

void probed_files_init(struct probed_files *files, const struct capture_settings *settings,
		       volatile struct probe_control *control);

/*
 * Finds the sites in a file of the process `pid`, and may take `found->fd`. Leaves `*studied` alone if the
 * file is among `attached` or cannot be read. Each file is searched once, so only the first search has an
 * error.
 */
struct error *probed_files_study(struct probed_files *files, const probed_file_list *attached, uint32_t pid,
				 struct found_file *found, const struct probed_file **studied);

void probed_files_free(struct probed_files *files);
