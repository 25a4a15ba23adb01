/* Any bytes as damage to a Go program's file, types, goroutine, stack and labels. */
#include <assert.h>

#include "record/labels/program_labels.h"
#include "tests/fuzz/target_support.h"
#include "tests/unit/go_process.h"

#define MAX_SLOTS 4

static void name_labels(struct go_program *program)
{
	struct window *window = window_new(&program->host, 1, 0, 0);
	struct program_labels labels = { 0 };
	struct buffer *sent = &program->walk->attachments;

	program_labels_add(&labels, window, cursor_over(sent->data, sent->len));
	buffer_truncate(sent, 0);
	program_labels_free(&labels);
	window_free(window);
}

/* Returns how many goroutines it could read. */
static size_t read_all(struct go_program *program)
{
	const struct task_reader *reader = go_runtime.tasks;
	size_t slots = reader->list(&program->instance, program->walk).slots, count = 0;

	for (size_t slot = 0; slot < MIN(slots, MAX_SLOTS); slot++) {
		struct async_task task = { 0 };

		reader->sketch(&program->instance, program->walk, slot);
		if (reader->read(&program->instance, program->walk, slot, &task) == TASK_READ) {
			assert(task.addresses.len && task.addresses.len <= MAX_TASK_FRAMES);
			assert(task.reason < REASON_COUNT && (!task.creator || strlen(task.creator) < 1000));
			count++;
		}
		VEC_FREE(&task.addresses);
		name_labels(program);
	}
	go_add_frames(program->walk);
	name_labels(program);
	return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static struct go_program program;

	go_program_build(&program, size % 2 ? "go1.23" : "go1.24");
	damage(program.bytes, GO_IMAGE_BYTES, program.starts, program.part_count, bytes, size);

	size_t count = go_program_attach(&program) ? read_all(&program) : 0;

	assert(size >= 4 || count == 1);
	go_program_detach(&program);
	return 0;
}
