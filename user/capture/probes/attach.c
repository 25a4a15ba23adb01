#include "capture/probes/attach.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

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

/*
 * A kernel that knows such links objects that "/" is no regular file. The first ones followed only one thread
 * of the process; the fix for that also made a negative pid invalid.
 */
bool attach_has_multi_links(void)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };
	union bpf_attr load;
	uint64_t offset = 0;

	memset(&load, 0, sizeof(load));
	load.prog_type = BPF_PROG_TYPE_KPROBE;
	load.expected_attach_type = ATTACH_UPROBE_MULTI;
	load.insns = (uintptr_t)code;
	load.insn_cnt = ARRAY_LEN(code);
	load.license = (uintptr_t) "GPL";

	AUTO_CLOSE int program = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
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

int attach_uprobes(const struct probe_programs *programs, int file_fd, const probe_sites *sites, uint32_t pid,
		   link_list *links)
{
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", file_fd);
	int code = 0;

	if (programs->are_for_multi_links) {
		for (enum probe_role role = 0; role < ROLE_COUNT && !code; role++)
			code = attach_role(programs->fds[role], path, sites, role, pid, links);
		return code;
	}

	struct perf_event_attr attr = { .type = event_type("uprobe"), .uprobe_path = (uintptr_t)path };

	if (!attr.type)
		return EOPNOTSUPP;
	for (size_t i = 0; i < sites->len && !code; i++) {
		attr.probe_offset = sites->items[i].file_offset;
		attr.config = sites->items[i].semaphore_offset << SEMAPHORE_SHIFT;
		code = attach_event(attr, pid, programs->fds[sites->items[i].role], links);
	}
	return code;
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
