#include "script.h"

#include "program.h"

typedef VEC(uint64_t) address_list;

static void report(struct recording *recording, struct task_event event)
{
	hashmap_put(&recording->layout_marks, event.pid, event.time_ns);
	if (recording->recorder && !recording->loses_events)
		tape_add_event(recording->tape, event);
}

struct fake_process *script_fork(struct recording *recording, const struct fake_process *parent, uint32_t pid)
{
	uint64_t now_ns = recording_tick(recording);
	struct fake_process *child = fake_host_fork(recording->host, parent, pid);

	report(recording,
	       (struct task_event){
		       .type = EVENT_FORK, .time_ns = now_ns, .pid = pid, .parent_pid = child->parent_pid });
	return child;
}

void script_exec(struct recording *recording, struct fake_process *process, const char *name)
{
	uint64_t now_ns = recording_tick(recording);

	fake_host_exec(recording->host, process, name);
	report(recording, (struct task_event){ .type = EVENT_EXEC, .time_ns = now_ns, .pid = process->pid });
	script_map(recording, process, name, NULL);
}

struct fake_process *script_spawn(struct recording *recording, uint32_t pid, const char *name)
{
	struct fake_process *process = script_fork(recording, NULL, pid);

	script_exec(recording, process, name);
	return process;
}

void script_exit(struct recording *recording, struct fake_process *process)
{
	uint64_t now_ns = recording_tick(recording);

	fake_host_exit(recording->host, process);
	report(recording, (struct task_event){ .type = EVENT_EXIT, .time_ns = now_ns, .pid = process->pid });
}

void script_map(struct recording *recording, struct fake_process *process, const char *name,
		const char *replaced)
{
	uint64_t now_ns = recording_tick(recording);
	struct fake_mapping mapping = fake_host_map(recording->host, process, name, replaced);

	report(recording, (struct task_event){ .type = EVENT_MAP,
					       .time_ns = now_ns,
					       .pid = process->pid,
					       .start = mapping.start,
					       .size = mapping.end - mapping.start,
					       .file_offset = program_code_segment().file_offset,
					       .inode = mapping.file->inode,
					       .name = mapping.file->path });
}

uint64_t script_begin_gap(struct recording *recording)
{
	recording->loses_events = true;
	return recording_tick(recording);
}

void script_end_gap(struct recording *recording, uint64_t start_ns)
{
	recording->loses_events = false;
	tape_add_event(recording->tape, (struct task_event){ .type = EVENT_LOST,
							     .time_ns = start_ns,
							     .until_ns = recording_tick(recording) });
}

/* Leaf first. */
static address_list addresses_of(const struct fake_process *process, const char *stack)
{
	AUTO_FREE char *text = xasprintf(";%s", stack);
	address_list addrs = { 0 };

	for (char *separator; (separator = strrchr(text, ';')); *separator = '\0') {
		char *function = separator + 1;
		const char *file = strchr(function, ':') ? strsep(&function, ":") : process->name;

		VEC_PUSH(&addrs, fake_process_mapping(process, file)->start + program_offset_of(function));
	}
	return addrs;
}

static struct sample_record describe(const struct fake_process *process, enum record_type type,
				     uint64_t time_ns)
{
	struct sample_record record = {
		.type = type,
		.stop = STOP_NO_USER_STACK,
		.time_ns = time_ns,
		.pid = process->pid,
		.tid = process->pid,
		.exec_id = process->exec_id,
		.start_ns = process->start_ns,
		.start_stack = PROGRAM_STACK_TOP - sizeof(uint64_t),
	};

	memcpy(record.thread_name, process->name, TASK_NAME_SIZE);
	memcpy(record.process_name, process->name, TASK_NAME_SIZE);
	return record;
}

static void attach(struct tape *tape, const struct sample_record *record, enum attachment_kind kind,
		   uint64_t address, const void *bytes, size_t size)
{
	struct attachment_record attachment = { .type = RECORD_ATTACHMENT,
						.kind = kind,
						.slot = record->slot,
						.size = size,
						.time_ns = record->time_ns,
						.address = address };

	tape_write(tape, &attachment, sizeof(attachment), bytes, size);
}

static void attach_copy(struct tape *tape, const struct sample_record *record, const address_list *addrs,
			size_t frames)
{
	CLEANUP(buffer_free) struct buffer stack = { 0 };
	struct unwind_state state = program_build_stack(addrs->items, addrs->len, &stack);
	uint64_t bottom = PROGRAM_STACK_TOP - stack.len;
	uint64_t end = bottom + frames * PROGRAM_FRAME_BYTES;

	attach(tape, record, ATTACHMENT_REGISTERS, 0, &state, sizeof(state));
	for (uint64_t at = bottom, size; at < end; at += size) {
		size = MIN(end - at, MAX_ATTACHMENT_BYTES - at % MAX_ATTACHMENT_BYTES);
		attach(tape, record, ATTACHMENT_STACK, at, stack.data + (at - bottom), size);
	}
}

static void add_user_frames(struct tape *tape, struct sample_record *record,
			    const struct script_record *wanted, address_list *addrs)
{
	if (tape->settings.frame_pointers_only) {
		record->stop = STOP_FRAME_POINTERS;
		/* The kernel's own walk gives return addresses as they are. */
		for (size_t i = 1; i < addrs->len; i++)
			addrs->items[i]++;
	} else if (tape_find_list(tape, record, addrs->items, addrs->len)) {
		record->stop = STOP_ROOT;
	} else {
		record->stop = STOP_NO_TABLE;
		if (!wanted->has_no_room)
			attach_copy(tape, record, addrs, wanted->copied_frames ?: addrs->len);
		addrs->len = 1;
	}
	record->user_frames = addrs->len;
}

bool script_write(struct recording *recording, const struct fake_process *process,
		  struct script_record wanted)
{
	static const uint64_t read_frames[] = { FAKE_KERNEL_TEXT + 256 + 8, FAKE_KERNEL_TEXT + 8 };
	struct sample_record record =
		describe(process, wanted.type ?: RECORD_SAMPLE, wanted.time_ns ?: recording_tick(recording));
	CLEANUP(buffer_free) struct buffer frames = { 0 };

	record.cpu = record.slot = wanted.cpu;
	if (recording->has_layout_marks)
		record.layout_mark = hashmap_get(&recording->layout_marks, process->pid);
	record.wait = wanted.wait;
	if (wanted.is_in_read) {
		record.kernel_frames = ARRAY_LEN(read_frames);
		buffer_append(&frames, read_frames, sizeof(read_frames));
	}
	if (wanted.stack) {
		address_list addrs = addresses_of(process, wanted.stack);

		add_user_frames(recording->tape, &record, &wanted, &addrs);
		buffer_append(&frames, addrs.items, addrs.len * sizeof(*addrs.items));
		VEC_FREE(&addrs);
	}
	tape_write(recording->tape, &record, sizeof(record), frames.data, frames.len);
	return record.stop == STOP_ROOT;
}

static struct wait_facts sleep_from_now(const struct recording *recording, const struct fake_process *process)
{
	return (struct wait_facts){ .begin_ns = recording->host->now_ns,
				    .kernel_tid = process->pid,
				    .stands_for = 1,
				    .state = WAIT_SLEEPING };
}

struct wait_facts script_begin_wait(struct recording *recording, const struct fake_process *process,
				    const char *stack)
{
	struct wait_facts wait = sleep_from_now(recording, process);

	script_write(recording, process,
		     (struct script_record){ stack, RECORD_WAIT_BEGIN, wait.begin_ns, .wait = wait });
	return wait;
}

void script_end_wait(struct recording *recording, const struct fake_process *process, struct wait_facts wait)
{
	script_write(recording, process,
		     (struct script_record){ NULL, RECORD_WAIT_END, recording->host->now_ns, .wait = wait });
}

struct wait_facts script_sleep_unseen(struct recording *recording, struct fake_process *process,
				      const char *stack)
{
	struct sample_record record = describe(process, RECORD_WAIT_BEGIN, recording->host->now_ns);
	address_list addrs = addresses_of(process, stack);
	CLEANUP(buffer_free) struct buffer memory = { 0 };
	CLEANUP(buffer_free) struct buffer found = { 0 };
	struct unwind_state state = program_build_stack(addrs.items, addrs.len, &memory);

	record.flags = RECORD_SCANNED | RECORD_BEGAN_UNSEEN;
	record.stop = STOP_NO_TABLE;
	record.user_frames = 1;
	record.wait = sleep_from_now(recording, process);
	buffer_append(&found, &record, sizeof(record));
	buffer_append(&found, addrs.items, sizeof(*addrs.items));
	buffer_append(&found, &state, sizeof(state));
	fake_host_set_stack(recording->host, process, &memory);
	tape_add_sleeper(recording->tape, &found);
	VEC_FREE(&addrs);
	return record.wait;
}
