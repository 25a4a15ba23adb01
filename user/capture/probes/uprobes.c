#include "capture/probes/uprobes.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/deadline.h"
#include "host/procfs.h"
#include "object/debug_file.h"
#include "object/elf_symbols.h"
#include "probes/files.h"

#ifdef __aarch64__
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_X86_64
#endif

#define NS_PER_SITE (10 * NS_PER_MS)
#define MAX_FORK_BURST_NS (500 * NS_PER_SITE)
/* It is larger, so that short-lived children leave something for the processes that stay. */
#define MAX_BURST_NS (2 * MAX_FORK_BURST_NS)

struct probed_file {
	struct stat status;
	int fd; /* -1 if it has no sites */
	probe_sites sites;
	uint64_t debug_identity; /* hash_symbols() of the debug file that the sites come from; or 0 */
};

static bool is_heap(const struct uprobe_set *set)
{
	return set->settings->event.probe == PROBE_HEAP;
}

static uint64_t now_ns(const struct uprobe_set *set)
{
	return host_now_ns(set->settings->probes.host);
}

/* NULL unless the file needs a debug file and has one. */
static struct object *open_debug_file(const struct uprobe_set *set, uint32_t pid, struct object *object,
				      const struct found_file *found)
{
	const struct probe_request *request = &set->settings->probes;

	/* A library exports its allocator. */
	if (object_section_header(object, ".symtab") || (is_heap(set) && !found->is_program))
		return NULL;

	AUTO_CLOSE int root = request->host->open_root(request->host, pid);
	struct debug_search search = { MAX(root, -1), found->path, request->debug_dirs,
				       request->debug_dir_count, .needed_section = ".symtab" };
	struct object *unchecked = NULL;
	struct object *debug = debug_file_find(object, &search, &unchecked);

	object_free(unchecked);
	return debug;
}

static struct error *find_sites(struct uprobe_set *set, const struct found_file *found, struct object *object,
				struct object *debug, probe_sites *sites)
{
	const struct event_spec *event = &set->settings->event;
	const struct object_facts *facts = object_facts(object);

	if (!facts->is_64_bit || facts->machine != OWN_MACHINE)
		return error_errno(ENOTSUP, "only this machine's 64-bit code can be probed");
	if (is_heap(set)) {
		set->gaps.has_inlined_allocator |=
			sites_of_allocators(object, debug ?: object, sites) && found->is_program;
		return NULL;
	}

	CLEANUP(probe_name_free) struct probe_name name = probe_name_of(event);

	return name.provider ? sites_of_usdt(object, name.provider, name.name, sites)
			     : sites_of_function(object, debug ?: object, name.name, sites);
}

/* Overlayfs shows one file under several device numbers. */
static bool looks_the_same(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
	       a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/*
 * A target can forge its debug file, and a false site would crash another target that runs the same file. So
 * such sites serve only those whose debug file has the same symbols.
 */
static const struct probed_file *find_studied(const struct uprobe_set *set, const struct stat *status,
					      uint64_t debug_identity)
{
	VEC_EACH(known, &set->files)
		if ((*known)->status.st_dev == status->st_dev && looks_the_same(&(*known)->status, status) &&
		    (!(*known)->debug_identity || (*known)->debug_identity == debug_identity))
			return *known;
	return NULL;
}

static void hash_symbol(void *context, const struct elf_symbol *symbol)
{
	uint64_t *hash = context, facts[] = { symbol->elf_addr, symbol->size, symbol->is_function };

	*hash = hash_bytes(symbol->name, strlen(symbol->name), hash_bytes(facts, sizeof(facts), *hash));
}

/* Never 0. */
static uint64_t hash_symbols(const struct uprobe_set *set, struct object *debug)
{
	uint64_t hash = set->secret;

	elf_symbols_each(debug, hash_symbol, &hash);
	return hash | 1;
}

static bool has_file(const struct probed_process *process, const struct stat *status)
{
	VEC_EACH(attached, &process->files)
		if (looks_the_same(&(*attached)->status, status))
			return true;
	return false;
}

static void keep_studied(struct uprobe_set *set, struct found_file *found, struct probed_file *file)
{
	file->fd = file->sites.len ? take_fd(&found->fd) : -1;
	VEC_EACH(site, &file->sites)
		if (!site->is_emulated)
			set->control->stepped_sites[site->file_offset % STEPPED_SITE_BITS / 64] |=
				1ULL << site->file_offset % 64;
	VEC_PUSH(&set->files, file);
}

/* Each file is searched once, so only the first call for a file has an error. */
static struct error *study_file(struct uprobe_set *set, const struct probed_process *process, uint32_t pid,
				struct found_file *found, const struct probed_file **studied)
{
	struct stat status;
	int code = found->fd < 0 ? -found->fd : deadline_fstat(found->fd, &status);

	if (code)
		return error_errno(code, "cannot read it");
	if (has_file(process, &status) || (*studied = find_studied(set, &status, 0)))
		return NULL;

	struct object *object = NULL;
	struct error *error = object_open(fcntl(found->fd, F_DUPFD_CLOEXEC, 0), &object);
	struct object *debug = error ? NULL : open_debug_file(set, pid, object, found);
	uint64_t debug_identity = debug ? hash_symbols(set, debug) : 0;

	*studied = find_studied(set, &status, debug_identity);
	if (!*studied) {
		struct probed_file *file = NEW(struct probed_file);

		error = error ?: find_sites(set, found, object, debug, &file->sites);
		if (!error && file->sites.len)
			error = attach_check_file(found->fd);
		if (error)
			VEC_FREE(&file->sites);
		file->status = status;
		file->debug_identity = file->sites.len ? debug_identity : 0;
		keep_studied(set, found, file);
		*studied = file;
	}
	object_free(debug);
	object_free(object);
	return error;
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
	struct error *first = NULL;

	if (is_heap(set)) {
		files_find_all(&owner, &files);
	} else {
		CLEANUP(probe_name_free) struct probe_name name = probe_name_of(&settings->event);

		TRY(note_failure(set, files_find_named(&owner, name.place, &files)));
	}
	VEC_EACH(found, &files) {
		const struct probed_file *file = NULL;
		struct error *error = study_file(set, process, owner.pid, found, &file);
		AUTO_FREE char *path = text_clean(found->path);

		/* A command may be a script, and a mapped file need not be ELF. */
		if (is_heap(set) && error && (!error->code || error->code == ENOEXEC))
			error_free(TAKE(error));
		error = error_wrap(error ?: attach_file(set, process, file), "%s", path);
		keep_first(&first, note_failure(set, error));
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

	if (getrandom(&set->secret, sizeof(set->secret), GRND_NONBLOCK) < 0)
		set->secret = hash_word(now_ns(set));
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
	VEC_EACH(file, &set->files) {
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
	VEC_EACH(file, &set->files) {
		deadline_close(&(*file)->fd);
		VEC_FREE(&(*file)->sites);
		free(*file);
	}
	VEC_FREE(&set->files);
	hashmap_free(&set->failures);
}
