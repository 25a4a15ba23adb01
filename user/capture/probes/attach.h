/* Attaching BPF programs to probes. Each attachment is a descriptor, so none outlives ebprof. */
#pragma once

#include "base/queue.h"
#include "base/worker.h"
#include "host/events.h"
#include "probes/sites.h"

#define ATTACH_UPROBE_MULTI 48 /* BPF_TRACE_UPROBE_MULTI, which older headers lack */
#define LINK_CLOSERS 8

typedef VEC(int) link_list;

struct probe_programs {
	int fds[ROLE_COUNT];
	bool are_for_multi_links; /* they were loaded with ATTACH_UPROBE_MULTI */
};

/* Whether one link can hold many uprobes, for all threads of one process. That takes about Linux 6.10. */
bool attach_has_multi_links(void);

/* A program that does nothing. Returns its descriptor, or -1. */
int attach_load_idle_program(bool is_for_multi_links);

/* For the process `pid`, or for all if that is 0. Returns 0 or an errno; links may have been added either
 * way. */
int attach_uprobes(const struct probe_programs *programs, int file_fd, const probe_sites *sites, uint32_t pid,
		   link_list *links);

/*
 * Refuses a file whose pages come from a server. The kernel reads the probed page with no deadline, and while
 * it holds up every fork on the host.
 */
struct error *attach_check_file(int file_fd);

NEVER_NULL struct error *attach_explain_refusal(int code);

/* A kprobe or a tracepoint. */
struct error *attach_kernel_probe(const struct event_spec *event, int program_fd, link_list *links);

/* Closing a link waits for the kernel's readers, for tens of milliseconds. Threads can share such a wait. */
struct link_closers {
	struct queue queue;
	struct worker workers[LINK_CLOSERS];
	bool have_started;
};

/* Returns at once, and leaves `links` empty. */
void links_close(struct link_closers *closers, link_list *links);

/* Returns when all are closed. */
void link_closers_finish(struct link_closers *closers);
