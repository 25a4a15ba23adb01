#include "capture/bpf/check.h"

#include <string.h>

#include "capture/bpf/programs.h"
#include "runtimes/table.h"

#define STEPS_PREFIX "processed "
#define TIME_PREFIX "\nverification time "

/* The objection is the line before the last statistics. The hint of a refusal stays. */
static struct error *add_objection(struct error *error, const char *log)
{
	const char *end = NULL;

	for (const char *next = log; (next = strstr(next, TIME_PREFIX)); next++)
		end = next;

	const char *start = end ? memrchr(log, '\n', end - log) : NULL;

	/* A program that passes leaves only the heading of its log there. */
	if (start && !memmem(start, end - start, "LOAD LOG", strlen("LOAD LOG"))) {
		AUTO_FREE char *message = error->message;

		error->message = xasprintf("%s (%.*s)", message, (int)(end - start - 1), start + 1);
	}
	return error;
}

static struct error *try_loading(bool waits, uint32_t runtimes, uint64_t *steps)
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
		.runtimes = runtimes,
		.logs_work = true,
		.log = &log,
	};
	struct programs *programs;
	struct error *error = programs_load(&settings, &programs);

	if (error)
		return add_objection(error, buffer_text(&log));
	programs_free(programs);
	*steps = 0;
	for (const char *line = buffer_text(&log); (line = strstr(line, STEPS_PREFIX));) {
		line += strlen(STEPS_PREFIX);
		*steps = MAX(*steps, strtoull(line, NULL, 10));
	}
	return NULL;
}

static bool is_refused(struct bpf_check *check, const char *part, bool waits, uint32_t runtimes)
{
	struct error *error = try_loading(waits, runtimes, &check->steps);

	if (error)
		VEC_PUSH(&check->refusals, error_wrap(error, "%s", part));
	return error;
}

#define RUNTIME_NAME(name, parts) #name,

/* A recording loads only the parts that it needs, so one that is refused leaves the others working. */
static void find_refused_parts(struct bpf_check *check)
{
	static const char *const runtime_names[] = { RUNTIMES(RUNTIME_NAME) };

	if (is_refused(check, "sampling", false, 0))
		return;

	bool has_waits = !is_refused(check, "--off-cpu and --wall", true, 0);

	for (unsigned int kind = 0; kind < RUNTIME_COUNT; kind++)
		is_refused(check, runtime_names[kind], has_waits, 1U << kind);
}

struct bpf_check check_bpf_programs(void)
{
	struct bpf_check check = { 0 };
	struct error *error = try_loading(true, ALL_RUNTIMES, &check.steps);

	if (error)
		find_refused_parts(&check);
	if (error && !check.refusals.len)
		VEC_PUSH(&check.refusals, error_wrap(TAKE(error), "all runtimes at once"));
	error_free(error);
	return check;
}
