/*
 * The host interface: all that the recorder asks of the machine, apart from capturing samples. host/live.h is
 * the real one. Every operation is thread-safe, and gives up after a deadline where a target could stall it.
 *
 * A tid serves wherever a pid does, and is the way in once a process's main thread has exited.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"
#include "host/cgroup/cgroup.h"
#include "host/cpus.h"
#include "host/kernel.h"

struct host_facts {
	struct kernel_identity kernel;
	const char *kernel_files_root; /* goes before "/proc/kallsyms" and "/sys/kernel" */
	struct cpu_set possible_cpus;
	struct cpu_set online_cpus;
	uint64_t max_sample_rate;
	uint32_t own_pid;
	bool in_pid_namespace;
};

struct task_status {
	char name[64];
	uint32_t pid; /* of its process */
	uint32_t parent_pid;
	uint32_t inner_pid; /* of its process, in that process's own namespace */
	uint32_t inner_tid;
	uid_t owner;
	gid_t group;
	uint32_t threads;
	bool is_zombie;
};

/* A mapping that keeps a file in use. The kernel reports no unmapping, so the recorder has to ask. */
struct mapping_probe {
	uint32_t pid;
	uint32_t tid;
	uint64_t start;
	uint64_t end;
	bool is_gone;
};

enum task_time {
	TIME_OF_THREAD,
	TIME_OF_PROCESS,
	TIME_OF_PROCESS_AND_REAPED, /* with the descendants that it has waited for */
	TIME_QUEUED,                /* how long a thread was ready to run, and waited for a CPU */
};

struct host {
	uint64_t (*clock_ns)(const struct host *host, clockid_t clock);

	/* Before a recording. */

	struct error *(*read_facts)(const struct host *host, struct host_facts *facts);
	/* Checks the privileges and raises the limits. Sets `*warning` if recording works but names may be
	 * missing. */
	struct error *(*prepare)(const struct host *host, struct error **warning);
	/* Never NULL. All later access to cgroups goes through the result. */
	struct cgroups *(*open_cgroups)(const struct host *host);

	/* Tasks. */

	/* Whether the id is in use, if only by a zombie. Much cheaper than task_status(). */
	bool (*task_exists)(const struct host *host, uint32_t tid);
	bool (*task_status)(const struct host *host, uint32_t tid, struct task_status *status);
	/* Appends /proc/TID/`name`: "maps" or "cmdline". False if it is unreadable or empty. */
	bool (*read_task_file)(const struct host *host, uint32_t tid, const char *name, struct buffer *text);
	void (*add_processes)(const struct host *host, number_list *pids); /* all of them; for --async */
	void (*add_threads)(const struct host *host, uint32_t pid, number_list *tids);
	/* Appends the descendants of the processes in `pids` that are not in it yet. */
	void (*add_descendants)(const struct host *host, number_list *pids);
	/* Returns how many bytes it read from `runtime_addr` on: fewer than `size` where readable memory
	 * ends. */
	size_t (*read_memory)(const struct host *host, uint32_t tid, uint64_t runtime_addr, void *bytes,
			      size_t size);

	/* Files. Each open returns a descriptor or a negative errno, and follows the rules of
	 * base/root_path.h. */

	/* The task's root directory, as an O_PATH descriptor. */
	int (*open_root)(const struct host *host, uint32_t tid);
	/* The file behind the link /proc/TID/`name`: "exe" or "map_files/START-END". */
	int (*open_task_link)(const struct host *host, uint32_t tid, const char *name);
	/* The text of the link "exe" or "root", or NULL. The caller frees it. */
	char *(*read_task_link)(const struct host *host, uint32_t tid, const char *name);
	/* `path` below the root directory `root_fd`, or below our own if that is -1. */
	int (*open_path)(const struct host *host, int root_fd, const char *path);
	/* Sets `is_gone` in each probe. */
	void (*probe_mappings)(const struct host *host, struct mapping_probe *const *probes, size_t count);

	/* The kernel's count of CPU time so far. False if it has none. */

	bool (*task_time)(const struct host *host, enum task_time which, uint32_t id, uint64_t *ns);
	bool (*busy_time)(const struct host *host, const struct cpu_set *cpus, uint64_t *ns);
};

static inline uint64_t host_now_ns(const struct host *host)
{
	return host->clock_ns(host, CLOCK_MONOTONIC);
}

/* The CPU time that the calling thread has used. */
static inline uint64_t host_thread_cpu_ns(const struct host *host)
{
	return host->clock_ns(host, CLOCK_THREAD_CPUTIME_ID);
}

/* The Unix time of a moment on CLOCK_MONOTONIC. */
static inline uint64_t host_unix_ns(const struct host *host, uint64_t time_ns)
{
	return host->clock_ns(host, CLOCK_REALTIME) - (host_now_ns(host) - time_ns);
}

/* Whether any of its threads has yet to exit. A status that cannot be read is no proof of an exit. */
static inline bool host_process_lives(const struct host *host, uint32_t pid)
{
	struct task_status status;

	if (!host->task_exists(host, pid))
		return false;
	if (!host->task_status(host, pid, &status))
		return host->task_exists(host, pid);
	return !status.is_zombie || status.threads > 1;
}
