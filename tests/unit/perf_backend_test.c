/* The perf backend's samples, and how the time without samples is divided. */
#include "seeded.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/copies/registers.h"
#include "capture/copies/sample.h"
#include "capture/copies/tasks.h"
#include "record/tracker/unsampled.h"

#define STACK_POINTER 0x7000
#define STACK_WORDS 8
#define LEAF 0x1000
#define CALLER 0x2000
#define OUTER_CALLER 0x3000

/* As the kernel writes it. The copy holds one frame record, which leads out of the copy. */
struct kernel_sample {
	struct perf_event_header header;
	struct record_identity identity;
	uint64_t chain_len;
	uint64_t chain[4];
	uint64_t abi;
	uint64_t registers[SAMPLED_REGISTER_COUNT];
	uint64_t room;
	uint64_t stack[STACK_WORDS];
	uint64_t filled;
};

static struct kernel_sample usual_sample(void)
{
	return (struct kernel_sample){
		.header = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof(struct kernel_sample) },
		.chain_len = 4,
		.chain = { PERF_CONTEXT_USER, LEAF, CALLER, OUTER_CALLER },
		.abi = PERF_SAMPLE_REGS_ABI_64,
		.registers = { [SAMPLED_PC] = LEAF,
			       [SAMPLED_SP] = STACK_POINTER,
			       [SAMPLED_FP] = STACK_POINTER + 16 },
		.room = STACK_WORDS * sizeof(uint64_t),
		.stack = { [2] = STACK_POINTER + 0x100000, [3] = CALLER },
		.filled = STACK_WORDS * sizeof(uint64_t),
	};
}

/* Parses a copy of just the record's size, so that ASan sees any read beyond it. NULL if it is refused. */
static struct batch *batch_of(const struct kernel_sample *record)
{
	AUTO_FREE struct perf_event_header *copy = xmalloc(record->header.size);
	struct perf_event_attr attr = { .sample_period = 1 };
	struct perf_sample sample;

	memcpy(copy, record, record->header.size);
	perf_sample_request(&attr, true, sizeof(record->stack));
	if (!perf_sample_parse(copy, &attr, &sample))
		return NULL;

	struct batch *batch = NEW(struct batch);

	perf_sample_add(batch, (struct sample_record){ 0 }, &sample);
	return batch;
}

/* The first return address that is offered beyond the copy, or 0. */
static uint64_t caller_beyond_copy(const struct kernel_sample *record)
{
	struct batch *batch = batch_of(record);
	struct cursor records = cursor_over(batch->records.data, batch->records.len);
	struct sample sample;

	assert_true(batch_next(&records, &sample));
	assert_int_equal(sample.user_frames[0], LEAF);

	const struct attachment_record *chain = attachment_next(&sample.attachments, ATTACHMENT_FRAME_CHAIN);
	uint64_t caller = chain ? *(const uint64_t *)(chain + 1) : 0;

	batch_free(batch);
	return caller;
}

static void the_kernels_walk_counts_only_if_the_copy_confirms_it(void **state)
{
	struct kernel_sample record = usual_sample();

	(void)state;
	assert_int_equal(caller_beyond_copy(&record), OUTER_CALLER);
	record.stack[3]++;
	assert_int_equal(caller_beyond_copy(&record), 0);
}

static void a_frame_pointer_outside_the_copy_is_not_followed(void **state)
{
	const uint64_t outside[] = { 0, STACK_POINTER - 8, STACK_POINTER + 8 * STACK_WORDS - 15, UINT64_MAX };
	struct kernel_sample record = usual_sample();

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(outside); i++) {
		record.registers[SAMPLED_FP] = outside[i];
		assert_int_equal(caller_beyond_copy(&record), CALLER);
	}
}

static void a_record_that_is_shorter_than_its_parts_is_refused(void **state)
{
	struct kernel_sample record = usual_sample();

	(void)state;
	while (--record.header.size >= sizeof(record.header))
		assert_null(batch_of(&record));
	record = usual_sample();
	record.chain_len = 1ULL << 61;
	assert_null(batch_of(&record));
	record = usual_sample();
	record.room = UINT64_MAX;
	assert_null(batch_of(&record));
}

static void missing_time_is_the_kernels_only_as_far_as_the_system_time_explains_it(void **state)
{
	static const struct {
		uint64_t cpu_ms, system_ms, sampled_ms;
		bool samples_kernel;
		uint64_t kernel_ms, other_ms;
	} cases[] = {
		{ 1000, 700, 300, false, 700, 0 },   /* all agree */
		{ 1000, 600, 300, false, 700, 0 },   /* the ticks were unlucky */
		{ 1000, 900, 300, false, 700, 0 },   /* or too lucky */
		{ 1000, 100, 300, false, 100, 600 }, /* short threads */
		{ 1000, 0, 300, true, 0, 700 },      /* the same, as root */
		{ 1000, 0, 980, true, 0, 0 },        /* rounding */
		{ 1000, 50, 1100, false, 0, 0 },     /* stolen time has samples too */
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct unsampled_time time =
			unsampled_divide(cases[i].cpu_ms * NS_PER_MS, cases[i].system_ms * NS_PER_MS,
					 cases[i].sampled_ms * NS_PER_MS, cases[i].samples_kernel);

		assert_int_equal(time.kernel_ns, cases[i].kernel_ms * NS_PER_MS);
		assert_int_equal(time.other_ns, cases[i].other_ms * NS_PER_MS);
	}
}

static struct sample_record sample_of(struct known_tasks *tasks, uint32_t pid, uint64_t time_ns)
{
	struct sample_record record = { .pid = pid, .tid = pid, .time_ns = time_ns };

	known_tasks_note_stack(tasks, pid, 4096, time_ns);
	known_tasks_describe(tasks, &record);
	return record;
}

/* /proc is read late, so it shows the later program from the first sample on. */
static void a_program_is_not_taken_for_the_one_before_a_gap(void **state)
{
	const uint32_t gone = INT32_MAX;
	static const struct cgroups none;
	struct known_tasks tasks = { .cgroups = &none };

	(void)state;
	prctl(PR_SET_NAME, "later");
	known_tasks_rename(&tasks, getpid(), "earlier", true, 10);
	known_tasks_rename(&tasks, gone, "earlier", true, 10);

	struct sample_record before = sample_of(&tasks, getpid(), 20), last = sample_of(&tasks, gone, 20);

	tasks.lost_ns = 50;

	struct sample_record during = sample_of(&tasks, getpid(), 30);

	assert_string_equal(before.process_name, "earlier");
	assert_string_equal(during.process_name, "[unknown]");
	assert_int_not_equal(during.exec_id, before.exec_id);
	assert_int_equal(sample_of(&tasks, getpid(), 40).exec_id, during.exec_id);

	struct sample_record after = sample_of(&tasks, getpid(), 60);

	assert_string_equal(after.process_name, "later");
	assert_true(after.exec_id > during.exec_id);
	assert_int_not_equal(sample_of(&tasks, gone, 60).exec_id, last.exec_id);

	/* One that has stayed the same loses nothing. */
	tasks.lost_ns = 90;
	assert_string_equal(sample_of(&tasks, getpid(), 80).process_name, "later");
	assert_int_equal(sample_of(&tasks, getpid(), 100).exec_id, after.exec_id);
	known_tasks_free(&tasks);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_kernels_walk_counts_only_if_the_copy_confirms_it),
		cmocka_unit_test(a_frame_pointer_outside_the_copy_is_not_followed),
		cmocka_unit_test(a_record_that_is_shorter_than_its_parts_is_refused),
		cmocka_unit_test(missing_time_is_the_kernels_only_as_far_as_the_system_time_explains_it),
		cmocka_unit_test(a_program_is_not_taken_for_the_one_before_a_gap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
