#include "record/tracker/module_cache.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/deadline.h"
#include "tasks/mapped_object.h"
#include "tasks/procfs.h"

/* How often to ask whether a file is still mapped. An open one keeps its mount busy. */
#define WITNESS_INTERVAL_NS (400 * NS_PER_MS)
/* A build runs the same compiler again and again: its table and its names outlast each run by this much. */
#define FORGET_AFTER_NS (10 * NS_PER_SECOND)
#define RETRY_TABLE_AFTER_NS (10 * NS_PER_SECOND)

/* A large file's table costs as much as many copies, so it must earn it: one copied frame for this much code.
 */
#define FILE_BYTES_PER_COPIED_FRAME (1 << 20)
#define FREE_FILE_BYTES (16 << 20)
#define MAX_KNOWN_STATUSES 16384
#define LARGEST_COMPARED_FILE (512 << 20)

static struct code_source *add(struct sources *sources, enum source_kind kind, const char *path, uint64_t key)
{
	struct code_source *source = source_new(kind, path);

	source->serial = ++sources->last_serial;
	source->key = key;
	source->used_ns = monotonic_ns();
	VEC_PUSH(&sources->all, source);
	if (key)
		hashmap_put_pointer(&sources->by_key, key, source);
	return source;
}

struct code_source *sources_fixed(struct sources *sources, enum source_kind kind)
{
	if (!sources->fixed[kind]) {
		sources->fixed[kind] = add(sources, kind, "", 0);
		sources->fixed[kind]->users = 1;
	}
	return sources->fixed[kind];
}

/* Notes whose root the source's files come through, and returns its descriptor; -1 if it is our own. */
static int adopt_root(struct sources *sources, struct code_source *source, struct process *process)
{
	const struct task_root *root = processes_root(sources->processes, process);

	if (!sources->own_root)
		sources->own_root = roots_of_task(&sources->processes->roots, getpid());
	source->has_file = true;
	source->was_released = false;
	source->root_key = root ? root->key : 0;
	return root && root != sources->own_root ? root->fd : -1;
}

static struct code_source *unreadable(struct sources *sources, const char *path)
{
	uint64_t key = hash_bytes(path, strlen(path), SOURCE_UNREADABLE);

	return hashmap_get_pointer(&sources->by_key, key) ?: add(sources, SOURCE_UNREADABLE, path, key);
}

/* Equal bytes under another name are another module to the reader of a profile. */
static uint64_t named_key(const void *facts, size_t size, const char *path)
{
	const char *name = strrchr(path, '/') ?: path;

	return hash_bytes(facts, size, hash_bytes(name, strlen(name), 0));
}

static uint64_t status_key_of(const struct stat *status, const char *path)
{
	const uint64_t facts[] = { status->st_dev, status->st_ino, status->st_size,
				   timespec_to_ns(status->st_mtim), timespec_to_ns(status->st_ctim) };

	return named_key(facts, sizeof(facts), path);
}

/* 0 if it cannot be had. The seed is secret, so that no container can make a file that passes for another's.
 */
static uint64_t content_hash(struct sources *sources, struct object *object)
{
	uint64_t hash;

	if (!sources->seed && getrandom(&sources->seed, sizeof(sources->seed), GRND_INSECURE) < 0)
		sources->seed = monotonic_ns();
	if (object_facts(object)->file_size > LARGEST_COMPARED_FILE ||
	    !object_hash_content(object, sources->seed, &hash))
		return 0;
	return hash;
}

/* Takes `object`. A file is read whole only when it looks like one that is already known. */
static struct code_source *of_object(struct sources *sources, struct process *process, struct object *object,
				     const char *path, uint64_t status_key)
{
	uint64_t key = named_key(&object_facts(object)->identity, sizeof(uint64_t), path);
	struct code_source *source = hashmap_get_pointer(&sources->by_key, key);
	uint64_t hash = source ? content_hash(sources, object) : 0;

	if (hash && !source->content_hash)
		source->content_hash = content_hash(sources, source->object);
	if (source && (!hash || hash != source->content_hash)) {
		key = hash ? named_key(&hash, sizeof(hash), path) : status_key;
		source = hashmap_get_pointer(&sources->by_key, key);
	}
	if (source) {
		object_free(object);
		return source;
	}
	source = add(sources, SOURCE_FILE, path, key);
	source->content_hash = hash;
	source->status_key = status_key;
	source_set_object(source, object, sources->settings,
			  process ? adopt_root(sources, source, process) : -1);
	return source;
}

static void call_witness(struct code_source *source, const struct process *process,
			 const struct mapped_file *file)
{
	source->witness = (struct witness){ process->pid, process->sampled_tid ?: process->pid, file->start,
					    file->end, false };
	source->witnessed_ns = monotonic_ns();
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
static struct code_source *identify(struct sources *sources, struct process *process, int fd,
				    const char *path, uint64_t status_key)
{
	struct code_source *source =
		hashmap_get_pointer(&sources->by_key, hashmap_get(&sources->by_status, status_key));
	struct object *object = NULL;

	if (source || holds_generated_code(fd, path)) {
		deadline_close(&fd);
		return source ?: sources_fixed(sources, SOURCE_GENERATED);
	}

	struct error *error = object_open(fd, &object);

	source = error ? unreadable(sources, path) : of_object(sources, process, object, path, status_key);
	error_free(error);
	if (sources->by_status.len >= MAX_KNOWN_STATUSES)
		hashmap_free(&sources->by_status);
	hashmap_put(&sources->by_status, status_key, source->key);
	return source;
}

static struct code_source *open_file(struct sources *sources, struct process *process,
				     const struct mapped_file *file)
{
	struct stat status;
	int fd = mapped_file_open(sources->processes, process, file, &status);

	if (fd < 0)
		return NULL;

	uint64_t status_key = status_key_of(&status, file->path);
	struct code_source *source = identify(sources, process, fd, file->path, status_key);

	if (source->status_key == status_key && source->root_key == (process->root ? process->root->key : 0))
		call_witness(source, process, file);
	return source;
}

/* The vDSO of a 32-bit process is another one, and lies low. */
static struct code_source *open_special(struct sources *sources, const struct mapped_file *file)
{
	if (strcmp(file->path, "[vdso]") != 0 || file->start <= UINT32_MAX)
		return unreadable(sources, file->path);
	if (!sources->fixed[SOURCE_FILE]) {
		struct object *object = vdso_open();

		if (!object)
			return unreadable(sources, file->path);
		sources->fixed[SOURCE_FILE] = of_object(sources, NULL, object, file->path, 0);
		sources->fixed[SOURCE_FILE]->users++;
	}
	return sources->fixed[SOURCE_FILE];
}

static void stop_using(void *attachment)
{
	struct code_source *source = attachment;

	source->users--;
	source->used_ns = monotonic_ns();
}

struct code_source *sources_of_file(struct sources *sources, struct process *process,
				    struct mapped_file *file)
{
	if (file->attachment)
		return file->attachment;

	struct code_source *source =
		file->path[0] == '[' ? open_special(sources, file) : open_file(sources, process, file);
	uint64_t first_addr = file->file_offset;
	/* A relative that shares the mapping may yet live to open it. */
	bool is_final = source || file->references == 1 || procfs_process_lives(process->pid);

	if (!source ||
	    (source->kind == SOURCE_FILE && !object_mapping_elf_addr(source->object, file->file_offset,
								     file->end - file->start, &first_addr)))
		source = unreadable(sources, file->path);
	file->bias = file->start - first_addr;
	if (is_final) {
		source->users++;
		file->attachment = source;
		file->detach = stop_using;
	}
	return source;
}

struct code_source *sources_new_jit(struct sources *sources, struct process *process, const char *program)
{
	struct code_source *source = add(sources, SOURCE_JIT, program, 0);
	struct task_status status = { .inner_pid = process->pid };
	const struct task_root *root = processes_root(sources->processes, process);

	source->users = 1;
	if (!root)
		return source;
	procfs_status(process->pid, &status);
	source->has_file = true;
	source->names.jit =
		jit_symbols_new(root->fd, (pid_t)status.inner_pid, status.owner, process->start_ns);
	VEC_EACH(mapping, &process->space.live) {
		if (mapping->file && jit_is_dump_path(mapping->file->path)) {
			jit_symbols_set_dump(source->names.jit, mapping->file->path);
			source->has_timed_names = true;
		}
	}
	return source;
}

void sources_reopen(struct sources *sources, struct code_source *source, struct process *process,
		    const struct mapped_file *file)
{
	struct stat status;
	struct object *twin = NULL;

	if (!source->was_released || source->failed_reopener == process->serial)
		return;

	int fd = mapped_file_open(sources->processes, process, file, &status);

	source->failed_reopener = process->serial;
	if (fd >= 0)
		error_free(object_open(fd, &twin));
	if (!twin)
		return;
	if (object_facts(twin)->identity != object_facts(source->object)->identity) {
		object_free(twin);
		return;
	}
	source->failed_reopener = 0;
	source->status_key = status_key_of(&status, file->path);
	call_witness(source, process, file);

	int root_fd = adopt_root(sources, source, process);

	namer_adopt_file(sources->namer, source, twin, root_fd < 0 ? -1 : fcntl(root_fd, F_DUPFD_CLOEXEC, 0));
}

bool sources_demand_table(struct sources *sources, struct code_source *source, uint64_t now_ns)
{
	enum table_state state = source->table.state;

	if (state == TABLE_REFUSED ? now_ns - source->requested_ns < RETRY_TABLE_AFTER_NS
				   : state != TABLE_ABSENT)
		return false;
	if (source->requested_ns && now_ns < source->requested_ns + WITNESS_INTERVAL_NS)
		return false;
	source->requested_ns = now_ns;
	tables_request(sources->tables, &source->table, source->unwinder);
	return true;
}

bool sources_want_table(struct sources *sources, struct code_source *source, uint64_t now_ns)
{
	uint64_t earned_bytes = FREE_FILE_BYTES + ++source->copied_frames * FILE_BYTES_PER_COPIED_FRAME;

	return object_facts(source->object)->file_size <= earned_bytes &&
	       sources_demand_table(sources, source, now_ns);
}

static void check_witnesses(struct sources *sources, uint64_t now_ns)
{
	VEC(struct witness *) due = { 0 };

	if (now_ns < sources->witnessed_ns + WITNESS_INTERVAL_NS)
		return;
	sources->witnessed_ns = now_ns;
	VEC_EACH(source, &sources->all)
		if ((*source)->has_file && (*source)->witness.pid &&
		    now_ns > (*source)->witnessed_ns + WITNESS_INTERVAL_NS / 2)
			VEC_PUSH(&due, &(*source)->witness);
	if (due.len)
		witnesses_check(due.items, due.len);
	VEC_FREE(&due);
}

/* Any other process that maps the file gives it back with its next sample. */
static bool should_release(const struct code_source *source)
{
	if (!source->has_file || source->table.state == TABLE_BUILDING)
		return false;
	return source->kind == SOURCE_JIT ? !source->users : source->witness.is_gone || !source->witness.pid;
}

void sources_tidy(struct sources *sources, uint64_t now_ns, uint64_t window_serial)
{
	size_t kept = 0;

	check_witnesses(sources, now_ns);
	VEC_EACH(entry, &sources->all) {
		struct code_source *source = *entry;

		if (should_release(source)) {
			source->has_file = false;
			source->was_released = true;
			namer_release_files(sources->namer, source);
		}
		if (!source->users && now_ns > source->used_ns + FORGET_AFTER_NS &&
		    source->table.state != TABLE_BUILDING) {
			tables_evict(sources->tables, &source->table);
			if (source->window_serial < window_serial) {
				hashmap_remove(&sources->by_key, source->key);
				namer_free_source(sources->namer, source);
				continue;
			}
		}
		sources->all.items[kept++] = source;
	}
	sources->all.len = kept;
}

void sources_free(struct sources *sources)
{
	VEC_EACH(source, &sources->all)
		source_free(*source);
	VEC_FREE(&sources->all);
	hashmap_free(&sources->by_key);
	hashmap_free(&sources->by_status);
	task_root_let_go(sources->own_root);
}
