/*
 * The uprobes of a recording. Each is set in one process, so that no other is slowed. Only a recording of the
 * whole system sets them in all. For one thread at a time.
 */
#pragma once

#include "base/hashmap.h"
#include "capture/capture.h"
#include "capture/probes/attach.h"
#include "capture/probes/files.h"

#define MAX_PROBED_PROCESSES 256
#define NEWCOMER_INTERVAL_NS NS_PER_SECOND

struct probed_process {
	uint32_t pid; /* 0 stands for all */
	probed_file_list files;
	link_list links;
	uint64_t added_ns;
	uint64_t mapped_ns; /* when it mapped a file that has not been looked at; or 0 */
};

/* Why calls may be missing. */
struct uprobe_gaps {
	uint64_t late_count; /* processes and libraries that could run before they had their probes */
	uint64_t max_delay_ns;
	uint64_t followed_forks;
	uint64_t failed_files;
	char first_failure[512];
	bool has_put_off; /* see may_attach() */
	bool has_inlined_allocator;
	bool has_overflowed; /* the target has had more than MAX_PROBED_PROCESSES */
};

/* Set the fields up to `closers`; the rest starts as zero. */
struct uprobe_set {
	const struct capture_settings *settings;
	const struct probe_programs *programs;
	volatile struct probe_control *control;
	struct link_closers *closers;

	struct probed_files files;
	VEC(struct probed_process) processes;
	bool has_lost_process; /* for the user of the set to clear */

	struct uprobe_gaps gaps;
	struct hashmap failures; /* the hashes of their messages */
	uint64_t busy_until_ns;  /* see may_attach() */
	bool has_strays;         /* a child that is not probed has inherited breakpoints */
};

static inline bool uprobes_are_for_everyone(const struct capture_settings *settings)
{
	return settings->filter == FILTER_NONE && !settings->in_pid_namespace;
}

/* Fails unless at least one process has got its probes. */
struct error *uprobes_attach(struct uprobe_set *set);

/* A new child gets its parent's probes, unless children come too fast. */
void uprobes_note_event(struct uprobe_set *set, const struct task_event *event);

/* Looks at the processes that have mapped code since the last call. */
void uprobes_follow_mappings(struct uprobe_set *set);

void uprobes_drop_ended(struct uprobe_set *set);

/* For processes that have joined the target in some other way than by a fork. */
void uprobes_find_newcomers(struct uprobe_set *set);

/* Restores the code of children that have inherited breakpoints, but get no probes. */
void uprobes_clear_strays(struct uprobe_set *set);

struct probed_process *uprobes_find(const struct uprobe_set *set, uint32_t pid);

/* Removes all probes, and frees the lists. The counts stay. */
void uprobes_detach(struct uprobe_set *set);
