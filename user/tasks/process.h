/* One program in one process: an exec begins another. */
#pragma once

#include "include/records.h"
#include "tasks/address_space.h"
#include "tasks/roots.h"

struct process {
	uint64_t serial; /* never reused */
	uint32_t pid;
	uint32_t parent_pid;
	uint64_t began_ns; /* its fork or exec; 0 if that was before the recording */
	uint64_t forked_ns;
	uint64_t ended_ns;       /* its main thread's exit or the next exec; 0 until then */
	struct process *earlier; /* under the same pid */

	/* From its samples. */
	uint64_t start_ns;
	uint64_t start_stack; /* 0 until one has a user stack */
	uint32_t exec_id;
	uint32_t sampled_tid;
	char name[TASK_NAME_SIZE];

	uint64_t earlier_jit_ns; /* when the last program with this pid and with anonymous code ended, or 0 */
	bool is_replaced;
	uint64_t seen_end_ns; /* ended_ns, if its own exit or exec was reported; else 0 */

	/* See known_mappings.h. */
	struct address_space space;
	bool is_fully_known;      /* every mapping was seen being made, or /proc has been read */
	bool has_unreadable_maps; /* it exited before /proc could be read */
	bool awaits_program;      /* the first mapping after an exec is of the program */
	uint64_t program_key;
	uint64_t checked_ns;     /* lost events before this have been allowed for */
	uint64_t distrusted_ns;  /* the end of the last gap that made it drop mappings */
	uint64_t layout_mark;    /* of the last sample that was checked */
	uint64_t known_since_ns; /* for earlier moments, only permanent mappings can be known */
	uint64_t lost_ns;        /* a lookup or a mapping list from before this may lack a mapping */
	size_t joined_count;     /* of live mappings, when anonymous ones were last joined */
	size_t read_count;       /* and when /proc was last read */

	char *command_line;     /* or NULL */
	struct task_root *root; /* or NULL */

	void *owner_data; /* the owner's, handed to its `detach` */
};
