#include "capture/probes/uprobes.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/deadline.h"
#include "host/procfs.h"
#include "object/debug_file.h"
#include "probes/files.h"

#ifdef __aarch64__
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_X86_64
#endif

#define NS_PER_SITE (10 * NS_PER_MS)
#define MAX_BURST_NS (500 * NS_PER_SITE)

struct probed_file {
	struct stat status;
	int fd; /* -1 if it has no sites */
	probe_sites sites;
};

static bool is_heap(const struct uprobe_set *set)
{
	return set->settings->event.probe == PROBE_HEAP;
}

/* NULL unless the file is stripped and has a debug file. */
static struct object *open_debug_file(const struct uprobe_set *set, uint32_t pid, struct object *object,
				      const char *path)
{
	const struct probe_request *request = &set->settings->probes;

	if (object_section_header(object, ".symtab"))
		return NULL;

	AUTO_CLOSE int root = request->host->open_root(request->host, pid);
	struct debug_search search = { MAX(root, -1), path, request->debug_dirs, request->debug_dir_count,
				       .needed_section = ".symtab" };
	struct object *unchecked = NULL;
	struct object *debug = debug_file_find(object, &search, &unchecked);

	object_free(unchecked);
	return debug;
}

static struct error *find_sites(struct uprobe_set *set, uint32_t pid, const struct found_file *found,
				struct object *object, probe_sites *sites)
{
	const struct event_spec *event = &set->settings->event;
	const struct object_facts *facts = object_facts(object);

	if (!facts->is_64_bit || facts->machine != OWN_MACHINE)
		return error_new("only this machine's 64-bit code can be probed");

	/* A library exports its allocator. */
	struct object *debug =
		!is_heap(set) || found->is_program ? open_debug_file(set, pid, object, found->path) : NULL;
	struct error *error = NULL;

	if (is_heap(set)) {
		set->gaps.has_inlined_allocator |=
			sites_of_allocators(object, debug ?: object, sites) && found->is_program;
	} else {
		CLEANUP(probe_name_free) struct probe_name name = probe_name_of(event);

		error = name.provider ? sites_of_usdt(object, name.provider, name.name, sites)
				      : sites_of_function(object, debug ?: object, name.name, sites);
	}
	object_free(debug);
	return error;
}

/* Overlayfs shows one file under several device numbers. */
static bool looks_the_same(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
	       a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* Each file is read once, so only the first call for a file has an error. */
static struct error *study_file(struct uprobe_set *set, uint32_t pid, struct found_file *found,
				const struct probed_file **studied)
{
	struct stat status;
	int code = deadline_fstat(found->fd, &status);

	if (code)
		return error_errno(code, "cannot read it");
	VEC_EACH(known, &set->files) {
		if ((*known)->status.st_dev == status.st_dev && looks_the_same(&(*known)->status, &status)) {
			*studied = *known;
			return NULL;
		}
	}

	struct probed_file *file = NEW(struct probed_file);
	struct object *object = NULL;
	struct error *error = object_open(fcntl(found->fd, F_DUPFD_CLOEXEC, 0), &object)
				      ?: find_sites(set, pid, found, object, &file->sites);

	object_free(object);
	if (error)
		VEC_FREE(&file->sites);
	file->status = status;
	file->fd = file->sites.len ? take_fd(&found->fd) : -1;
	VEC_EACH(site, &file->sites)
		if (!site->is_emulated)
			set->control->stepped_sites[site->file_offset % STEPPED_SITE_BITS / 64] |=
				1ULL << site->file_offset % 64;
	VEC_PUSH(&set->files, file);
	*studied = file;
	return error;
}

static struct error *attach_file(struct uprobe_set *set, struct probed_process *process,
				 const struct probed_file *file)
{
	link_list links = { 0 };

	if (!file || !file->sites.len)
		return NULL;
	VEC_EACH(attached, &process->files)
		if (looks_the_same(&(*attached)->status, &file->status))
			return NULL;

	int code = attach_uprobes(set->programs, file->fd, &file->sites, process->pid, &links);

	if (code) {
		links_close(set->closers, &links);
		return attach_explain_refusal(code);
	}
	VEC_PUSH(&process->files, file);
	VEC_APPEND(&process->links, links.items, links.len);
	VEC_FREE(&links);
	return NULL;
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
	struct error *first = NULL;

	if (is_heap(set)) {
		files_find_all(&owner, &files);
	} else {
		CLEANUP(probe_name_free) struct probe_name name = probe_name_of(&settings->event);

		TRY(files_find_named(&owner, name.place, &files));
	}
	VEC_EACH(found, &files) {
		const struct probed_file *file = NULL;
		struct error *error = study_file(set, owner.pid, found, &file);
		AUTO_FREE char *path = text_clean(found->path);

		/* A command may be a script, and a mapped file need not be ELF. */
		if (is_heap(set))
			error_free(TAKE(error));
		keep_first(&first, error_wrap(error ?: attach_file(set, process, file), "%s", path));
	}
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
	VEC_PUSH(&set->processes,
		 (struct probed_process){ .pid = pid, .added_ns = host_now_ns(set->settings->probes.host) });
	return &VEC_LAST(&set->processes);
}

static void drop_process(struct uprobe_set *set, struct probed_process *process)
{
	links_close(set->closers, &process->links);
	VEC_FREE(&process->files);
	*process = set->processes.items[--set->processes.len];
	set->has_lost_process = true;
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

		struct probed_process *process = add_process(set, status.pid);
		struct error *error = process ? search_process(set, process, command) : NULL;

		*probed_count += process && process->files.len;
		set->gaps.refused_count +=
			error && error->code && error->code != ENOENT && error->code != ENOEXEC;
		keep_first(&first, error);
	}
	VEC_FREE(&ids);
	return first;
}

struct error *uprobes_attach(struct uprobe_set *set)
{
	uint64_t probed_count = 0;

	if (uprobes_are_for_everyone(set->settings))
		return search_process(set, add_process(set, 0), NULL);

	const char *command = set->settings->probes.command;
	struct error *error = add_listed(set, command, &probed_count);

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
	set->gaps.max_delay_ns =
		MAX(set->gaps.max_delay_ns, host_now_ns(set->settings->probes.host) - since_ns);
}

/*
 * To set or remove a uprobe, the kernel holds up all forks on the host, and locks each process that maps the
 * file. So children get only so many a second. One that lives long enough is found later as a newcomer.
 */
static bool may_attach(struct uprobe_set *set, const struct probed_process *parent, uint64_t now_ns)
{
	set->busy_until_ns = MAX(set->busy_until_ns, now_ns);
	if (set->busy_until_ns > now_ns + MAX_BURST_NS)
		return false;
	VEC_EACH(file, &parent->files)
		set->busy_until_ns += (*file)->sites.len * NS_PER_SITE;
	return true;
}

static void follow_fork(struct uprobe_set *set, const struct task_event *event)
{
	const struct capture_settings *settings = set->settings;
	struct probed_process *child = uprobes_find(set, event->pid);

	if (!uprobes_find(set, event->parent_pid) || settings->filter == FILTER_TIDS ||
	    (settings->filter == FILTER_PIDS && !settings->follows_children))
		return;
	if (child && child->added_ns > event->time_ns)
		return;
	/* It is an earlier process of the same number. */
	if (child)
		drop_process(set, child);
	if (!may_attach(set, uprobes_find(set, event->parent_pid), event->time_ns))
		return;
	child = add_process(set, event->pid);

	const struct probed_process *parent = uprobes_find(set, event->parent_pid);
	struct error *error = NULL;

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

		if (process->mapped_ns)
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
		note_late(set, host_now_ns(set->settings->probes.host) - NEWCOMER_INTERVAL_NS);
}

void uprobes_detach(struct uprobe_set *set)
{
	while (set->processes.len)
		drop_process(set, set->processes.items);
	VEC_FREE(&set->processes);
	VEC_EACH(file, &set->files) {
		deadline_close(&(*file)->fd);
		VEC_FREE(&(*file)->sites);
		free(*file);
	}
	VEC_FREE(&set->files);
}
