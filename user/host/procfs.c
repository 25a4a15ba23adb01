#include "host/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/hashmap.h"

enum {
	MAX_PROC_FILE = 64 << 20
};

int procfs_open(uint32_t pid, const char *name, int flags)
{
	char path[128];

	snprintf(path, sizeof(path), "/proc/%u/%s", pid, name);
	return open(path, flags | O_CLOEXEC);
}

static bool read_now(uint32_t pid, const char *name, struct buffer *text)
{
	AUTO_CLOSE int fd = procfs_open(pid, name, O_RDONLY);

	return fd >= 0 && !buffer_read_fd(text, fd, MAX_PROC_FILE);
}

struct read_job {
	uint32_t pid;
	char name[32];
	struct buffer text;
	bool succeeded;
};

static void run_read(void *context)
{
	struct read_job *job = context;

	job->succeeded = read_now(job->pid, job->name, &job->text);
}

static void discard_read(void *context)
{
	struct read_job *job = context;

	buffer_free(&job->text);
	free(job);
}

bool procfs_read(uint32_t pid, const char *name, struct buffer *text)
{
	struct read_job *job = NEW(struct read_job);

	job->pid = pid;
	snprintf(job->name, sizeof(job->name), "%s", name);
	if (!deadline_run(run_read, discard_read, job, deadline_file_timeout_ns()))
		return false;

	bool succeeded = job->succeeded && job->text.len;

	buffer_append(text, job->text.data, job->text.len);
	discard_read(job);
	return succeeded;
}

/* The last number on the line of `key`, which includes the newline before it; 0 if there is none. */
static uint32_t last_number(const char *text, const char *key)
{
	const char *line = strstr(text, key);

	if (!line)
		return 0;

	const char *at = strchrnul(line + 1, '\n');

	while (at > line && at[-1] != '\t')
		at--;
	return strtoul(at, NULL, 10);
}

bool procfs_status(uint32_t tid, struct task_status *status)
{
	CLEANUP(buffer_free) struct buffer file = { 0 };

	if (!read_now(tid, "status", &file) || !text_starts_with(buffer_text(&file), "Name:\t"))
		return false;

	/* The kernel escapes newlines in the name, so no task can forge a line. */
	const char *text = file.data;
	const char *name = text + strlen("Name:\t");

	*status = (struct task_status){
		.pid = last_number(text, "\nTgid:"),
		.parent_pid = last_number(text, "\nPPid:"),
		.inner_pid = last_number(text, "\nNStgid:") ?: last_number(text, "\nTgid:"),
		.inner_tid = last_number(text, "\nNSpid:") ?: tid,
		.owner = last_number(text, "\nUid:"),
		.group = last_number(text, "\nGid:"),
		.threads = last_number(text, "\nThreads:"),
		.is_zombie = strstr(text, "\nState:\tZ") || strstr(text, "\nState:\tX"),
	};
	snprintf(status->name, sizeof(status->name), "%.*s", (int)strcspn(name, "\n"), name);
	return true;
}

/* The numbers among a directory's names. */
static void list_numbers(const char *path, number_list *numbers)
{
	DIR *directory = opendir(path);

	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
			VEC_PUSH(numbers, strtoul(entry->d_name, NULL, 10));
	closedir(directory);
}

void procfs_add_processes(number_list *pids)
{
	list_numbers("/proc", pids);
}

void procfs_add_threads(uint32_t pid, number_list *tids)
{
	AUTO_FREE char *tasks = xasprintf("/proc/%u/task", pid);

	list_numbers(tasks, tids);
}

static void add_new(number_list *pids, struct hashmap *known, uint32_t pid)
{
	if (hashmap_get(known, pid))
		return;
	hashmap_put(known, pid, true);
	VEC_PUSH(pids, pid);
}

static void add_children(number_list *pids, struct hashmap *known, uint32_t pid)
{
	number_list tids = { 0 };

	procfs_add_threads(pid, &tids);
	VEC_EACH(tid, &tids) {
		AUTO_FREE char *name = xasprintf("task/%u/children", *tid);
		CLEANUP(buffer_free) struct buffer children = { 0 };

		if (!read_now(pid, name, &children) || !children.len)
			continue;

		char *at = children.data;

		for (uint32_t child; (child = strtoul(at, &at, 10));)
			add_new(pids, known, child);
	}
	VEC_FREE(&tids);
}

/* For kernels without the `children` files: every process's parent, at the price of reading them all. */
static void add_by_parents(number_list *pids, struct hashmap *known)
{
	number_list all = { 0 };
	number_list parents = { 0 };

	list_numbers("/proc", &all);
	VEC_EACH(pid, &all) {
		struct task_status status;

		VEC_PUSH(&parents, procfs_status(*pid, &status) ? status.parent_pid : 0);
	}
	for (size_t before = 0; before != pids->len;) {
		before = pids->len;
		for (size_t i = 0; i < all.len; i++)
			if (hashmap_get(known, parents.items[i]))
				add_new(pids, known, all.items[i]);
	}
	VEC_FREE(&all);
	VEC_FREE(&parents);
}

void procfs_add_descendants(number_list *pids)
{
	CLEANUP(hashmap_free) struct hashmap known = { 0 };

	VEC_EACH(pid, pids)
		hashmap_put(&known, *pid, true);
	if (access("/proc/thread-self/children", F_OK)) {
		add_by_parents(pids, &known);
		return;
	}
	for (size_t i = 0; i < pids->len; i++)
		add_children(pids, &known, pids->items[i]);
}

struct probe_job {
	size_t count;
	struct mapping_probe probes[];
};

static bool range_exists(uint32_t tid, const struct mapping_probe *probe)
{
	char path[128];
	struct stat status;

	snprintf(path, sizeof(path), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid, probe->start,
		 probe->end);
	return !lstat(path, &status) || (errno != ENOENT && errno != ESRCH);
}

static void run_probe_job(void *context)
{
	struct probe_job *job = context;

	for (struct mapping_probe *probe = job->probes; probe < job->probes + job->count; probe++)
		probe->is_gone = !range_exists(probe->pid, probe) &&
				 (probe->tid == probe->pid || !range_exists(probe->tid, probe));
}

void procfs_probe_mappings(struct mapping_probe *const *probes, size_t count)
{
	struct probe_job *job = xmalloc(sizeof(*job) + count * sizeof(*job->probes));

	job->count = count;
	for (size_t i = 0; i < count; i++)
		job->probes[i] = *probes[i];
	/* The kernel takes each process's memory lock for this. */
	if (!deadline_run(run_probe_job, free, job, deadline_file_timeout_ns()))
		return;
	for (size_t i = 0; i < count; i++)
		probes[i]->is_gone = job->probes[i].is_gone;
	free(job);
}
