/* What a walk of a goroutine's stack needs to know about an address in Go's code. */
#pragma once

#include "base/hashmap.h"
#include "object/go_table.h"
#include "profile/classify/task_reasons.h"

struct go_site {
	uint64_t start; /* of its function, as ELF addresses */
	uint64_t end;
	uint32_t frame_size; /* how far the stack pointer lies below its value at the function's entry */
	enum task_reason
		reason; /* what a goroutine waits for if it parks in this function; or REASON_OTHER */
	bool is_root;
	bool is_injected; /* a signal handler has made the call, so its caller is at no return address */
	bool is_runtime;  /* the function is the runtime's own business */
	char name[];
};

/* Zero is empty. */
struct go_sites {
	struct hashmap by_addr;
};

/* NULL if the address is not in this table's code. Valid until go_sites_trim(). */
const struct go_site *go_site_at(struct go_sites *sites, const struct go_table *table, uint64_t elf_addr);

/* Forgets them all if there are too many. */
void go_sites_trim(struct go_sites *sites);
void go_sites_free(struct go_sites *sites);
