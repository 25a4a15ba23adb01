#include "record/tracker/module_cache.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/random.h>

#include "base/deadline.h"
#include "record/tracker/module_retirement.h"
#include "tasks/mapped_object.h"

#define RETRY_TABLE_AFTER_NS (10 * NS_PER_SECOND)

/*
 * A large file's table costs as much as many copied stacks. So it is built only after one copied frame for
 * each FILE_BYTES_PER_COPIED_FRAME by which the file exceeds SMALL_FILE_BYTES.
 */
#define FILE_BYTES_PER_COPIED_FRAME (1 << 20)
#define SMALL_FILE_BYTES (16 << 20)
#define MAX_KNOWN_STATUSES 16384
#define MAX_COMPARED_FILE (512 << 20)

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

static struct module *unreadable(struct module_cache *modules, const char *path)
{
	uint64_t key = hash_bytes(path, strlen(path), MODULE_UNREADABLE);

	return hashmap_get_pointer(&modules->by_key, key) ?: add(modules, MODULE_UNREADABLE, path, key);
}

/* Identical files with different names are different modules, because a profile shows the name. */
static uint64_t named_key(const void *facts, size_t size, const char *path)
{
	const char *name = basename(path);

	return hash_bytes(facts, size, hash_bytes(name, strlen(name), 0));
}

static uint64_t status_key_of(const struct stat *status, const char *path)
{
	const uint64_t facts[] = { status->st_dev, status->st_ino, status->st_size,
				   timespec_to_ns(status->st_mtim), timespec_to_ns(status->st_ctim) };

	return named_key(facts, sizeof(facts), path);
}

/*
 * 0 if the file is too large or unreadable. The seed is secret, so that a container cannot make a file with
 * the same hash as a file in another container.
 */
static uint64_t content_hash(struct module_cache *modules, struct object *object)
{
	uint64_t hash;

	if (!modules->seed && getrandom(&modules->seed, sizeof(modules->seed), GRND_INSECURE) < 0)
		modules->seed = host_now_ns(modules->plan->host);
	if (object_facts(object)->file_size > MAX_COMPARED_FILE ||
	    !object_hash_content(object, modules->seed, &hash))
		return 0;
	return hash;
}

/* Takes `object`. A file is read whole only when it looks like one that is already known. */
static struct module *of_object(struct module_cache *modules, struct process *process, struct object *object,
				const char *path, uint64_t status_key)
{
	uint64_t key = named_key(&object_facts(object)->identity, sizeof(uint64_t), path);
	struct module *module = hashmap_get_pointer(&modules->by_key, key);
	uint64_t hash = module ? content_hash(modules, object) : 0;

	if (hash && !module->use.content_hash)
		module->use.content_hash = content_hash(modules, module->object);
	if (module && (!hash || hash != module->use.content_hash)) {
		key = hash ? named_key(&hash, sizeof(hash), path) : status_key;
		module = hashmap_get_pointer(&modules->by_key, key);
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
			      const struct mapped_file *file)
{
	module->use.probe = (struct mapping_probe){ process->pid, process->sampled_tid ?: process->pid,
						    file->start, file->end, false };
	module->use.probed_ns = host_now_ns(host);
}

/* Some JITs map their code twice through a file, so that no page is both writable and executable. */
static bool holds_generated_code(int fd, const char *path)
{
	char magic[SELFMAG] = { 0 };

	if (!text_ends_with(path, DELETED_SUFFIX) && !text_starts_with(path, "/dev/shm/"))
		return false;
	return deadline_pread(fd, magic, sizeof(magic), 0) == sizeof(magic) &&
	       memcmp(magic, ELFMAG, SELFMAG) != 0;
}

/* Takes `fd`. */
static struct module *identify(struct module_cache *modules, struct process *process, int fd,
			       const char *path, uint64_t status_key)
{
	struct module *module =
		hashmap_get_pointer(&modules->by_key, hashmap_get(&modules->by_status, status_key));
	struct object *object = NULL;

	if (module || holds_generated_code(fd, path)) {
		deadline_close(&fd);
		return module ?: module_cache_fixed(modules, MODULE_GENERATED);
	}

	struct error *error = object_open(fd, &object);

	module = error ? unreadable(modules, path) : of_object(modules, process, object, path, status_key);
	error_free(error);
	if (modules->by_status.len >= MAX_KNOWN_STATUSES)
		hashmap_free(&modules->by_status);
	hashmap_put(&modules->by_status, status_key, module->use.key);
	return module;
}

static struct module *open_file(struct module_cache *modules, struct process *process,
				const struct mapped_file *file)
{
	struct stat status;
	int fd = mapped_file_open(modules->processes, process, file, &status);

	if (fd < 0)
		return NULL;

	uint64_t status_key = status_key_of(&status, file->path);
	struct module *module = identify(modules, process, fd, file->path, status_key);

	if (module->use.status_key == status_key &&
	    module->use.root_key == (process->root ? process->root->key : 0))
		set_mapping_probe(modules->plan->host, module, process, file);
	return module;
}

/* The vDSO of a 32-bit process is another one, and lies low. */
static struct module *open_special(struct module_cache *modules, const struct mapped_file *file)
{
	if (strcmp(file->path, "[vdso]") != 0 || file->start <= UINT32_MAX)
		return unreadable(modules, file->path);
	if (!modules->fixed[MODULE_FILE]) {
		struct object *object = vdso_open();

		if (!object)
			return unreadable(modules, file->path);
		modules->fixed[MODULE_FILE] = of_object(modules, NULL, object, file->path, 0);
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
	bool is_final =
		module || file->references == 1 || host_process_lives(modules->plan->host, process->pid);

	if (!module ||
	    (module->kind == MODULE_FILE && !object_mapping_elf_addr(module->object, file->file_offset,
								     file->end - file->start, &first_addr)))
		module = unreadable(modules, file->path);
	file->bias = file->start - first_addr;
	if (is_final) {
		module->use.users++;
		file->owner_data = module;
		file->detach = stop_using;
	}
	return module;
}

struct module *module_cache_new_jit(struct module_cache *modules, struct process *process,
				    const char *program)
{
	struct module *module = add(modules, MODULE_JIT, program, 0);
	struct task_status status = { .inner_pid = process->pid };
	const struct task_root *root = processes_root(modules->processes, process);

	module->use.users = 1;
	if (!root)
		return module;
	modules->plan->host->task_status(modules->plan->host, process->pid, &status);
	module->use.has_file = true;
	module->names.jit =
		jit_symbols_new(root->fd, (pid_t)status.inner_pid, status.owner, process->start_ns);
	VEC_EACH(mapping, &process->space.live) {
		if (mapping->file && jit_is_dump_path(mapping->file->path)) {
			jit_symbols_set_dump(module->names.jit, mapping->file->path);
			module->has_timed_names = true;
		}
	}
	return module;
}

void module_cache_reopen(struct module_cache *modules, struct module *module, struct process *process,
			 const struct mapped_file *file)
{
	struct stat status;
	struct object *reopened = NULL;

	if (!module->use.was_released || module->use.failed_reopener == process->serial)
		return;

	int fd = mapped_file_open(modules->processes, process, file, &status);

	module->use.failed_reopener = process->serial;
	if (fd >= 0)
		error_free(object_open(fd, &reopened));
	if (!reopened)
		return;
	if (object_facts(reopened)->identity != object_facts(module->object)->identity) {
		object_free(reopened);
		return;
	}
	module->use.failed_reopener = 0;
	module->use.status_key = status_key_of(&status, file->path);
	set_mapping_probe(modules->plan->host, module, process, file);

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
	hashmap_free(&modules->by_status);
	task_root_release(modules->own_root);
}
