#include "capture/perf/access.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host/kernel.h"

int perf_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags)
{
	return (int)syscall(SYS_perf_event_open, attr, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

/* Opens an event that counts nothing. Returns 0 or an errno. */
static int try_event(struct perf_event_attr attr, int pid, int cpu)
{
	attr.size = sizeof(attr);
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.disabled = 1;

	AUTO_CLOSE int fd = perf_open(&attr, pid, cpu, 0);

	return fd < 0 ? errno : 0;
}

static struct error *explain_refusal(int code)
{
	struct error *error = error_errno(code, "no permission to sample: cannot open a perf event");
	long paranoia = kernel_sysctl("kernel/perf_event_paranoid", 2);

	/* Debian and Ubuntu add levels above 2. */
	if (code == EACCES && paranoia > 2)
		return error_hint(
			error,
			"kernel.perf_event_paranoid is %ld: run it with sudo, or allow users to profile their own programs with sysctl kernel.perf_event_paranoid=2",
			paranoia);
	return error_hint(
		error,
		"run it with sudo; in a container, add CAP_PERFMON or CAP_SYS_ADMIN, or let the seccomp profile allow perf_event_open");
}

struct error *perf_access_probe(struct perf_access *access)
{
	const struct perf_event_attr user_only = { .exclude_kernel = 1 };
	int code = try_event(user_only, 0, -1);

	*access = (struct perf_access){ 0 };
	if (code)
		return explain_refusal(code);
	access->kernel = !try_event((struct perf_event_attr){ 0 }, 0, -1);
	access->all_tasks = !try_event(user_only, -1, MAX(sched_getcpu(), 0));
	access->kernel_symbols =
		!try_event((struct perf_event_attr){ .exclude_kernel = 1, .ksymbol = 1 }, 0, -1);
	return NULL;
}
