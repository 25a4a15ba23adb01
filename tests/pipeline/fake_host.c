#include "fake_host.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "program.h"
#include "tests/unit/fake_root.h"

#define FIRST_MAPPING 0x500000000000ULL
#define MAPPING_DISTANCE (1ULL << 32)
#define MAX_PAGE_BYTES 65536
#define UNUSED __attribute__((unused))

static struct fake_host *lock(const struct host *host)
{
	struct fake_host *fake = (struct fake_host *)host;

	pthread_mutex_lock(&fake->lock);
	return fake;
}

static void unlock(struct fake_host **fake)
{
	pthread_mutex_unlock(&(*fake)->lock);
}

/* Declares `name` as the fake host, and holds its lock to the end of the scope. */
#define LOCKED(name, host) CLEANUP(unlock) struct fake_host *name = lock(host)

static const struct fake_process *find_living(const struct fake_host *fake, uint32_t pid)
{
	VEC_EACH(process, &fake->processes)
		if ((*process)->pid == pid && !(*process)->has_exited)
			return *process;
	return NULL;
}

static uint64_t read_clock(const struct host *host, clockid_t clock)
{
	uint64_t now_ns = ((const struct fake_host *)host)->now_ns;

	if (clock == CLOCK_REALTIME)
		return ((const struct fake_host *)host)->boot_unix_ns + now_ns;
	/* The recorder's own work takes no time. */
	return clock == CLOCK_MONOTONIC ? now_ns : 0;
}

static struct error *read_facts(const struct host *host, struct host_facts *facts)
{
	*facts = ((const struct fake_host *)host)->facts;
	return NULL;
}

static struct error *prepare(const struct host *host UNUSED, struct error **warning UNUSED)
{
	return NULL;
}

static struct cgroups *open_cgroups(const struct host *host UNUSED)
{
	return NEW(struct cgroups);
}

static bool task_exists(const struct host *host, uint32_t tid)
{
	LOCKED(fake, host);

	return find_living(fake, tid);
}

static bool task_status(const struct host *host, uint32_t tid, struct task_status *status)
{
	LOCKED(fake, host);
	const struct fake_process *process = find_living(fake, tid);

	if (!process)
		return false;
	*status = (struct task_status){
		.pid = tid, .parent_pid = process->parent_pid, .inner_pid = tid, .threads = 1
	};
	memcpy(status->name, process->name, sizeof(process->name));
	return true;
}

static bool read_task_file(const struct host *host, uint32_t tid, const char *name, struct buffer *text)
{
	LOCKED(fake, host);
	const struct fake_process *process = find_living(fake, tid);

	if (!process)
		return false;
	if (!strcmp(name, "cmdline")) {
		buffer_printf(text, "%s%c--serve%c", process->name, 0, 0);
		return true;
	}
	VEC_EACH(mapping, &process->mappings)
		buffer_printf(text, "%" PRIx64 "-%" PRIx64 " r-xp %08" PRIx64 " 08:01 %" PRIu64 " %s\n",
			      mapping->start, mapping->end, program_code_segment().file_offset,
			      mapping->file->inode, mapping->file->path);
	buffer_printf(text, "%llx-%llx rw-p 00000000 00:00 0 [stack]\n", PROGRAM_STACK_TOP - MAPPING_DISTANCE,
		      PROGRAM_STACK_TOP);
	return true;
}

static void add_threads(const struct host *host, uint32_t pid, number_list *tids)
{
	if (task_exists(host, pid))
		VEC_PUSH(tids, pid);
}

static bool is_listed(const number_list *pids, uint32_t pid)
{
	VEC_EACH(listed, pids)
		if (*listed == pid)
			return true;
	return false;
}

/* A parent always comes before its children. */
static void add_descendants(const struct host *host, number_list *pids)
{
	LOCKED(fake, host);

	VEC_EACH(process, &fake->processes)
		if (!(*process)->has_exited && is_listed(pids, (*process)->parent_pid) &&
		    !is_listed(pids, (*process)->pid))
			VEC_PUSH(pids, (*process)->pid);
}

static size_t read_memory(const struct host *host, uint32_t tid, uint64_t runtime_addr, void *bytes,
			  size_t size)
{
	LOCKED(fake, host);
	const struct fake_process *process = find_living(fake, tid);
	uint64_t to_top = PROGRAM_STACK_TOP - runtime_addr;

	if (!process || !to_top || to_top > process->stack.len)
		return 0;
	size = MIN(size, to_top);
	memcpy(bytes, process->stack.data + process->stack.len - to_top, size);
	return size;
}

/* Every task has the recorder's own root. */
static int open_root(const struct host *host, uint32_t tid)
{
	LOCKED(fake, host);

	if (tid != fake->facts.own_pid && !find_living(fake, tid))
		return -ENOENT;
	return open(fake->kernel_files, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static int open_file(struct fake_host *fake, const struct fake_file *file)
{
	while (file->behaviour == FILE_STALLS && !fake->has_stall_ended) {
		fake->is_stalling = true;
		pthread_cond_wait(&fake->stall_ended, &fake->lock);
	}
	((struct fake_file *)file)->opens++;
	return file->failure ? -file->failure : fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
}

static const struct fake_file *file_at(const struct fake_process *process, uint64_t start)
{
	if (process)
		VEC_EACH(mapping, &process->mappings)
			if (mapping->start == start)
				return mapping->file;
	return NULL;
}

static int open_task_link(const struct host *host, uint32_t tid, const char *name)
{
	LOCKED(fake, host);
	uint64_t start =
		strcmp(name, "exe") ? strtoull(name + strlen("map_files/"), NULL, 16) : FIRST_MAPPING;
	const struct fake_file *file = file_at(find_living(fake, tid), start);

	return file ? open_file(fake, file) : -ENOENT;
}

static char *read_task_link(const struct host *host, uint32_t tid, const char *name)
{
	LOCKED(fake, host);
	const struct fake_file *program = file_at(find_living(fake, tid), FIRST_MAPPING);

	return program ? xstrdup(strcmp(name, "exe") ? "/" : program->path) : NULL;
}

static const struct fake_file *find_file(const struct fake_host *fake, const char *path)
{
	VEC_EACH(file, &fake->files)
		if (!strcmp((*file)->path, path))
			return *file;
	return NULL;
}

static int open_path(const struct host *host, int root_fd UNUSED, const char *path)
{
	LOCKED(fake, host);
	const struct fake_file *file = find_file(fake, path);

	return file ? open_file(fake, file) : -ENOENT;
}

static void probe_mappings(const struct host *host, struct mapping_probe *const *probes, size_t count)
{
	LOCKED(fake, host);

	for (size_t i = 0; i < count; i++)
		probes[i]->is_gone = !file_at(find_living(fake, probes[i]->pid), probes[i]->start);
}

static bool busy_time(const struct host *host, const struct cpu_set *cpus UNUSED, uint64_t *ns)
{
	*ns = ((const struct fake_host *)host)->busy_ns;
	return true;
}

static bool task_time(const struct host *host, enum task_time which, uint32_t id, uint64_t *ns)
{
	return which != TIME_QUEUED && task_exists(host, id) && busy_time(host, NULL, ns);
}

struct fake_host *fake_host_new(void)
{
	struct fake_host *fake = NEW(struct fake_host);

	fake->host = (struct host){
		.clock_ns = read_clock,
		.read_facts = read_facts,
		.prepare = prepare,
		.open_cgroups = open_cgroups,
		.task_exists = task_exists,
		.task_status = task_status,
		.read_task_file = read_task_file,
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
	fake->kernel_files = fake_root_new();
	fake_root_write(fake->kernel_files, "/proc/kallsyms",
			"%llx T _text\n%llx T syscall_entry\n%llx T vfs_read\n%llx T _etext\n",
			FAKE_KERNEL_TEXT - 256, FAKE_KERNEL_TEXT, FAKE_KERNEL_TEXT + 256,
			FAKE_KERNEL_TEXT + 512);
	fake->facts = (struct host_facts){
		.kernel = { .version = { 6, 12, 0 }, .system = "Linux 6.12.0", .host_name = "fake" },
		.kernel_files_root = fake->kernel_files,
		.possible_cpus = { { 0xf } },
		.online_cpus = { { 0xf } },
		.max_sample_rate = 100000,
		.own_pid = 2,
	};
	fake->boot_unix_ns = FAKE_BOOT_UNIX_NS;
	fake->now_ns = 1000 * NS_PER_SECOND;
	pthread_mutex_init(&fake->lock, NULL);
	pthread_cond_init(&fake->stall_ended, NULL);
	return fake;
}

void fake_host_free(struct fake_host *fake)
{
	VEC_EACH(process, &fake->processes) {
		VEC_FREE(&(*process)->mappings);
		buffer_free(&(*process)->stack);
		free(*process);
	}
	VEC_FREE(&fake->processes);
	VEC_EACH(file, &fake->files) {
		close((*file)->fd);
		free(*file);
	}
	VEC_FREE(&fake->files);
	fake_root_free(&fake->kernel_files);
	free(fake);
}

static int open_content(enum file_behaviour behaviour)
{
	AUTO_CLOSE int program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	Elf64_Ehdr header;

	if (behaviour != FILE_TRUNCATED)
		return take_fd(&program);

	int fd = memfd_create("truncated", MFD_CLOEXEC);

	if (pread(program, &header, sizeof(header), 0) != sizeof(header) ||
	    write(fd, &header, sizeof(header)) != sizeof(header))
		abort();
	return fd;
}

const struct fake_file *fake_host_file(struct fake_host *fake, const char *name,
				       enum file_behaviour behaviour)
{
	LOCKED(locked, &fake->host);
	struct fake_file file = { .behaviour = behaviour, .failure = behaviour == FILE_FAILS ? EIO : 0 };
	struct stat status;

	snprintf(file.path, sizeof(file.path), "/bin/%s", name);
	if (find_file(locked, file.path))
		return find_file(locked, file.path);
	file.fd = open_content(behaviour);
	if (fstat(file.fd, &status))
		abort();
	file.inode = status.st_ino;
	VEC_PUSH(&locked->files, xmemdup(&file, sizeof(file)));
	return VEC_LAST(&locked->files);
}

unsigned int fake_host_fail_file(struct fake_host *fake, const char *name, int failure)
{
	struct fake_file *file = (struct fake_file *)fake_host_file(fake, name, FILE_WORKS);

	pthread_mutex_lock(&fake->lock);
	unsigned int opens = file->opens;

	file->failure = failure;
	pthread_mutex_unlock(&fake->lock);
	return opens;
}

int fake_host_writable_file(struct fake_host *fake, const char *name)
{
	struct fake_file *file = (struct fake_file *)fake_host_file(fake, name, FILE_WORKS);
	AUTO_CLOSE int program = file->fd;
	struct stat status;

	file->fd = memfd_create(name, MFD_CLOEXEC);
	while (sendfile(file->fd, program, NULL, 1 << 20) > 0)
		continue;
	if (fstat(file->fd, &status))
		abort();
	file->inode = status.st_ino;
	return file->fd;
}

void fake_host_stamp_files(struct fake_host *fake, uint64_t time_ns)
{
	struct stat status;

	if (stat("/proc/self/exe", &status))
		abort();
	fake->boot_unix_ns = timespec_to_ns(status.st_ctim) - time_ns;
}

void fake_host_end_stall(struct fake_host *fake)
{
	LOCKED(locked, &fake->host);

	locked->has_stall_ended = true;
	locked->is_stalling = false;
	pthread_cond_broadcast(&locked->stall_ended);
}

struct fake_process *fake_host_fork(struct fake_host *fake, const struct fake_process *parent, uint32_t pid)
{
	LOCKED(locked, &fake->host);
	struct fake_process *process = NEW(struct fake_process);

	process->pid = pid;
	process->start_ns = locked->now_ns;
	VEC_PUSH(&locked->processes, process);
	if (!parent)
		return process;
	process->parent_pid = parent->pid;
	process->exec_id = parent->exec_id;
	memcpy(process->name, parent->name, sizeof(process->name));
	VEC_EACH(mapping, &parent->mappings)
		VEC_PUSH(&process->mappings, *mapping);
	return process;
}

void fake_host_exec(struct fake_host *fake, struct fake_process *process, const char *name)
{
	pthread_mutex_lock(&fake->lock);
	process->exec_id++;
	process->mappings.len = 0;
	strncpy(process->name, name, sizeof(process->name) - 1);
	pthread_mutex_unlock(&fake->lock);
}

void fake_host_exit(struct fake_host *fake, struct fake_process *process)
{
	pthread_mutex_lock(&fake->lock);
	process->has_exited = true;
	pthread_mutex_unlock(&fake->lock);
}

struct fake_mapping fake_host_map(struct fake_host *fake, struct fake_process *process, const char *name,
				  const char *replaced)
{
	const struct fake_file *file = fake_host_file(fake, name, FILE_WORKS);
	uint64_t start = FIRST_MAPPING + process->mappings.len * MAPPING_DISTANCE;

	pthread_mutex_lock(&fake->lock);
	if (!replaced)
		VEC_PUSH(&process->mappings,
			 (struct fake_mapping){ start, start + program_code_segment().size, file });

	struct fake_mapping *mapping =
		replaced ? fake_process_mapping(process, replaced) : &VEC_LAST(&process->mappings);

	mapping->file = file;
	pthread_mutex_unlock(&fake->lock);
	return *mapping;
}

void fake_host_move_mapping(struct fake_host *fake, struct fake_process *process, const char *name)
{
	pthread_mutex_lock(&fake->lock);
	fake_process_mapping(process, name)->start -= MAX_PAGE_BYTES;
	pthread_mutex_unlock(&fake->lock);
}

void fake_host_set_stack(struct fake_host *fake, struct fake_process *process, const struct buffer *stack)
{
	/* Memory is readable in whole pages. */
	size_t padding = MAX_PAGE_BYTES - stack->len % MAX_PAGE_BYTES;

	pthread_mutex_lock(&fake->lock);
	buffer_truncate(&process->stack, 0);
	memset(buffer_extend(&process->stack, padding), 0, padding);
	buffer_append(&process->stack, stack->data, stack->len);
	pthread_mutex_unlock(&fake->lock);
}

struct fake_mapping *fake_process_mapping(const struct fake_process *process, const char *name)
{
	VEC_EACH(mapping, &process->mappings)
		if (!strcmp(mapping->file->path + strlen("/bin/"), name))
			return mapping;
	abort();
}
