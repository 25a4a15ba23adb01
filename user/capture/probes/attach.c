#include "capture/probes/attach.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/deadline.h"
#include "capture/perf/access.h"
#include "capture/perf/counter.h"
#include "host/kernel_file.h"
#include "probes/kernel_names.h"

#define SEMAPHORE_SHIFT 32

/* The kernel's bpf_attr for BPF_LINK_CREATE. */
struct multi_link_request {
	uint32_t program_fd;
	uint32_t target_fd;
	uint32_t attach_type;
	uint32_t link_flags;
	const char *path;
	const uint64_t *offsets;
	const uint64_t *semaphore_offsets;
	const uint64_t *cookies;
	uint32_t count;
	uint32_t flags;
	uint32_t pid;
	uint32_t unused;
};

static int create_multi_link(struct multi_link_request request)
{
	request.attach_type = ATTACH_UPROBE_MULTI;
	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}

int attach_load_idle_program(bool is_for_multi_links)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };
	union bpf_attr load;

	memset(&load, 0, sizeof(load));
	load.prog_type = BPF_PROG_TYPE_KPROBE;
	load.expected_attach_type = is_for_multi_links ? ATTACH_UPROBE_MULTI : 0;
	load.insns = (uintptr_t)code;
	load.insn_cnt = ARRAY_LEN(code);
	load.license = (uintptr_t) "GPL";
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
}

/*
 * A kernel that knows such links objects that "/" is no regular file. The first ones followed only one thread
 * of the process; the fix for that also made a negative pid invalid.
 */
bool attach_has_multi_links(void)
{
	AUTO_CLOSE int program = attach_load_idle_program(true);
	uint64_t offset = 0;
	struct multi_link_request request = { program, .path = "/", .offsets = &offset, .count = 1 };

	if (program < 0 || create_multi_link(request) >= 0 || errno != EBADF)
		return false;
	request.pid = -1;
	return create_multi_link(request) < 0 && errno == EINVAL;
}

static int keep_link(link_list *links, int fd)
{
	if (fd < 0)
		return errno;
	VEC_PUSH(links, fd);
	return 0;
}

static int attach_role(int program_fd, const char *path, const probe_sites *sites, enum probe_role role,
		       uint32_t pid, link_list *links)
{
	AUTO_FREE uint64_t *offsets = xcalloc(sites->len, sizeof(*offsets));
	AUTO_FREE uint64_t *semaphores = xcalloc(sites->len, sizeof(*semaphores));
	struct multi_link_request request = { program_fd, .path = path, .offsets = offsets,
					      .semaphore_offsets = semaphores, .pid = pid };

	VEC_EACH(site, sites) {
		if (site->role != role)
			continue;
		offsets[request.count] = site->file_offset;
		semaphores[request.count++] = site->semaphore_offset;
	}
	return request.count ? keep_link(links, create_multi_link(request)) : 0;
}

/* 0 if the kernel has no such kind of event. */
static uint32_t event_type(const char *source)
{
	AUTO_FREE char *type = kernel_file_read("%s/%s/type", PMU_DEVICES, source);

	return type ? strtoul(type, NULL, 10) : 0;
}

/*
 * The program runs on every CPU, whichever the event is on. The event is never inherited: the kernel would
 * read its path from the memory of the task that forks, and the fork would fail.
 */
static int attach_event(struct perf_event_attr attr, uint32_t pid, int program_fd, link_list *links)
{
	attr.size = sizeof(attr);

	AUTO_CLOSE int fd =
		pid ? perf_open(&attr, (pid_t)pid, -1, 0) : perf_open(&attr, -1, sched_getcpu(), 0);

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd))
		return errno;
	return keep_link(links, take_fd(&fd));
}

/*
 * The target runs meanwhile. A call must not be seen to begin before its end can be seen, and a block must
 * not be seen before its free can be.
 */
static const enum probe_role attach_order[] = {
	ROLE_EVENT,        ROLE_LAST_JUMP, ROLE_FREE,   ROLE_SHUTDOWN, ROLE_REALLOC,
	ROLE_REALLOCARRAY, ROLE_MALLOC,    ROLE_CALLOC, ROLE_MEMALIGN, ROLE_POSIX_MEMALIGN,
};
_Static_assert(ARRAY_LEN(attach_order) == ROLE_COUNT, "each role has its turn");

/* The links come in the order of the sites, which is the best one for closing them. */
static int attach_each_site(const struct probe_programs *programs, const char *path, const probe_sites *sites,
			    uint32_t pid, link_list *links)
{
	struct perf_event_attr attr = { .type = event_type("uprobe"), .uprobe_path = (uintptr_t)path };
	AUTO_FREE int *fds_plus_one = xcalloc(sites->len, sizeof(*fds_plus_one));
	int code = attr.type ? 0 : EOPNOTSUPP;

	for (size_t turn = 0; turn < ROLE_COUNT; turn++) {
		for (size_t i = 0; i < sites->len && !code; i++) {
			if (sites->items[i].role != attach_order[turn])
				continue;
			attr.probe_offset = sites->items[i].file_offset;
			attr.config = sites->items[i].semaphore_offset << SEMAPHORE_SHIFT;
			code = attach_event(attr, pid, programs->fds[attach_order[turn]], links);
			if (!code)
				fds_plus_one[i] = links->items[--links->len] + 1;
		}
	}
	for (size_t i = 0; i < sites->len; i++)
		if (fds_plus_one[i])
			VEC_PUSH(links, fds_plus_one[i] - 1);
	return code;
}

int attach_uprobes(const struct probe_programs *programs, int file_fd, const probe_sites *sites, uint32_t pid,
		   link_list *links)
{
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", file_fd);
	int code = 0;

	if (!programs->are_for_multi_links)
		return attach_each_site(programs, path, sites, pid, links);
	for (size_t turn = 0; turn < ROLE_COUNT && !code; turn++)
		code = attach_role(programs->fds[attach_order[turn]], path, sites, attach_order[turn], pid,
				   links);
	return code;
}

/* By the numbers of statfs(), many of which are in no header. */
static const struct {
	uint32_t type;
	const char *name;
} served_systems[] = {
	{ 0x65735546, "FUSE" },     { 0x6969, "NFS" },      { 0x01021997, "9p" },
	{ 0xff534d42, "SMB" },      { 0xfe534d42, "SMB" },  { 0x00c36400, "Ceph" },
	{ 0x5346414f, "AFS" },      { 0x6b414653, "AFS" },  { 0x73757245, "Coda" },
	{ 0x0bd00bd0, "Lustre" },   { 0x47504653, "GPFS" }, { 0x19830326, "BeeGFS" },
	{ 0x20030528, "OrangeFS" }, { 0x01161970, "GFS2" }, { 0x7461636f, "OCFS2" },
};

struct system_job {
	int fd;
	int code;
	struct statfs system;
};

static void run_system_job(void *context)
{
	struct system_job *job = context;

	job->code = fstatfs(job->fd, &job->system) ? errno : 0;
}

struct error *attach_check_file(int file_fd)
{
	struct system_job *running = NEW(struct system_job);

	running->fd = file_fd;
	if (!deadline_run(run_system_job, free, running, deadline_file_timeout_ns()))
		return error_errno(ETIMEDOUT, "its file system does not answer");

	AUTO_FREE struct system_job *job = running;

	if (job->code)
		return error_errno(job->code, "cannot tell its file system");
	for (size_t i = 0; i < ARRAY_LEN(served_systems); i++) {
		if (served_systems[i].type != (uint32_t)job->system.f_type)
			continue;

		struct error *error =
			error_new("it is on %s, where a uprobe can stall the host", served_systems[i].name);

		error->code = EREMOTE;
		return error_hint(error, "run a copy on a local disk");
	}
	return NULL;
}

struct error *attach_explain_refusal(int code)
{
	if (code == EOPNOTSUPP)
		return error_hint(error_new("this kernel has no uprobes"),
				  "use a kernel built with CONFIG_UPROBE_EVENTS=y");
	return error_hint(
		error_errno(code, "the kernel refuses the uprobe"), "%s",
		code == EACCES || code == EPERM ? "run it with sudo, or add CAP_SYS_ADMIN"
		: code == EMFILE
			? "each probe takes a descriptor: raise ulimit -n"
			: "the kernel cannot probe some instructions and file systems; try a caller");
}

static struct error *attach_kprobe(const char *function, int program_fd, link_list *links)
{
	struct perf_event_attr attr = { .type = event_type("kprobe"), .kprobe_func = (uintptr_t)function };

	if (!attr.type)
		return error_hint(error_new("this kernel has no kprobes"),
				  "use a tracepoint, or a kernel built with CONFIG_KPROBE_EVENTS=y");

	int code = attach_event(attr, 0, program_fd, links);

	return code ? kprobe_explain_refusal(function, code) : NULL;
}

struct error *attach_kernel_probe(const struct event_spec *event, int program_fd, link_list *links)
{
	CLEANUP(probe_name_free) struct probe_name name = probe_name_of(event);
	uint64_t id = 0;

	if (event->probe == PROBE_KPROBE)
		return attach_kprobe(name.name, program_fd, links);
	TRY(tracepoint_find(name.place, name.name, &id));

	int code = attach_event((struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT, .config = id }, 0,
				program_fd, links);

	return code ? event_explain_refusal(event, NULL, code) : NULL;
}

static void *run_closer(void *queue)
{
	for (int *fd; (fd = queue_pop(queue)); free(fd))
		close(*fd);
	return NULL;
}

void links_close(struct link_closers *closers, link_list *links)
{
	if (links->len && !closers->have_started) {
		closers->have_started = true;
		queue_init(&closers->queue);
		for (size_t i = 0; i < LINK_CLOSERS; i++)
			error_free(worker_start(&closers->workers[i], "ebprof-detach", run_closer,
						&closers->queue));
	}
	VEC_EACH(link, links) {
		if (closers->workers[0].is_running) {
			int *fd = NEW(int);

			*fd = *link;
			queue_push(&closers->queue, fd);
		} else {
			close(*link);
		}
	}
	VEC_FREE(links);
}

void link_closers_finish(struct link_closers *closers)
{
	if (!closers->have_started)
		return;
	queue_close(&closers->queue);
	for (size_t i = 0; i < LINK_CLOSERS; i++)
		worker_join(&closers->workers[i]);
	queue_destroy(&closers->queue);
	closers->have_started = false;
}
