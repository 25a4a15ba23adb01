#include "probes/kernel_names.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host/kernel_file.h"
#include "probes/near_names.h"

/* A mount that is attached nowhere, and ends with its descriptor. */
static int mount_tracefs(void)
{
	AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -errno;

	int fd = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);

	return fd < 0 ? -errno : fd;
}

static int open_tracefs(void)
{
	static const char *const places[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" };

	for (size_t i = 0; i < ARRAY_LEN(places); i++) {
		AUTO_CLOSE int fd = open(places[i], O_PATH | O_CLOEXEC);

		if (fd >= 0 && !faccessat(fd, "events", X_OK, 0))
			return take_fd(&fd);
	}
	return mount_tracefs();
}

static struct error *unknown_tracepoint(int tracefs, const char *subsystem, const char *name)
{
	AUTO_FREE char *typed = xasprintf("%s:%s", subsystem, name);
	AUTO_FREE char *list = kernel_file_read_at(tracefs, "available_events");
	struct near_names near = { .typed = typed }, in_any_subsystem = { .typed = name };

	for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
		near_names_offer(&near, line);
		near_names_offer(&in_any_subsystem, line);
	}

	struct error *error = near_names_hint(near.count ? &near : &in_any_subsystem,
					      error_new("this kernel has no tracepoint %s", typed),
					      "they are listed in /sys/kernel/tracing/available_events");

	near_names_free(&in_any_subsystem);
	return error;
}

struct error *tracepoint_find(const char *subsystem, const char *name, uint64_t *id)
{
	AUTO_CLOSE int tracefs = open_tracefs();

	if (tracefs < 0)
		return error_hint(error_errno(-tracefs, "cannot list the kernel's tracepoints"),
				  "run it with sudo, or mount tracefs on /sys/kernel/tracing");

	AUTO_FREE char *path = xasprintf("events/%s/%s/id", subsystem, name);
	AUTO_FREE char *text = kernel_file_read_at(tracefs, path);

	if (!text && errno != ENOENT && errno != ENOTDIR)
		return error_hint(error_errno(errno, "cannot read the tracepoint %s:%s", subsystem, name),
				  "run it with sudo");
	if (!text)
		return unknown_tracepoint(tracefs, subsystem, name);
	*id = strtoull(text, NULL, 10);
	return NULL;
}

/* Returns how many functions have that very name. */
static size_t search_kernel_functions(struct near_names *near)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	char line[1024], name[512], type;
	size_t count = 0;

	while (symbols && fgets(line, sizeof(line), symbols)) {
		/* The second kind of name marks the padding before a function. */
		if (sscanf(line, "%*s %c %511s", &type, name) != 2 || !strchr("tTwW", type) ||
		    !strncmp(name, "__pfx_", strlen("__pfx_")))
			continue;
		count += !strcmp(name, near->typed);
		near_names_offer(near, name);
	}
	if (symbols)
		fclose(symbols);
	return count;
}

struct error *kprobe_explain_refusal(const char *function, int code)
{
	CLEANUP(near_names_free) struct near_names near = { .typed = function };
	size_t count = search_kernel_functions(&near);

	if (!count)
		return near_names_hint(
			&near, error_new("this kernel has no function %s", function),
			"it may be inlined, or in a module that is not loaded; see /proc/kallsyms");
	return error_hint(error_errno(code, "the kernel refuses a kprobe on %s", function), "%s",
			  code == EACCES || code == EPERM ? "run it with sudo"
			  : count > 1 ? "several functions have this name; probe a caller, or a tracepoint"
				      : "some functions cannot be probed; try a caller, or a tracepoint");
}
