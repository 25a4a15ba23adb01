#include "record/tracker/module_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/random.h>

#include "base/deadline.h"
#include "record/tracker/jit_module.h"
#include "tasks/mapped_object.h"

#define RETRY_TABLE_AFTER_NS (10 * NS_PER_SECOND)

/*
 * A large file's table costs as much as many copied stacks. So it is built only after one copied frame for
 * each FILE_BYTES_PER_COPIED_FRAME by which the file exceeds SMALL_FILE_BYTES.
 */
#define FILE_BYTES_PER_COPIED_FRAME (1 << 20)
#define SMALL_FILE_BYTES (16 << 20)
#define MAX_KNOWN_STATUSES 16384
#define MAX_COMPARED_FILE (32 << 20)
#define MAX_COMPARING_NS (100 * NS_PER_MS)
/* Each is a process. */
#define MAX_PROXIES 128
/* For this long after descriptors ran out, they go to files that have no unwind table yet. */
#define SHORTAGE_NS (5 * NS_PER_SECOND)

static struct module *add(struct module_cache *modules, enum module_kind kind, const char *path, uint64_t key)
{
	struct module *module = module_new(kind, path);

	module->serial = ++modules->last_serial;
	module->use.key = key;
	VEC_PUSH(&modules->all, module);
	if (key)
		hashmap_put_pointer(&modules->by_key, key, module);
	return module;
}

struct module *module_cache_fixed(struct module_cache *modules, enum module_kind kind)
{
	if (!modules->fixed[kind]) {
		modules->fixed[kind] = add(modules, kind, "", 0);
		modules->fixed[kind]->use.users = 1;
	}
	return modules->fixed[kind];
}

/* Notes whose root the module's files come through, and returns its descriptor; -1 if it is our own. */
static int adopt_root(struct module_cache *modules, struct module *module, struct process *process)
{
	const struct task_root *root = processes_root(modules->processes, process);

	if (!modules->own_root)
		modules->own_root = roots_of_task(&modules->processes->roots, modules->plan->host,
						  modules->plan->facts.own_pid);
	module->use.has_file = true;
	module->use.was_released = false;
	module->use.root_key = root ? root->key : 0;
	return root && root != modules->own_root ? root->fd : -1;
}

static struct module *unreadable(struct module_cache *modules, const char *path, enum file_problem problem)
{
	uint64_t key = hash_bytes(path, strlen(path), problem);
	struct module *module = hashmap_get_pointer(&modules->by_key, key);

	if (!module) {
		module = add(modules, MODULE_UNREADABLE, path, key);
		module->problem = problem;
	}
	return module;
}

/* Identical files with different names are different modules, because a profile shows the name. */
static uint64_t named_key(const void *facts, size_t size, const char *path)
{
	const char *name = basename(path);

	return hash_bytes(facts, size, hash_bytes(name, strlen(name), 0));
}

/* Images such as squashfs give many files one timestamp, and their device numbers are reused. */
static bool has_own_timestamp(const struct file_status *status)
{
	return status->changed_ns % NS_PER_SECOND && !status->is_proxied;
}

/*
 * Stands for one version of one inode; 0 if the next version could have the same status. Each container has
 * its own device number for a file of a shared layer, which matters only if the file is too large to compare.
 */
static uint64_t status_key_of(const struct file_status *status, const char *path)
{
	bool is_in_layer =
		status->is_on_overlay && status->size > MAX_COMPARED_FILE && has_own_timestamp(status);
	const uint64_t facts[] = { is_in_layer ? 0 : status->device,
				   status->inode,
				   status->generation,
				   status->size,
				   status->modified_ns,
				   status->changed_ns };

	return status->is_settled ? named_key(facts, sizeof(facts), path) : 0;
}

/*
 * 0 if the file is too large, too slow or unreadable: samples wait meanwhile. The seed is secret, so that a
 * container cannot make a file with the same hash as a file in another container.
 */
static uint64_t content_hash(struct module_cache *modules, struct object *object)
{
	uint64_t hash;

	if (!modules->seed && getrandom(&modules->seed, sizeof(modules->seed), GRND_INSECURE) < 0)
		modules->seed = host_now_ns(modules->plan->host);
	if (object_facts(object)->file_size > MAX_COMPARED_FILE ||
	    !object_hash_content(object, modules->seed, monotonic_ns() + MAX_COMPARING_NS, &hash))
		return 0;
	return hash;
}

/*
 * Takes `object`. A file is read whole only when it looks like another one that is already known. A user's
 * server can give other bytes with each read, so a file that needs a proxy is shared only within its mount.
 */
static struct module *of_object(struct module_cache *modules, struct process *process, struct object *object,
				const char *path, const struct file_status *status)
{
	uint64_t status_key = status_key_of(status, path);
	uint64_t mount = status->is_proxied ? status->device : 0;
	uint64_t key =
		named_key((uint64_t[]){ object_facts(object)->identity, mount }, 2 * sizeof(uint64_t), path);
	struct module *module = hashmap_get_pointer(&modules->by_key, key);
	uint64_t hash = 0;

	if (module && (!status_key || module->use.status_key != status_key)) {
		hash = content_hash(modules, object);
		if (hash && !module->use.content_hash)
			module->use.content_hash = content_hash(modules, module->object);
		if (!hash || hash != module->use.content_hash) {
			key = hash_word(key) ^ (hash ?: status_key ?: modules->last_serial);
			module = hashmap_get_pointer(&modules->by_key, key);
		}
	}
	if (module) {
		object_free(object);
		return module;
	}
	module = add(modules, MODULE_FILE, path, key);
	module->use.content_hash = hash;
	module->use.status_key = status_key;
	module_set_object(module, object, &modules->plan->settings->symbols,
			  process ? adopt_root(modules, module, process) : -1);
	return module;
}

static void set_mapping_probe(const struct host *host, struct module *module, const struct process *process,
			      const struct opened_file *opened)
{
	module->use.probe = (struct mapping_probe){ process->pid, process->sampled_tid ?: process->pid,
						    opened->start, opened->end, false };
	module->use.probed_ns = host_now_ns(host);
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

/* A key is used again after its module was freed, perhaps by a file that only looks the same. */
struct known_status {
	uint64_t key;
	uint64_t serial;
};

/* The module of a file with this very status, which saves reading it; or NULL. */
static struct module *known_by_status(struct module_cache *modules, uint64_t status_key)
{
	const struct known_status *known = hashmap_get_pointer(&modules->by_status, status_key);
	struct module *module = known ? hashmap_get_pointer(&modules->by_key, known->key) : NULL;

	return module && module->serial == known->serial ? module : NULL;
}

static void forget_statuses(struct module_cache *modules)
{
	HASHMAP_EACH(entry, &modules->by_status)
		free(entry->pointer);
	hashmap_free(&modules->by_status);
}

static void remember_status(struct module_cache *modules, uint64_t status_key, const struct module *module)
{
	if (modules->by_status.len >= MAX_KNOWN_STATUSES)
		forget_statuses(modules);

	struct known_status *known =
		hashmap_get_pointer(&modules->by_status, status_key) ?: NEW(struct known_status);

	*known = (struct known_status){ module->use.key, module->serial };
	hashmap_put_pointer(&modules->by_status, status_key, known);
}

/* Sets `*found` unless there is a problem. */
static enum file_problem identify(struct module_cache *modules, struct process *process,
				  const struct mapped_file *file, struct opened_file *opened,
				  struct module **found)
{
	uint64_t status_key = status_key_of(&opened->status, file->path);
	struct module *module = known_by_status(modules, status_key);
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
		module = of_object(modules, process, object, file->path, &opened->status);
		if (status_key && has_own_timestamp(&opened->status))
			remember_status(modules, status_key, module);
	}
	if (module->serial > last_serial)
		note_inode(module, &opened->status);
	if (module->use.device == opened->status.device && module->use.inode == opened->status.inode &&
	    module->use.root_key == (process->root ? process->root->key : 0))
		set_mapping_probe(modules->plan->host, module, process, opened);
	*found = module;
	return FILE_OK;
}

static void release_file(struct module_cache *modules, struct module *module)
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
		    (!oldest || module->use.probed_ns < oldest->use.probed_ns))
			oldest = module;
	}
	if (oldest)
		release_file(modules, oldest);
}

static struct module *open_file(struct module_cache *modules, struct process *process,
				const struct mapped_file *file)
{
	enum file_problem problem = file_backoff_check(&modules->backoff, file);
	struct module *module = NULL;
	struct opened_file opened;

	if (problem)
		return unreadable(modules, file->path, problem);
	problem = open_mapped(modules, process, file, &opened)
			  ?: identify(modules, process, file, &opened, &module);
	if (problem == FILE_NO_DESCRIPTORS)
		make_room(modules);
	if (!problem || file_problem_may_pass(problem))
		file_backoff_note(&modules->backoff, file, problem, host_now_ns(modules->plan->host));
	return module ?: unreadable(modules, file->path, problem);
}

/* The vDSO of a 32-bit process is another one, and lies low. */
static struct module *open_special(struct module_cache *modules, const struct mapped_file *file)
{
	if (strcmp(file->path, "[vdso]") != 0 || file->start <= UINT32_MAX)
		return unreadable(modules, file->path, FILE_NONE);
	if (!modules->fixed[MODULE_FILE]) {
		struct object *object = vdso_open();

		if (!object)
			return unreadable(modules, file->path, FILE_NONE);
		modules->fixed[MODULE_FILE] =
			of_object(modules, NULL, object, file->path, &(struct file_status){ 0 });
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
		       : unreadable(modules, file->path, FILE_DAMAGED);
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

struct module *module_cache_new_jit(struct module_cache *modules, struct process *process,
				    const char *program, uint64_t time_ns)
{
	struct module *module = add(modules, MODULE_JIT, program, 0);
	const struct task_root *root = processes_root(modules->processes, process);

	module->use.users = 1;
	if (!root)
		return module;
	module->use.has_file = true;
	jit_module_start(module, modules->plan, process, root->fd, time_ns);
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
	module->use.status_key = status_key_of(&opened.status, file->path);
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
	release_file(modules, module);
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

	/* After a success too, the pause keeps its length: the same read may well stall again. */
	if (problem) {
		file_backoff_note(&modules->backoff, file, problem, host_now_ns(modules->plan->host));
		return;
	}
	module->pending_adoptions++;

	int root_fd = adopt_root(modules, module, process);

	symbol_thread_adopt_file(modules->symbol_thread, module, reopened,
				 root_fd < 0 ? -1 : fcntl(root_fd, F_DUPFD_CLOEXEC, 0));
}

/* While it is built, a table and its copy take about twice the size of the rules that it is made from. */
static bool claim_table(const struct module_cache *modules, const struct module *module)
{
	const struct section_header *rules = object_section_header(module->object, ".gopclntab")
						     ?: object_section_header(module->object, ".eh_frame");

	return memory_budget_claim(modules->plan->memory, MEMORY_TABLES, rules ? 2 * rules->size : 0);
}

bool module_cache_demand_table(struct module_cache *modules, struct module *module, uint64_t now_ns)
{
	enum table_state state = module->table.state;

	if (state == TABLE_REFUSED ? now_ns - module->use.requested_ns < RETRY_TABLE_AFTER_NS
				   : state != TABLE_ABSENT)
		return false;
	if (module->use.requested_ns && now_ns < module->use.requested_ns + PROBE_INTERVAL_NS)
		return false;
	module->use.requested_ns = now_ns;
	if (!claim_table(modules, module))
		return false;
	tables_request(modules->tables, &module->table, module->unwinder);
	return true;
}

bool module_cache_want_table(struct module_cache *modules, struct module *module, uint64_t now_ns)
{
	uint64_t max_file_bytes =
		SMALL_FILE_BYTES + ++module->use.copied_frames * FILE_BYTES_PER_COPIED_FRAME;

	return object_facts(module->object)->file_size <= max_file_bytes &&
	       module_cache_demand_table(modules, module, now_ns);
}

void module_cache_free(struct module_cache *modules)
{
	VEC_EACH(module, &modules->all)
		module_free(*module);
	VEC_FREE(&modules->all);
	hashmap_free(&modules->by_key);
	forget_statuses(modules);
	file_backoff_free(&modules->backoff);
	task_root_release(modules->own_root);
}
