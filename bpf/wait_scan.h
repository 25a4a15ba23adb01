/*
 * What userspace asks about waits: the scan for those that the hooks did not report, and whether one goes on.
 */
#pragma once

#include "bpf/waits.h"

/* The field's size differs between kernels. */
static __always_inline bool is_on_cpu(const struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD(task, on_cpu);
}

static __always_inline void describe_sleeper(struct scratch *scratch, struct task_struct *task, __u64 now_ns)
{
	describe_task(scratch, task, RECORD_WAIT_BEGIN, now_ns);
	scratch->record.flags = RECORD_SCANNED;
	if (config.kernel_stacks)
		set_kernel_frames(scratch, bpf_get_task_stack(task, scratch->frames,
							      MAX_KERNEL_FRAMES * sizeof(__u64), 0));
	if (config.user_stacks && read_user_registers(scratch, task)) {
		find_uprobes(scratch, task);
		start_walk(scratch, true);
		if (scratch->record.flags & RECORD_UPROBES)
			undo_uprobes(scratch);
		add_user_frame(scratch, unwind_lookup_addr(&scratch->state));
		scratch->record.stop = is_32_bit(&scratch->entry.saved) ? STOP_32_BIT : STOP_NO_TABLE;
	}
	if (has_wait_file(scratch, task, kernel_stack_pointer(task)))
		scratch->record.flags |= RECORD_WAIT_FILE;
}

static __always_inline bool write_uprobes(struct seq_file *output, struct scratch *scratch)
{
	scratch->attachment = (struct attachment_record){ .type = RECORD_ATTACHMENT,
							  .kind = ATTACHMENT_UPROBES,
							  .size = stage_uprobes(scratch) };
	return !bpf_seq_write(output, &scratch->attachment,
			      sizeof(scratch->attachment) + sizeof(scratch->uprobes));
}

static __always_inline bool write_wait_file(struct seq_file *output, struct scratch *scratch)
{
	scratch->attachment = (struct attachment_record){ .type = RECORD_ATTACHMENT,
							  .kind = ATTACHMENT_WAIT_FILE,
							  .size = sizeof(scratch->wait_file) };
	return !bpf_seq_write(output, &scratch->attachment, sizeof(scratch->attachment)) &&
	       !bpf_seq_write(output, &scratch->wait_file, sizeof(scratch->wait_file));
}

/* A record, the user registers, and any attachments. With the output full, the kernel calls again for the
 * same task. */
static __always_inline bool write_found(struct seq_file *output, struct scratch *scratch)
{
	return !bpf_seq_write(output, &scratch->record, record_size(scratch)) &&
	       !bpf_seq_write(output, &scratch->state, sizeof(scratch->state)) &&
	       (!(scratch->record.flags & RECORD_UPROBES) || write_uprobes(output, scratch)) &&
	       (!(scratch->record.flags & RECORD_WAIT_FILE) || write_wait_file(output, scratch));
}

/* Reports a target that is in a wait that was not captured. Returns false if the output is full. */
static __always_inline bool report_sleeper(struct seq_file *output, struct scratch *scratch,
					   struct task_struct *task)
{
	struct thread_waits *waits = waits_of(task->pid);
	__u64 now_ns = bpf_ktime_get_ns();

	if (!waits)
		return true;
	/* The hooks have never seen it. */
	if (!waits->wait.kernel_tid) {
		open_wait(waits, task, false, now_ns);
		waits->found_ns = now_ns;
	}

	__u32 last_end = claim_of(waits, BY_END);
	__u64 begin_ns = *(volatile __u64 *)&waits->wait.begin_ns;

	/* A wait that has just begun would most likely end before its stack had been read. */
	if (!begin_ns || is_captured(waits) ||
	    (begin_ns != waits->found_ns && now_ns < begin_ns + SHORT_WAIT_NS))
		return true;
	describe_sleeper(scratch, task, now_ns);
	scratch->record.wait = waits->wait;
	if (begin_ns == waits->found_ns)
		scratch->record.flags |= RECORD_BEGAN_UNSEEN;
	/* The task may have run meanwhile. */
	if (scratch->record.wait.begin_ns != begin_ns || is_on_cpu(task) ||
	    !claim_for_scan(waits, begin_ns, last_end))
		return true;
	if (write_found(output, scratch))
		return true;
	set_claim(waits, BY_SCAN, 0);
	return false;
}

SEC("iter/task")
int scan_sleepers(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct seq_file *output = context->meta->seq;
	struct scratch *scratch = task ? scratch_at(0, cpu_of(task)) : NULL;

	if (!scratch)
		return 0;

	struct thread_waits *waits = find_waits(task->pid);
	bool has_taken = waits && take_unsent(scratch, waits, task);
	bool fits = !has_taken || write_found(output, scratch);

	if (fits && wants_waits_of(task) && !is_on_cpu(task))
		fits = report_sleeper(output, scratch, task);
	/* The kernel then drops all that was written for this task. */
	if (!fits && waits && has_taken)
		put_back_unsent(waits, &scratch->taken);
	return 0;
}

/* By the scheduler's own fields, which hold even if a hook was missed. The task may have been freed. */
static __always_inline bool has_run(const struct thread_waits *waits)
{
	const struct task_struct *task = (const struct task_struct *)waits->task;
	/* A task is still on its CPU while the hook begins its wait. */
	bool is_leaving = waits->wait.begin_ns != waits->found_ns &&
			  bpf_ktime_get_ns() < waits->wait.begin_ns + SHORT_WAIT_NS;

	return (BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu) && !is_leaving) ||
	       BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw) != waits->switches;
}

/*
 * Run by the profiler with a kernel tid and a wait's beginning. Returns whether the thread has not run since.
 */
SEC("raw_tp")
int find_wait(const __u64 *arguments)
{
	const struct thread_waits *waits = find_waits(arguments[0]);
	struct wait_control *shared = element(&wait_control, 0);

	if (!waits || !shared)
		return false;
	shared->found = waits->wait;
	return !has_run(waits) && waits->wait.begin_ns == arguments[1];
}
