/* Checks capabilities and namespaces, and reports what is missing. */
#include "host/privileges.h"

#include <linux/capability.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/buffer.h"
#include "host/kernel_file.h"

/* The kernel gives its first namespaces fixed inode numbers. */
#define INITIAL_USER_NAMESPACE 0xeffffffdU
#define INITIAL_PID_NAMESPACE 0xeffffffcU

static bool has_capability(unsigned int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (syscall(SYS_capget, &header, sets) != 0)
		return false;
	return sets[capability / 32].effective >> (capability % 32) & 1;
}

/* A kernel that is built without a kind of namespace has no file for it, and only the initial one. */
static bool is_initial_namespace(const char *path, ino_t initial)
{
	struct stat status;

	return stat(path, &status) != 0 || status.st_ino == initial;
}

static void note_missing(struct buffer *list, bool is_present, const char *text)
{
	if (!is_present)
		buffer_printf(list, "%s%s", list->len ? ", " : "", text);
}

static struct error *with_fix(struct error *error)
{
	if (geteuid() != 0)
		return error_hint(error, "run it with sudo, or see what is missing: ebprof doctor");
	return error_hint(error, "in a container, add the capabilities, as with docker run --cap-add; "
				 "to see what is missing: ebprof doctor");
}

struct error *privileges_check(void)
{
	CLEANUP(buffer_free) struct buffer missing = { 0 };
	bool is_admin = has_capability(CAP_SYS_ADMIN);

	if (!is_initial_namespace("/proc/self/ns/user", INITIAL_USER_NAMESPACE))
		return error_hint(error_new("no permission to use BPF from inside a user namespace"),
				  "run it with sudo on the host, or in a container that is not rootless");
	note_missing(&missing, is_admin || has_capability(CAP_BPF), "CAP_BPF");
	note_missing(&missing, is_admin || has_capability(CAP_PERFMON), "CAP_PERFMON");
	return missing.len ? with_fix(error_new("no permission to use BPF: missing %s", missing.data)) : NULL;
}

struct error *privileges_check_naming(void)
{
	CLEANUP(buffer_free) struct buffer missing = { 0 };

	note_missing(&missing, has_capability(CAP_SYS_PTRACE), "CAP_SYS_PTRACE (other users' processes)");
	note_missing(&missing, has_capability(CAP_DAC_READ_SEARCH) || has_capability(CAP_DAC_OVERRIDE),
		     "CAP_DAC_READ_SEARCH (other users' files)");
	note_missing(&missing, has_capability(CAP_CHECKPOINT_RESTORE) || has_capability(CAP_SYS_ADMIN),
		     "CAP_CHECKPOINT_RESTORE (deleted binaries)");
	note_missing(&missing, has_capability(CAP_SYSLOG), "CAP_SYSLOG (kernel functions)");
	return missing.len ? with_fix(error_new("some frames may go unnamed: missing %s", missing.data))
			   : NULL;
}

static void raise_limit(int resource, rlim_t wanted)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) != 0)
		return;
	if (limit.rlim_max < wanted && setrlimit(resource, &(struct rlimit){ wanted, wanted }) == 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(resource, &limit);
}

void privileges_raise_limits(void)
{
	raise_limit(RLIMIT_NOFILE, 1 << 20); /* the default of fs.nr_open */
	raise_limit(RLIMIT_MEMLOCK, RLIM_INFINITY);
}

struct error *privileges_check_proc(void)
{
	AUTO_FREE char *status = kernel_file_read("/proc/self/status");
	/* Our pid in each namespace, from that of /proc down to our own. */
	const char *pids = kernel_file_value(status, "NSpid:");

	if (status && (!pids || pids[strcspn(pids, "\t\n")] != '\t'))
		return NULL;
	return error_hint(error_new("/proc does not show this pid namespace"),
			  "mount its own: mount -t proc proc /proc, or unshare --mount-proc");
}

bool privileges_in_initial_pid_namespace(void)
{
	return is_initial_namespace("/proc/self/ns/pid", INITIAL_PID_NAMESPACE);
}
