/*
 * Where in an ELF file the uprobes go. The file is not trusted. A breakpoint in the middle of an instruction
 * would crash the target, so every site is an address that a symbol or a note gives, or that decoding reaches
 * from one.
 */
#pragma once

#include "include/probes.h"
#include "object/object.h"

#define MAX_PROBE_SITES 1024

struct probe_site {
	uint64_t file_offset;
	uint64_t semaphore_offset; /* in the file, of a USDT probe's counter; or 0 */
	enum probe_role role;
	bool is_emulated; /* the kernel need not single-step the instruction, which costs much more */
};

typedef VEC(struct probe_site) probe_sites;

/* `symbols` is the file itself, or its debug file. All overloads and copies of the function match. */
struct error *sites_of_function(struct object *object, struct object *symbols, const char *name,
				probe_sites *sites);

struct error *sites_of_usdt(struct object *object, const char *provider, const char *name,
			    probe_sites *sites);

/*
 * The entries and return instructions of malloc and its kin, and where a program begins to shut down. Returns
 * whether the allocator was optimised together with the rest of the file, which then has copies of it that
 * get no probe.
 */
bool sites_of_allocators(struct object *object, struct object *symbols, probe_sites *sites);
