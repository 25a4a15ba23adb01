/* A sample's user frames as places in code: those that BPF walked, checked, and the rest of the walk if it
 * was cut. */
#pragma once

#include "capture/batch.h"
#include "record/tracker/mapping_lists.h"
#include "record/tracker/perf_copy.h"
#include "record/tracker/runtime_walker.h"

enum {
	RECENT_RULES = 8192
};

struct recent_rule {
	uint64_t module_serial;
	uint64_t elf_addr;
	struct unwind_rule rule;
};

/* Set the first four fields, and target.host; the rest starts as zero. */
struct frames {
	const struct host *host;
	struct capture *capture;
	struct module_cache *modules;
	struct mapping_lists *lists;
	struct target_memory target; /* of the process of the last frames_resolve() */

	/* The result of frames_resolve(). */
	place_list places;            /* leaf first */
	VEC(uint32_t) stack_pointers; /* the low half, at the last places: those that were walked here */
	enum walk_stop stop;
	bool finished_in_user;

	struct mapping mapping; /* of the last frames_locate() */
	uint64_t tables_requested;
	struct stack_memory stack;
	struct runtime_walker walker;
	struct perf_copy perf_copy;
	struct recent_rule *recent_rules;
};

/* Sets `*place` to where `runtime_addr` was at the record's moment. False if nothing is known there. */
bool frames_locate(struct frames *frames, struct process *process, const struct sample_record *record,
		   uint64_t runtime_addr, struct place *place);

/* `asleep` has the registers of a thread that a scan found, whose stack is read now; else it is NULL. */
void frames_resolve(struct frames *frames, struct process *process, const struct sample *sample,
		    const struct unwind_state *asleep);

/* Attaches the runtimes that the process's files hold, though no sample may have run in them. */
void frames_search_runtimes(struct frames *frames, struct process *process);

/* An interpreter may never generate code, so it cannot wait for a frame in any. Select `target` first. */
void frames_prepare_interpreters(struct frames *frames, struct process *process);

void frames_free(struct frames *frames);
