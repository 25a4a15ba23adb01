/*
 * What is known of a process's mappings. Events are the proof that a mapping was there at a given moment:
 * /proc shows only the present, so it speaks for an earlier moment only if no event in between is missing.
 */
#pragma once

#include "tasks/event_gaps.h"
#include "tasks/proc_maps.h"
#include "tasks/process.h"

/* If the process has too many mappings, leaves most of them to /proc from `time_ns` on. */
void known_mappings_make_room(struct process *process, uint64_t time_ns);

/* Adds a mapping that an event reported. */
void known_mappings_add(struct process *process, struct mapping_report report, uint64_t time_ns);

/* Keeps only what is known from `time_ns` on. The rest is read from /proc when it is needed. */
void known_mappings_distrust(struct process *process, uint64_t time_ns, bool keeps_permanent);

/* Distrusts what lost events before `time_ns` may have changed. `layout_mark` is that moment's, or 0.
 * `is_same_program` says that a sample has ruled out a lost exec. */
void known_mappings_check(struct process *process, const event_gaps *gaps, uint64_t time_ns,
			  uint64_t layout_mark, bool is_same_program);

/* What /proc showed of a process at one moment. */
struct maps_snapshot {
	maps_lines lines;
	const char *program; /* or NULL */
	bool has_same_name;  /* as in its samples */
};

/* Adds what no event reported. All events up to the snapshot must have been applied. */
void known_mappings_fill(struct process *process, const event_gaps *gaps, struct maps_snapshot *snapshot);
