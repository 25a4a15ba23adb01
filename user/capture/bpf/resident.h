/* The hooks on the page allocator that --rss needs; see bpf/resident.h. */
#pragma once

#include "base/error.h"
#include "include/control.h"

struct bpf_object;

enum {
	RESIDENT_HOOKS = 5
};

struct resident_hooks {
	int fds[RESIDENT_HOOKS];
	size_t count;
};

/* Before the load. Unless config->resident_group_bytes is set, nothing of this is loaded. Returns the kernel
 * memory that it takes: at most about `max_bytes`, if that is not 0. */
uint64_t resident_configure(struct bpf_object *object, struct bpf_config *config, uint64_t max_bytes);

struct error *resident_attach(struct resident_hooks *hooks, const struct bpf_object *object);
void resident_detach(struct resident_hooks *hooks);
