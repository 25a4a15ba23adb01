#include "record/tracker/unsampled.h"

#include <math.h>

/* The kernel divides CPU time into user and system time by sampling, at 100 Hz or more. */
#define TICK_NS (10 * NS_PER_MS)
/* Less than this is the rounding of the kernel's figures, or the last period of a few threads. */
#define MIN_OTHER_NS (5 * TICK_NS)
#define MIN_OTHER_SHARE 0.05

/* The kernel's total is exact, but its system time is only an estimate. So that only decides the label. */
struct unsampled_time unsampled_divide(uint64_t cpu_ns, uint64_t system_ns, uint64_t sampled_ns,
				       bool samples_kernel)
{
	uint64_t missing_ns = cpu_ns - MIN(sampled_ns, cpu_ns);
	double noise_ns = 3 * sqrt((double)system_ns * TICK_NS) + 2 * TICK_NS;
	struct unsampled_time time = { 0 };

	if (!samples_kernel)
		time.kernel_ns = (double)missing_ns <= (double)system_ns + noise_ns ? missing_ns : system_ns;
	time.other_ns = missing_ns - time.kernel_ns;
	if (time.other_ns < MIN_OTHER_NS || (double)time.other_ns < MIN_OTHER_SHARE * (double)cpu_ns)
		time.other_ns = 0;
	return time;
}

void unsampled_note(struct unsampled *unsampled, const struct plan *plan, const struct batch *batch,
		    const struct window *window)
{
	/* The kernel tells of a loss late, perhaps after the target's last reading. */
	if (!batch->target) {
		unsampled->sampled_ns += batch->lost_to_full_ring * plan->period_ns;
		return;
	}
	unsampled->reading = *batch->target;
	unsampled->sampled_ns = unsampled->earlier_sampled_ns + window->stats.sampled_cpu_ns;
}

/* Returns the time that it has added: whole periods, so that a count of samples stays a whole number. */
static uint64_t add_total(const struct unsampled *unsampled, const struct plan *plan, struct stacks *stacks,
			  const char *label, uint64_t ns)
{
	const struct sample_record *task = &unsampled->reading.task;
	uint64_t periods = ns / plan->period_ns;

	if (!periods)
		return 0;

	struct profile_sample total = {
		.key.thread = stacks_thread(stacks, task, NULL),
		.key.stack = stacks_add_label(stacks, 0, label),
		.key.cpu = NO_CPU,
		.time_ns = task->time_ns,
		.weight = (double)periods,
	};

	window_add_sample(stacks->window, total);
	return periods * plan->period_ns;
}

static uint64_t excess(uint64_t ns, uint64_t over_ns)
{
	return ns - MIN(over_ns, ns);
}

void unsampled_end_window(struct unsampled *unsampled, const struct plan *plan, struct stacks *stacks)
{
	const struct target_reading *reading = &unsampled->reading;
	struct unsampled_time *shown = &unsampled->shown;
	struct stats *stats = &stacks->window->stats;

	unsampled->earlier_sampled_ns += stats->sampled_cpu_ns;
	if (!reading->cpu_ns)
		return;

	/* What earlier windows have shown counts as sampled, so no time is shown twice. */
	struct unsampled_time time =
		unsampled_divide(reading->cpu_ns, excess(reading->system_ns, shown->kernel_ns),
				 unsampled->sampled_ns + shown->kernel_ns + shown->other_ns,
				 backend_samples_kernel(&plan->backend));

	stats->unsampled_kernel_ns =
		add_total(unsampled, plan, stacks, KERNEL_TOTAL_FRAME_NAME, time.kernel_ns);
	stats->unsampled_other_ns = add_total(unsampled, plan, stacks, OTHER_TOTAL_FRAME_NAME, time.other_ns);
	shown->kernel_ns += stats->unsampled_kernel_ns;
	shown->other_ns += stats->unsampled_other_ns;
}
