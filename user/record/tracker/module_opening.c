/* The part of the module cache that opens mapped files, and opens them again after a release or a fault. */
#include <errno.h>
#include <fcntl.h>

#include "base/deadline.h"
#include "record/tracker/module_cache.h"
#include "tasks/mapped_object.h"

/* Each file that is read through a proxy needs a helper process. */
#define MAX_PROXIES 128
/* For this long after descriptors ran out, they go to files that have no unwind table yet. */
#define SHORTAGE_NS (5 * NS_PER_SECOND)

static void set_mapping_probe(const struct host *host, struct module *module, const struct process *process,
			      const struct opened_file *opened)
{
	module->use.probe = (struct mapping_probe){ process->pid, process->sampled_tid ?: process->pid,
						    opened->start, opened->end, false };
	module->use.opened_ns = host_now_ns(host);
}

static void note_inode(struct module *module, const struct file_status *status)
{
	module->use.is_proxied = status->is_proxied;
	module->use.device = status->device;
	module->use.inode = status->inode;
}

static size_t count_proxies(const struct module_cache *modules)
{
	size_t count = 0;

	VEC_EACH(module, &modules->all)
		count += (*module)->use.has_file && (*module)->use.is_proxied;
	return count;
}

static enum file_problem open_mapped(struct module_cache *modules, struct process *process,
				     const struct mapped_file *file, struct opened_file *opened)
{
	enum file_problem problem = mapped_file_open(modules->processes, process, file, opened);

	if (problem || !opened->status.is_proxied || count_proxies(modules) < MAX_PROXIES)
		return problem;
	deadline_close(&opened->fd);
	return FILE_NO_DESCRIPTORS;
}

/* Takes the descriptor. Leaves `*object` NULL, with no problem, for a file that is not ELF. */
static enum file_problem read_object(struct module_cache *modules, const struct process *process,
				     const struct mapped_file *file, struct opened_file *opened,
				     struct object **object)
{
	struct error *error = object_open_with_status(take_fd(&opened->fd), &opened->status, object);
	int code = error ? error->code : 0;

	error_free(error);
	if (code && code != ENOEXEC)
		return file_problem_of(code);
	/* A JIT may write to its file all the time. */
	if (code == ENOEXEC && opened->is_by_link)
		return FILE_OK;
	if (!mapped_file_is_proven(modules->processes, process, file, opened)) {
		object_free(TAKE(*object));
		return FILE_CHANGED;
	}
	return code || *object ? FILE_OK : FILE_DAMAGED;
}

/* Sets `*found` unless there is a problem. */
static enum file_problem identify(struct module_cache *modules, struct process *process,
				  const struct mapped_file *file, struct opened_file *opened,
				  struct module **found)
{
	struct module *module = module_cache_by_status(modules, &opened->status, file->path);
	uint64_t last_serial = modules->last_serial;

	if (module) {
		deadline_close(&opened->fd);
		if (!mapped_file_is_proven(modules->processes, process, file, opened))
			return FILE_CHANGED;
	} else {
		struct object *object = NULL;
		enum file_problem problem = read_object(modules, process, file, opened, &object);

		if (problem)
			return problem;
		if (!object) {
			*found = module_cache_fixed(modules, MODULE_GENERATED);
			return FILE_OK;
		}
		module = module_cache_of_object(modules, process, object, file->path, &opened->status);
	}
	if (module->serial > last_serial)
		note_inode(module, &opened->status);
	if (module->use.device == opened->status.device && module->use.inode == opened->status.inode &&
	    module->use.root_key == (process->root ? process->root->key : 0))
		set_mapping_probe(modules->plan->host, module, process, opened);
	*found = module;
	return FILE_OK;
}

void module_cache_release(struct module_cache *modules, struct module *module)
{
	module->use.has_file = false;
	module->use.was_released = true;
	symbol_thread_release_files(modules->symbol_thread, module);
}

/* A released module keeps its table and its function names, so files take turns when descriptors run out. */
static void make_room(struct module_cache *modules)
{
	struct module *oldest = NULL;

	modules->shortage_end_ns = host_now_ns(modules->plan->host) + SHORTAGE_NS;
	VEC_EACH(entry, &modules->all) {
		struct module *module = *entry;

		if (module->kind == MODULE_FILE && module->use.has_file &&
		    module->table.state != TABLE_BUILDING &&
		    (!oldest || module->use.opened_ns < oldest->use.opened_ns))
			oldest = module;
	}
	if (oldest)
		module_cache_release(modules, oldest);
}

static struct module *open_file(struct module_cache *modules, struct process *process,
				const struct mapped_file *file)
{
	enum file_problem problem = file_backoff_check(&modules->backoff, file);
	struct module *module = NULL;
	struct opened_file opened = { 0 };

	if (problem)
		return module_cache_unreadable(modules, file->path, problem);
	problem = open_mapped(modules, process, file, &opened)
			  ?: identify(modules, process, file, &opened, &module);
	/* One user's many FUSE files must not close those of others. */
	if (problem == FILE_NO_DESCRIPTORS && !opened.status.is_proxied)
		make_room(modules);
	if (!problem || file_problem_may_pass(problem))
		file_backoff_note(&modules->backoff, file, problem, host_now_ns(modules->plan->host));
	return module ?: module_cache_unreadable(modules, file->path, problem);
}

/* The vDSO of a 32-bit process is another one, and lies low. */
static struct module *open_special(struct module_cache *modules, const struct mapped_file *file)
{
	if (strcmp(file->path, "[vdso]") != 0 || file->start <= UINT32_MAX)
		return module_cache_unreadable(modules, file->path, FILE_NONE);
	if (!modules->fixed[MODULE_FILE]) {
		struct object *object = vdso_open();

		if (!object)
			return module_cache_unreadable(modules, file->path, FILE_NONE);
		modules->fixed[MODULE_FILE] =
			module_cache_of_object(modules, NULL, object, file->path, &(struct file_status){ 0 });
		modules->fixed[MODULE_FILE]->use.users++;
	}
	return modules->fixed[MODULE_FILE];
}

static void stop_using(void *owner_data)
{
	struct module *module = owner_data;

	module->use.users--;
	module->use.used_ns = 0;
}

/* Wasmtime, for one, maps compiled code from an ELF file that has no segments. */
static struct module *outside_segments(struct module_cache *modules, const struct module *module,
				       const struct mapped_file *file)
{
	return file->file_offset < object_facts(module->object)->file_size
		       ? module_cache_fixed(modules, MODULE_GENERATED)
		       : module_cache_unreadable(modules, file->path, FILE_DAMAGED);
}

struct module *module_cache_of_file(struct module_cache *modules, struct process *process,
				    struct mapped_file *file)
{
	if (file->owner_data)
		return file->owner_data;

	struct module *module =
		file->path[0] == '[' ? open_special(modules, file) : open_file(modules, process, file);
	uint64_t first_addr = file->file_offset;
	/*
	 * If this process has exited, a parent or child that shares the mapping may still be able to open
	 * it.
	 */
	bool is_final = !module->problem ||
			(!file_problem_may_pass(module->problem) &&
			 (file->references == 1 || host_process_lives(modules->plan->host, process->pid)));

	if (module->kind == MODULE_FILE &&
	    !object_mapping_elf_addr(module->object, file->file_offset, file->end - file->start, &first_addr))
		module = outside_segments(modules, module, file);
	file->bias = file->start - first_addr;
	if (is_final) {
		module->use.users++;
		file->owner_data = module;
		file->detach = stop_using;
	}
	return module;
}

/* Sets `*reopened` unless there is a problem. */
static enum file_problem open_again(struct module_cache *modules, struct module *module,
				    struct process *process, const struct mapped_file *file,
				    struct object **reopened)
{
	struct opened_file opened;
	enum file_problem problem = open_mapped(modules, process, file, &opened)
					    ?: read_object(modules, process, file, &opened, reopened);

	if (problem)
		return problem;
	if (!*reopened || object_facts(*reopened)->identity != object_facts(module->object)->identity) {
		object_free(TAKE(*reopened));
		return FILE_REPLACED;
	}
	module->use.status_key = module_cache_status_key(&opened.status, file->path);
	note_inode(module, &opened.status);
	set_mapping_probe(modules->plan->host, module, process, &opened);
	return FILE_OK;
}

/* The symbol thread clears a fault only when it adopts the file, so each fault must be answered only once. */
static void release_after_fault(struct module_cache *modules, struct module *module,
				const struct mapped_file *file)
{
	enum file_problem problem = file_problem_of(object_fault(module->object));

	if (!problem || module->pending_adoptions)
		return;
	module_cache_release(modules, module);
	file_backoff_note(&modules->backoff, file, problem, host_now_ns(modules->plan->host));
}

void module_cache_reopen(struct module_cache *modules, struct module *module, struct process *process,
			 const struct mapped_file *file)
{
	struct object *reopened = NULL;

	if (module->kind == MODULE_FILE && module->use.has_file)
		release_after_fault(modules, module, file);
	if (!module->use.was_released || file_backoff_check(&modules->backoff, file) ||
	    (file->sampled_ns < modules->shortage_end_ns && module->table.state == TABLE_READY))
		return;

	enum file_problem problem = open_again(modules, module, process, file, &reopened);

	/* A success does not reset the backoff, because the same read may stall again. */
	if (problem) {
		file_backoff_note(&modules->backoff, file, problem, host_now_ns(modules->plan->host));
		return;
	}
	module->pending_adoptions++;

	int root_fd = module_cache_adopt_root(modules, module, process);

	symbol_thread_adopt_file(modules->symbol_thread, module, reopened,
				 root_fd < 0 ? -1 : fcntl(root_fd, F_DUPFD_CLOEXEC, 0));
}

void module_cache_release_all(struct module_cache *modules)
{
	VEC_EACH(module, &modules->all)
		if ((*module)->use.has_file)
			module_cache_release(modules, *module);
	roots_close_all(&modules->processes->roots);
}
