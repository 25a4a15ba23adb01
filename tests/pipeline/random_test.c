/* Seeded recordings: random processes, stacks, windows, stalls and losses. */
#include <inttypes.h>

#include "expect.h"
#include "script.h"

enum {
	SEEDS = 12,
	STEPS = 400,
	PIDS = 4,
	FIRST_PID = 100,
};

struct trial {
	struct recording *recording;
	uint64_t random;
	struct fake_process *processes[PIDS];
	struct buffer stacks; /* every sample that was written, as a folded line */
	uint64_t written;
	uint64_t lost_to_ring;
};

static uint64_t below(struct trial *trial, uint64_t limit)
{
	return seeded_below(&trial->random, limit);
}

static void load_program(struct trial *trial, struct fake_process *process)
{
	script_exec(trial->recording, process, below(trial, 2) ? "server" : "client");
	script_map(trial->recording, process, "liba", NULL);
}

static const char *library_of(const struct fake_process *process)
{
	return strrchr(process->mappings.items[1].file->path, '/') + 1;
}

static void write_sample(struct trial *trial, const struct fake_process *process)
{
	static const char *const functions[] = { "work", "parse", "sort", "framed" };
	CLEANUP(buffer_free) struct buffer stack = { 0 };

	buffer_puts(&stack, "root");
	for (uint64_t depth = below(trial, 6); depth; depth--) {
		buffer_putc(&stack, ';');
		if (below(trial, 2))
			buffer_printf(&stack, "%s:", library_of(process));
		buffer_puts(&stack, functions[below(trial, ARRAY_LEN(functions))]);
	}

	struct script_record record = { .stack = stack.data };

	record.cpu = below(trial, 4);
	record.has_no_room = !below(trial, 10);
	script_write(trial->recording, process, record);
	buffer_printf(&trial->stacks, "%s;%s 1\n", process->name, stack.data);
	trial->written++;
}

static void take_step(struct trial *trial)
{
	struct recording *recording = trial->recording;
	size_t index = below(trial, PIDS);
	struct fake_process *process = trial->processes[index];

	switch (below(trial, 40)) {
	case 0:
		load_program(trial, process);
		break;
	case 1:
		script_exit(recording, process);
		trial->processes[index] =
			script_fork(recording, trial->processes[(index + 1) % PIDS], process->pid);
		break;
	case 2:
		script_map(recording, process, below(trial, 2) ? "liba" : "libb", library_of(process));
		break;
	case 3:
		tape_add_losses(recording->tape, (struct tape_losses){ .full_ring = 3 });
		trial->lost_to_ring += 3;
		break;
	case 4:
		recording_cut(recording);
		break;
	case 5:
		recording->is_consumer_stuck = !recording->is_consumer_stuck;
		break;
	case 6 ... 10:
		recording_advance(recording, below(trial, 150 * NS_PER_MS));
		break;
	default:
		write_sample(trial, process);
	}
}

static void assert_windows_add_up(const struct trial *trial)
{
	const struct recording *recording = trial->recording;
	uint64_t next_start_ns = FAKE_BOOT_UNIX_NS + recording->start_ns;
	double weight = 0;

	VEC_EACH(window, &recording->windows) {
		assert_int_equal(window->profile->start_unix_ns, next_start_ns);
		assert_int_equal(profile_total_weight(window->profile), window->stats.samples);
		VEC_EACH(sample, &window->profile->samples)
			assert_true(sample->time_ns <= window->profile->duration_ns);
		next_start_ns += window->profile->duration_ns;
		weight += profile_total_weight(window->profile);
	}
	assert_int_equal(next_start_ns, FAKE_BOOT_UNIX_NS + recording->host->now_ns);
	assert_int_equal(recording->stats.lost_to_full_ring, trial->lost_to_ring);
	assert_int_equal(weight + recording->stats.lost_to_backlog, trial->written);
}

/* A whole stack was written at least that often. A cut one is the end of a stack that was written. */
static void assert_no_wrong_stack(const struct trial *trial)
{
	AUTO_FREE char *sorted = folded_normalize(trial->stacks.data);
	AUTO_FREE char *written = xasprintf("\n%s", sorted);
	AUTO_FREE char *recorded = folded_windows(trial->recording, 0, trial->recording->windows.len);

	for (char *rest = recorded, *line; *(line = strsep(&rest, "\n"));) {
		const char *stack = strsep(&line, " ");
		const char *cut = strstr(stack, INCOMPLETE_FRAME_NAME);
		AUTO_FREE char *wanted = cut ? xasprintf("%s ", cut + strlen(INCOMPLETE_FRAME_NAME))
					     : xasprintf("\n%s ", stack);
		const char *found = strstr(written, wanted);

		if (!found || (!cut && strtod(found + strlen(wanted), NULL) < strtod(line, NULL)))
			fail_msg("this was not written: %s %s", stack, line);
	}
}

/* Returns how many samples were lost to the backlog. */
static uint64_t run_trial(struct recording *recording, uint64_t seed)
{
	struct trial trial = { .recording = recording, .random = seed * 1000000 };
	bool stalls = seed % 2;

	recording->settings.window_ns = (1 + below(&trial, 700)) * NS_PER_MS;
	recording->settings.max_samples = below(&trial, 20);
	recording->settings.frequency = 50 + below(&trial, 2000);
	recording->settings.max_backlog_bytes = 20000 + below(&trial, 20000);
	recording_start(recording);
	for (size_t i = 0; i < PIDS; i++) {
		trial.processes[i] = script_fork(recording, NULL, FIRST_PID + i);
		load_program(&trial, trial.processes[i]);
	}
	for (int step = 0; step < STEPS; step++)
		take_step(&trial);
	if (stalls) {
		/* From here on no process changes, so that the events that a backlog drops do not matter. */
		fake_host_file(recording->host, "slow", FILE_STALLS);
		script_map(recording, trial.processes[0], "slow", library_of(trial.processes[0]));
		for (int step = 0; step < STEPS; step++) {
			write_sample(&trial, trial.processes[below(&trial, PIDS)]);
			recording_advance(recording, below(&trial, 10 * NS_PER_MS));
		}
	}
	recording_finish(recording);
	assert_windows_add_up(&trial);
	assert_no_wrong_stack(&trial);
	buffer_free(&trial.stacks);
	return recording->stats.lost_to_backlog;
}

static void every_sample_is_in_a_window_or_counted_as_lost(void **state)
{
	uint64_t lost_to_backlog = 0;

	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		print_message("# seed %" PRIu64 "\n", seed);
		lost_to_backlog += run_trial(*state, seed);
		recording_teardown(state);
		recording_setup(state);
	}
	assert_true(lost_to_backlog > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RECORDING_TEST(every_sample_is_in_a_window_or_counted_as_lost),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
