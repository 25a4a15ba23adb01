#include "host/live.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/root_path.h"
#include "host/cpu_time.h"
#include "host/privileges.h"
#include "host/procfs.h"

/* The live host has no state. */
#define ANY_HOST const struct host *host __attribute__((unused))

static uint64_t read_clock(ANY_HOST, clockid_t clock)
{
	return clock_ns(clock);
}

static struct error *read_facts(ANY_HOST, struct host_facts *facts)
{
	long max_sample_rate = kernel_sysctl("kernel/perf_event_max_sample_rate", 100000);

	*facts = (struct host_facts){
		.kernel = kernel_identify(),
		.kernel_files_root = "",
		.max_sample_rate = MAX(max_sample_rate, 1),
		.own_pid = getpid(),
		.in_pid_namespace = !privileges_in_initial_pid_namespace(),
	};
	TRY(cpus_possible(&facts->possible_cpus));
	return cpus_online(&facts->online_cpus);
}

static struct error *prepare(ANY_HOST, struct error **warning)
{
	TRY(privileges_check_proc());
	privileges_raise_limits();
	*warning = privileges_check_naming();
	return NULL;
}

static struct cgroups *open_cgroups(ANY_HOST)
{
	return cgroups_open();
}

static bool task_exists(ANY_HOST, uint32_t tid)
{
	return !kill((pid_t)tid, 0) || errno != ESRCH;
}

static bool task_status(ANY_HOST, uint32_t tid, struct task_status *status)
{
	return procfs_status(tid, status);
}

static bool read_task_file(ANY_HOST, uint32_t tid, const char *name, struct buffer *text)
{
	return procfs_read(tid, name, text);
}

static void add_processes(ANY_HOST, number_list *pids)
{
	procfs_add_processes(pids);
}

static void add_threads(ANY_HOST, uint32_t pid, number_list *tids)
{
	procfs_add_threads(pid, tids);
}

static void add_descendants(ANY_HOST, number_list *pids)
{
	procfs_add_descendants(pids);
}

struct memory_job {
	pid_t tid;
	struct iovec remote;
	ssize_t result;
	uint8_t bytes[];
};

static void run_memory_job(void *context)
{
	struct memory_job *job = context;
	struct iovec local = { job->bytes, job->remote.iov_len };

	job->result = process_vm_readv(job->tid, &local, 1, &job->remote, 1, 0);
}

/* A read can fault in a page from a stalled mount, so it needs a deadline. */
static size_t read_memory(ANY_HOST, uint32_t tid, uint64_t runtime_addr, void *bytes, size_t size)
{
	struct memory_job *job = xmalloc(sizeof(*job) + size);

	*job = (struct memory_job){ .tid = (pid_t)tid, .remote = { (void *)runtime_addr, size } };
	if (!deadline_run(run_memory_job, free, job, deadline_file_timeout_ns()))
		return 0;
	size = MAX(job->result, 0);
	memcpy(bytes, job->bytes, size);
	free(job);
	return size;
}

static int open_root(ANY_HOST, uint32_t tid)
{
	int fd = procfs_open(tid, "root", O_PATH | O_DIRECTORY);

	return fd < 0 ? -errno : fd;
}

static int open_task_link(ANY_HOST, uint32_t tid, const char *name)
{
	AUTO_FREE char *link = xasprintf("/proc/%u/%s", tid, name);

	return root_path_open_host(link);
}

static char *read_task_link(ANY_HOST, uint32_t tid, const char *name)
{
	AUTO_FREE char *link = xasprintf("/proc/%u/%s", tid, name);
	char path[PATH_MAX];
	ssize_t len = readlink(link, path, sizeof(path));

	return len > 0 ? xstrndup(path, len) : NULL;
}

static int open_path(ANY_HOST, int root_fd, const char *path)
{
	return root_fd < 0 ? root_path_open_host(path) : root_path_open(root_fd, path);
}

static void probe_mappings(ANY_HOST, struct mapping_probe *const *probes, size_t count)
{
	procfs_probe_mappings(probes, count);
}

static bool task_time(ANY_HOST, enum task_time which, uint32_t id, uint64_t *ns)
{
	if (which == TIME_QUEUED)
		return cpu_queue_time_of_thread((pid_t)id, ns);
	if (which == TIME_OF_THREAD)
		return cpu_time_of_thread((pid_t)id, ns);
	return cpu_time_of_process((pid_t)id, which == TIME_OF_PROCESS_AND_REAPED, ns);
}

static bool busy_time(ANY_HOST, const struct cpu_set *cpus, uint64_t *ns)
{
	return cpu_time_of_cpus(cpus, ns);
}

const struct host live_host = {
	.clock_ns = read_clock,
	.read_facts = read_facts,
	.prepare = prepare,
	.open_cgroups = open_cgroups,
	.task_exists = task_exists,
	.task_status = task_status,
	.read_task_file = read_task_file,
	.add_processes = add_processes,
	.add_threads = add_threads,
	.add_descendants = add_descendants,
	.read_memory = read_memory,
	.open_root = open_root,
	.open_task_link = open_task_link,
	.read_task_link = read_task_link,
	.open_path = open_path,
	.probe_mappings = probe_mappings,
	.task_time = task_time,
	.busy_time = busy_time,
};
