/* The child spins at two known depths of a recursive function. A correct stack has one of those depths. */
#include "cli/doctor_selftest.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/kernel.h"
#include "record/recorder.h"

#define WORK_NS (800 * NS_PER_MS)
#define FREQUENCY 499
#define DEEP 40
#define SHALLOW 10

/* Through a volatile pointer no compiler can inline the calls, or turn them into a loop. */
static void descend(int depth, uint64_t until_ns)
{
	void (*volatile next)(int, uint64_t) = descend;

	if (depth > 0)
		next(depth - 1, until_ns);
	while (depth == 0 && clock_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns) {
		for (volatile int spin = 0; spin < 100000; spin++)
			continue;
	}
	__asm__ volatile("" ::: "memory"); /* prevents a tail call */
}

static _Noreturn void run_child(int channel)
{
	void (*volatile start)(int, uint64_t) = descend;
	char go;

	if (TEMP_FAILURE_RETRY(recv(channel, &go, 1, 0)) == 1) {
		start(DEEP, WORK_NS * SELF_TEST_DEEP_PERCENT / 100);
		start(SHALLOW, WORK_NS);
	}
	_exit(0);
}

/* The longest run of one frame; 0 for a stack that is not whole. */
static int longest_repeat(const struct profile *profile, stack_id stack)
{
	int longest = 0;

	for (int run = 1; stack;) {
		const struct profile_stack *node = &profile->stacks.items[stack];

		if (strcmp(profile_text(profile, profile_leaf(profile, stack)->name),
			   INCOMPLETE_FRAME_NAME) == 0)
			return 0;
		longest = MAX(longest, run);
		stack = node->parent;
		run = stack && profile->stacks.items[stack].frame == node->frame ? run + 1 : 1;
	}
	return longest;
}

static void tally(struct self_test *result, const struct profile *profile)
{
	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);
		int depth = longest_repeat(profile, total.key.stack);

		result->samples += total.weight;
		if (depth == DEEP)
			result->deep_samples += total.weight;
		else if (depth == SHALLOW)
			result->shallow_samples += total.weight;
		else if (depth != 1) /* on its way in and out, the child is in no recursion */
			result->wrong_samples += total.weight;
	}
}

static struct error *record_child(struct self_test *result, pid_t child, int channel)
{
	uint32_t pid = child;
	struct record_settings settings = {
		.target.pids = { &pid, 1, 1 },
		.frequency = MIN(FREQUENCY, kernel_sysctl("kernel/perf_event_max_sample_rate", FREQUENCY)),
	};
	struct recorder *recorder = NULL;
	struct recorded_window window;
	siginfo_t end;

	TRY(recorder_open(&settings, &recorder));
	result->backend = *recorder_backend(recorder);

	struct error *error = recorder_start(recorder);

	if (!error) {
		send(channel, "", 1, MSG_NOSIGNAL);
		TEMP_FAILURE_RETRY(waitid(P_PID, child, &end, WEXITED | WNOWAIT));
		recorder_stop(recorder);
		while (recorder_take(recorder, true, &window)) {
			tally(result, window.profile);
			profile_free(window.profile);
		}
		result->expected_samples = (double)settings.frequency * WORK_NS / NS_PER_SECOND;
	}
	recorder_close(recorder);
	return error;
}

struct error *self_test_run(struct self_test *result)
{
	int ends[2];

	*result = (struct self_test){ 0 };
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return error_errno(errno, "cannot start the workload");

	AUTO_CLOSE int ours = ends[0];
	AUTO_CLOSE int theirs = ends[1];
	pid_t child = fork();

	if (child < 0)
		return error_errno(errno, "cannot start the workload");
	if (child == 0) {
		close(ours);
		run_child(theirs);
	}

	struct error *error = record_child(result, child, ours);

	close_indirect(&ours); /* which ends a child that is still waiting */
	TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	return error;
}
