#include "capture/bpf/check.h"

#include <string.h>

#include "capture/bpf/programs.h"
#include "runtimes/table.h"

#define STEPS_PREFIX "processed "

struct error *check_bpf_programs(bool waits, uint64_t *steps)
{
	CLEANUP(buffer_free) struct buffer log = { 0 };
	struct program_settings settings = {
		.config = {
			.filter = FILTER_CGROUPS,
			.cgroup_count = MAX_TARGET_CGROUPS,
			.cgroup_hierarchy = 1,
			.named_v1_hierarchy = 1,
			.in_pid_namespace = true,
			.kernel_stacks = true,
			.user_stacks = true,
			.reads_page_tables = true,
			.wakers = waits,
		},
		.cpu_limit = 1,
		.online_cpus = { { 1 } },
		.samples = true,
		.waits = waits,
		.runtimes = ALL_RUNTIMES,
		.logs_work = true,
		.log = &log,
	};
	struct programs *programs;

	TRY(programs_load(&settings, &programs));
	programs_free(programs);
	*steps = 0;
	for (const char *line = buffer_text(&log); (line = strstr(line, STEPS_PREFIX));) {
		line += strlen(STEPS_PREFIX);
		*steps = MAX(*steps, strtoull(line, NULL, 10));
	}
	return NULL;
}
