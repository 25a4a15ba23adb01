#include "record/tracker/module_cache.h"

#include <sys/random.h>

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

int module_cache_adopt_root(struct module_cache *modules, struct module *module, struct process *process)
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

struct module *module_cache_unreadable(struct module_cache *modules, const char *path,
				       enum file_problem problem)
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
uint64_t module_cache_status_key(const struct file_status *status, const char *path)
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

	/* The first flag never fails, but needs Linux 5.6. */
	if (!modules->seed && getrandom(&modules->seed, sizeof(modules->seed), GRND_INSECURE) < 0 &&
	    getrandom(&modules->seed, sizeof(modules->seed), GRND_NONBLOCK) < 0)
		return 0;
	if (object_facts(object)->file_size > MAX_COMPARED_FILE ||
	    !object_hash_content(object, modules->seed, monotonic_ns() + MAX_COMPARING_NS, &hash))
		return 0;
	return hash;
}

/* A key is used again after its module was freed, perhaps by a file that only looks the same. */
struct known_status {
	uint64_t key;
	uint64_t serial;
};

struct module *module_cache_by_status(struct module_cache *modules, const struct file_status *status,
				      const char *path)
{
	const struct known_status *known =
		hashmap_get_pointer(&modules->by_status, module_cache_status_key(status, path));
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

/*
 * A file is read whole only when it looks like another one that is already known. A user's
 * server can give other bytes with each read, so a file that needs a proxy is shared only within its mount.
 */
struct module *module_cache_of_object(struct module_cache *modules, struct process *process,
				      struct object *object, const char *path,
				      const struct file_status *status)
{
	uint64_t status_key = module_cache_status_key(status, path);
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
	} else {
		module = add(modules, MODULE_FILE, path, key);
		module->use.content_hash = hash;
		module->use.status_key = status_key;
		module_set_object(module, object, &modules->plan->settings->symbols,
				  process ? module_cache_adopt_root(modules, module, process) : -1);
	}
	if (status_key && has_own_timestamp(status))
		remember_status(modules, status_key, module);
	return module;
}

struct module *module_cache_new_jit(struct module_cache *modules, const char *program)
{
	struct module *module = add(modules, MODULE_JIT, program, 0);

	module->use.users = 1;
	return module;
}

/* While it is built, a table and its copy take about twice the size of the rules that it is made from. */
static bool claim_table(const struct module_cache *modules, const struct module *module)
{
	const struct section_header *rules = object_section_header(module->object, ".gopclntab")
						     ?: object_section_header(module->object, ".eh_frame");

	return memory_budget_claim_for_file(modules->plan->memory, MEMORY_TABLES,
					    rules ? 2 * rules->size : 0);
}

bool module_cache_demand_table(struct module_cache *modules, struct module *module, uint64_t now_ns)
{
	enum table_state state = module->table.state;

	if (plan_copies_stacks(modules->plan))
		return false;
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
