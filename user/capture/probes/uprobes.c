#include "capture/probes/uprobes.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "host/procfs.h"

#define NS_PER_SITE (10 * NS_PER_MS)
#define MAX_FORK_BURST_NS (500 * NS_PER_SITE)
/* Above the limit for forks, so that short-lived children cannot keep other processes from being probed. */
#define MAX_BURST_NS (2 * MAX_FORK_BURST_NS)

static uint64_t now_ns(const struct uprobe_set *set)
{
	return host_now_ns(set->settings->probes.host);
}

/*
 * To set or remove a uprobe, the kernel holds up all forks on the host, and locks each process that maps the
 * file. So once the recording runs, only so many are set a second.
 */
static bool may_attach(const struct uprobe_set *set, uint64_t burst_ns)
{
	return set->busy_until_ns <= now_ns(set) + burst_ns;
}

static int attach_sites(struct uprobe_set *set, const struct probe_programs *programs,
			const struct probed_file *file, uint32_t pid, link_list *links)
{
	set->busy_until_ns = MAX(set->busy_until_ns, now_ns(set)) + file->sites.len * NS_PER_SITE;
	return attach_uprobes(programs, file->fd, &file->sites, pid, links);
}

static struct error *attach_file(struct uprobe_set *set, struct probed_process *process,
				 const struct probed_file *file)
{
	link_list links = { 0 };

	if (!file || !file->sites.len)
		return NULL;

	int code = attach_sites(set, set->programs, file, process->pid, &links);

	if (code) {
		links_close(set->closers, &links);
		return attach_explain_refusal(code);
	}
	VEC_PUSH(&process->files, file);
	VEC_APPEND(&process->links, links.items, links.len);
	VEC_FREE(&links);
	return NULL;
}

/* Returns `error`. It is no failure that a process has ended, or that it has no such file or function. */
static struct error *note_failure(struct uprobe_set *set, struct error *error)
{
	if (!error || !error->code || error->code == ENOENT || error->code == ENOEXEC || error->code == ESRCH)
		return error;

	uint64_t key = hash_bytes(error->message, strlen(error->message), 0);

	if (!hashmap_get(&set->failures, key) && !set->gaps.failed_files++)
		snprintf(set->gaps.first_failure, sizeof(set->gaps.first_failure), "%s", error->message);
	hashmap_put(&set->failures, key, true);
	return error;
}

static void keep_first(struct error **first, struct error *error)
{
	if (*first)
		error_free(error);
	else
		*first = error;
}

/* Returns the first error, though other files may have got their probes. */
static struct error *search_process(struct uprobe_set *set, struct probed_process *process,
				    const char *command)
{
	const struct capture_settings *settings = set->settings;
	struct file_owner owner = { settings->probes.host, process->pid ?: (uint32_t)getpid(), command };
	CLEANUP(found_files_free) found_files files = { 0 };
	bool is_heap = settings->event.probe == PROBE_HEAP;
	struct error *first = NULL;

	if (is_heap) {
		files_find_all(&owner, &files);
	} else {
		CLEANUP(probe_name_free) struct probe_name name = probe_name_of(&settings->event);

		TRY(note_failure(set, files_find_named(&owner, name.place, &files)));
	}
	VEC_EACH(found, &files) {
		const struct probed_file *file = NULL;
		struct error *error =
			probed_files_study(&set->files, &process->files, owner.pid, found, &file);
		AUTO_FREE char *path = text_clean(found->path);

		/* A command may be a script, and a mapped file need not be ELF. */
		if (is_heap && error && (!error->code || error->code == ENOEXEC))
			error_free(TAKE(error));
		error = error_wrap(error ?: attach_file(set, process, file), "%s", path);
		keep_first(&first, note_failure(set, error));
	}
	set->gaps.has_inlined_allocator = set->files.has_inlined_allocator;
	return first;
}

struct probed_process *uprobes_find(const struct uprobe_set *set, uint32_t pid)
{
	VEC_EACH(process, &set->processes)
		if (process->pid == pid)
			return process;
	return NULL;
}

/* NULL if there are too many. */
static struct probed_process *add_process(struct uprobe_set *set, uint32_t pid)
{
	if (set->processes.len == MAX_PROBED_PROCESSES)
		uprobes_drop_ended(set);
	if (set->processes.len == MAX_PROBED_PROCESSES) {
		set->gaps.has_overflowed = true;
		return NULL;
	}
	VEC_PUSH(&set->processes, (struct probed_process){ .pid = pid, .added_ns = now_ns(set) });
	return &VEC_LAST(&set->processes);
}

static void drop_process(struct uprobe_set *set, struct probed_process *process)
{
	links_close(set->closers, &process->links);
	VEC_FREE(&process->files);
	*process = set->processes.items[--set->processes.len];
	set->has_lost_process = true;
}

static bool must_wait(struct uprobe_set *set)
{
	bool must = set->control->is_on && !may_attach(set, MAX_BURST_NS);

	set->gaps.has_put_off |= must;
	return must;
}

/* Returns the first error. `*probed_count` gains the processes that have got probes. */
static struct error *add_listed(struct uprobe_set *set, const char *command, uint64_t *probed_count)
{
	const struct probe_request *request = &set->settings->probes;
	number_list ids = { 0 };
	struct error *first = NULL;

	if (set->settings->filter == FILTER_NONE)
		procfs_add_processes(&ids);
	else
		ids = request->list_targets(request->context, MAX_PROBED_PROCESSES + 1);
	VEC_EACH(id, &ids) {
		struct task_status status;

		if (uprobes_find(set, *id) || !request->host->task_status(request->host, *id, &status) ||
		    status.is_zombie || status.pid == (uint32_t)getpid() || uprobes_find(set, status.pid))
			continue;
		if (must_wait(set))
			break;

		struct probed_process *process = add_process(set, status.pid);
		struct error *error = process ? search_process(set, process, command) : NULL;

		*probed_count += process && process->files.len;
		keep_first(&first, error);
	}
	VEC_FREE(&ids);
	return first;
}

struct error *uprobes_attach(struct uprobe_set *set)
{
	uint64_t probed_count = 0;

	probed_files_init(&set->files, set->settings, set->control);
	if (uprobes_are_for_everyone(set->settings))
		return search_process(set, add_process(set, 0), NULL);

	const char *command = set->settings->probes.command;
	struct error *error = add_listed(set, command, &probed_count);

	set->busy_until_ns = 0;
	if (probed_count) {
		error_free(error);
		return NULL;
	}
	if (error)
		return error;
	if (!set->processes.len)
		return error_new("the target has no process to probe");
	return error_hint(
		error_new("the target has no malloc that ebprof can find"),
		"Go has an allocator of its own, and a stripped static program needs its debug file; --rss works for any program");
}

static void note_late(struct uprobe_set *set, uint64_t since_ns)
{
	set->gaps.late_count++;
	set->gaps.max_delay_ns = MAX(set->gaps.max_delay_ns, now_ns(set) - since_ns);
}

/* If children come too fast, one that lives long enough is found later as a newcomer. */
static void follow_fork(struct uprobe_set *set, const struct task_event *event)
{
	const struct capture_settings *settings = set->settings;
	struct probed_process *child = uprobes_find(set, event->pid);

	if (!uprobes_find(set, event->parent_pid))
		return;
	if (settings->filter == FILTER_TIDS ||
	    (settings->filter == FILTER_PIDS && !settings->follows_children)) {
		set->has_strays = true;
		return;
	}
	if (child && child->added_ns > event->time_ns)
		return;
	/* It is an earlier process of the same number. */
	if (child)
		drop_process(set, child);
	if (!may_attach(set, MAX_FORK_BURST_NS))
		return;
	child = add_process(set, event->pid);

	const struct probed_process *parent = uprobes_find(set, event->parent_pid);
	struct error *error = NULL;

	set->has_strays |= !child;
	if (!child || !parent)
		return;
	for (size_t i = 0; i < parent->files.len && !error; i++)
		error = attach_file(set, child, parent->files.items[i]);
	set->gaps.followed_forks += !error;
	if (!error && parent->files.len)
		note_late(set, event->time_ns);
	error_free(error);
}

void uprobes_note_event(struct uprobe_set *set, const struct task_event *event)
{
	if (uprobes_are_for_everyone(set->settings))
		return;
	if (event->type == EVENT_FORK) {
		follow_fork(set, event);
		return;
	}

	struct probed_process *process = uprobes_find(set, event->pid);

	if (process && !process->mapped_ns)
		process->mapped_ns = event->time_ns;
}

void uprobes_follow_mappings(struct uprobe_set *set)
{
	VEC_EACH(process, &set->processes) {
		size_t known = process->files.len;

		if (!process->mapped_ns || must_wait(set))
			continue;
		error_free(search_process(set, process, NULL));
		if (process->files.len > known &&
		    VEC_LAST(&process->files)->sites.items[0].role != ROLE_SHUTDOWN)
			note_late(set, process->mapped_ns);
		process->mapped_ns = 0;
	}
}

void uprobes_drop_ended(struct uprobe_set *set)
{
	const struct host *host = set->settings->probes.host;

	for (size_t i = set->processes.len; i-- > 0;) {
		struct probed_process *process = &set->processes.items[i];

		if (process->pid && !host->task_exists(host, process->pid))
			drop_process(set, process);
	}
}

void uprobes_find_newcomers(struct uprobe_set *set)
{
	uint64_t count = 0;

	if (!uprobes_are_for_everyone(set->settings))
		error_free(add_listed(set, NULL, &count));
	set->gaps.followed_forks += count;
	while (count--)
		note_late(set, now_ns(set) - NEWCOMER_INTERVAL_NS);
}

static const struct probed_process *find_user(const struct uprobe_set *set, const struct probed_file *file)
{
	VEC_EACH(process, &set->processes)
		VEC_EACH(attached, &process->files)
			if (*attached == file)
				return process;
	return NULL;
}

/*
 * Whenever a link is closed, the kernel takes its breakpoints out of every process that no other link is for.
 * So any link will do. One for the child would miss that child's own children, if it has ended.
 */
void uprobes_clear_strays(struct uprobe_set *set)
{
	if (!set->has_strays || !may_attach(set, MAX_FORK_BURST_NS))
		return;

	struct probe_programs idle = { .are_for_multi_links = set->programs->are_for_multi_links };
	AUTO_CLOSE int program = attach_load_idle_program(idle.are_for_multi_links);
	link_list links = { 0 };

	for (enum probe_role role = 0; role < ROLE_COUNT; role++)
		idle.fds[role] = program;
	set->has_strays = program < 0;
	VEC_EACH(file, &set->files.studied) {
		const struct probed_process *user = find_user(set, *file);

		if (user && program >= 0)
			attach_sites(set, &idle, *file, user->pid, &links);
	}
	links_close(set->closers, &links);
}

void uprobes_detach(struct uprobe_set *set)
{
	while (set->processes.len)
		drop_process(set, set->processes.items);
	VEC_FREE(&set->processes);
	probed_files_free(&set->files);
	hashmap_free(&set->failures);
}
