#include "profile/diff/elapsed.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/measure.h"

#define ALPHA_ELAPSED 0.002

/*
 * Standard deviations: of starting and ending a command, in seconds, and of its waits for a CPU, as a share.
 */
#define START_SPREAD 0.01
#define QUEUE_SPREAD 0.1

static bool is_timed_command(const struct profile *profile)
{
	return text_starts_with(profile_text(profile, profile->target), "command ") &&
	       profile_recorded_ns(profile);
}

bool diff_judge_elapsed(const struct diff_input *input, const struct experiment *experiment,
			struct change *elapsed)
{
	size_t runs[2] = { input->before_runs, input->run_count - input->before_runs };
	measure_list lengths = { 0 };
	double queued[2] = { 0 };

	if (input->per_second || input->operations || input->is_partial)
		return false;
	for (size_t run = 0; run < input->run_count; run++)
		if (!is_timed_command(input->runs[run]))
			return false;
	for (size_t run = 0; run < input->run_count; run++) {
		double seconds = profile_recorded_seconds(input->runs[run]);
		double queue = fmin(ns_to_seconds(input->runs[run]->stats.queued_ns), seconds);
		bool side = run >= input->before_runs;

		VEC_PUSH(&lengths,
			 (struct measure){ seconds, pow(START_SPREAD, 2) + pow(QUEUE_SPREAD * queue, 2),
					   run });
		queued[side] += queue / (double)runs[side];
	}
	*elapsed = experiment_judge(experiment, &lengths, NO_FUNCTION, ALPHA_ELAPSED);
	VEC_FREE(&lengths);

	/*
	 * Other load on the machine is no change in the program, even if it lasted for all runs of one side.
	 */
	elapsed->low -= fmax(queued[1] - queued[0], 0);
	elapsed->high += fmax(queued[0] - queued[1], 0);
	return true;
}
