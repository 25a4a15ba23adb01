#include "record/likely_runtimes.h"

#include "record/target.h"
#include "runtimes/lookup.h"

#define MAX_PROCESSES 16

static uint32_t by_mapped_names(const struct host *host, uint32_t pid)
{
	CLEANUP(buffer_free) struct buffer maps = { 0 };
	uint32_t kinds = 0;

	host->read_task_file(host, pid, "maps", &maps);
	for (char *rest = maps.data, *line; (line = strsep(&rest, "\n"));)
		if (strstr(line, " r-xp "))
			kinds |= runtimes_suggested_by(line);
	return kinds;
}

/* An interpreter may have any name, or be linked into another program. */
static uint32_t by_executable(const struct host *host, uint32_t pid)
{
	int fd = host->open_task_link(host, pid, "exe");
	struct object *object = NULL;
	struct runtime_file file;

	if (fd >= 0)
		error_free(object_open(fd, &object));
	if (!object)
		return 0;
	runtime_recognise(object, "", &file);
	free(file.facts);
	object_free(object);
	return file.runtime && !file.needs_no_walk ? 1U << file.kind : 0;
}

uint32_t likely_runtimes(const struct plan *plan)
{
	const struct record_target *target = &plan->settings->target;
	uint32_t kinds = 0;

	if (plan->settings->kernel_only || plan->frame_pointers_only)
		return 0;
	if (target->command_pid)
		return runtimes_suggested_by(target->command_name);

	number_list pids = target_processes(plan, MAX_PROCESSES);

	VEC_EACH(pid, &pids)
		kinds |= by_mapped_names(plan->host, *pid) ?: by_executable(plan->host, *pid);
	VEC_FREE(&pids);
	return kinds;
}
