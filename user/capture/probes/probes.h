/*
 * The probes of a recording, from attaching to detaching. Uprobes get a thread, which follows new processes
 * and keeps --heap within its budget.
 */
#pragma once

#include "capture/capture.h"
#include "capture/probes/attach.h"

/* The loaded BPF object's side. */
struct probe_object {
	struct probe_programs programs;
	int live_blocks_fd;
	volatile struct probe_control *control;
	uint64_t (*counter)(const void *context, enum counter counter);
	const void *context;
};

struct probes;

/* Attaches nothing yet. */
NEVER_NULL struct probes *probes_new(const struct capture_settings *settings,
				     const struct probe_object *object);

struct error *probes_start(struct probes *probes);

/* Takes note of the batch's forks and mappings, and tells it if the probes were removed early. */
void probes_follow(struct probes *probes, struct batch *batch);

/* No record is made from here on. Uprobes are removed in the background, and others by probes_close(). */
void probes_stop(struct probes *probes);

/* The next thing to tell the user, which the caller frees; or NULL. For any thread. */
char *probes_take_notice(struct probes *probes);

/* Returns when all probes are gone. Accepts NULL. */
void probes_close(struct probes *probes);
