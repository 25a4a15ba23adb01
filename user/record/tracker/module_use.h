/* The tracker thread's part of a module. No other thread reads it. */
#pragma once

#include "host/host.h"

/* How often, at most, to ask whether a file is still mapped. An open one keeps its mount busy. */
#define PROBE_INTERVAL_NS (400 * NS_PER_MS)

/* When the module's unwinder or symbols were last needed. */
struct module_activity {
	uint64_t count; /* of copied frames and new addresses */
	uint64_t changed_ns;
	uint64_t loaded_ns; /* when it was first needed after being unloaded; 0 until then */
	uint64_t grown_ns;  /* the same, after being shrunk */
	bool may_have_dwarf;
};

struct module_use {
	/* In the module cache. */
	uint64_t key;
	uint64_t content_hash; /* 0 until a file with the same identity turns up */
	unsigned int users;
	uint64_t used_ns; /* the first cleanup after it was made or lost a user; 0 until then */

	/* Its open file. */
	bool has_file;
	bool was_released;
	bool is_proxied;
	uint64_t status_key; /* 0 if the file was too new to be known by its status */
	uint64_t device;     /* these three say which inode and root the file was opened through */
	uint64_t inode;
	uint64_t root_key;
	struct mapping_probe probe; /* the last mapping of that inode to be sampled */
	uint64_t opened_ns;         /* when that mapping was chosen */
	uint64_t probed_ns;

	/* Whether to build its unwind table. */
	uint64_t copied_frames;
	uint64_t requested_ns;

	struct module_activity activity;

	/* The last window to use it, and its place in that window's modules. */
	uint64_t window_serial;
	uint32_t window_index;
};
