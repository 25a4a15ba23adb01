/* Stacks at uprobes, kprobes and tracepoints. */
#pragma once

#include "bpf/heap.h"

/* A walk by frame pointers misses the caller of a function that has not built its frame yet. */
static __always_inline void add_missing_caller(struct saved_registers *saved, struct scratch *scratch)
{
	__u64 caller = return_address(saved, true);

	if (scratch->record.kernel_frames < 2 || scratch->frames[1] == caller)
		return;
	set_kernel_frames(scratch, bpf_get_stack(saved, &scratch->frames[1],
						 (MAX_KERNEL_FRAMES - 1) * sizeof(__u64), 0) +
					   sizeof(__u64));
	scratch->frames[1] = caller;
}

/* A slot with the task's record begun, if this event is to be sampled. */
static __always_inline struct scratch *begin_probe_record(struct task_struct *task)
{
	const struct bpf_control *shared = control_if_probing();

	if (!shared)
		return NULL;
	/* Every Nth event would miss one of two callers that take turns. */
	if (config.probe != PROBE_HEAP &&
	    !(is_target(task) && is_wanted_cpu(shared) && is_drawn(1, shared->probes.period)))
		return NULL;

	struct scratch *scratch = claim_scratch();

	if (!scratch)
		return NULL;
	describe_task(scratch, task, RECORD_SAMPLE, bpf_ktime_get_ns());
	scratch->record.period = shared->probes.period;
	scratch->is_in_user_mode = config.probe >= PROBE_UPROBE;
	return scratch;
}

static __always_inline void finish_probe_record(void *context, struct scratch *scratch,
						struct task_struct *task)
{
	add_user_stack(context, scratch, task);
	if (!emit_record(scratch))
		count(COUNT_RING_FULL);
	release_scratch(scratch);
}

REPLACEABLE_PROGRAM(take_probe_now);

SEC("kprobe")
int on_probe(struct saved_registers *saved)
{
	if (config.probe != PROBE_HEAP || leave_allocator(saved, call_result(saved)))
		bpf_tail_call(saved, &take_probe_now, 0);
	return 0;
}

SEC("uprobe")
int on_last_jump(struct saved_registers *saved)
{
	if (leave_allocator(saved, call_argument(saved, 0)))
		bpf_tail_call(saved, &take_probe_now, 0);
	return 0;
}

SEC("kprobe")
int take_probe(struct saved_registers *saved)
{
	struct task_struct *task = current_task();
	struct scratch *scratch = begin_probe_record(task);

	if (!scratch)
		return 0;
	if (config.probe == PROBE_HEAP && !describe_allocation(scratch)) {
		release_scratch(scratch);
		return 0;
	}
	if (config.probe == PROBE_KPROBE) {
		add_kernel_stack(saved, scratch);
		add_missing_caller(saved, scratch);
	}
	finish_probe_record(saved, scratch, task);
	return 0;
}

REPLACEABLE_PROGRAM(take_tracepoint_now);

/* Zero would hide the event from everyone else who has it open through perf. */
#define PASS_EVENT_ON 1

SEC("tracepoint")
int on_tracepoint(void *context)
{
	bpf_tail_call(context, &take_tracepoint_now, 0);
	return PASS_EVENT_ON;
}

SEC("tracepoint")
int take_tracepoint(void *context)
{
	struct task_struct *task = current_task();
	struct scratch *scratch = begin_probe_record(task);

	if (scratch) {
		scratch->record.flags = RECORD_TRACED;
		add_kernel_stack(context, scratch);
		finish_probe_record(context, scratch, task);
	}
	return PASS_EVENT_ON;
}

/* A uprobe belongs to one process, so userspace must hear of a new one at once. The record says nothing. */
static __always_inline void announce_fork(void)
{
	struct attachment_record nothing = { .type = RECORD_ATTACHMENT, .kind = ATTACHMENT_STACK };
	struct bpf_control *shared = control_if_probing();
	void *ring = own_ring();

	if (!shared || !ring)
		return;
	atomic_add(&shared->probes.forks, 1);
	bpf_ringbuf_output(ring, &nothing, sizeof(nothing), BPF_RB_FORCE_WAKEUP);
}

/* A probe may fire only once, so userspace gets to know its targets beforehand. */
SEC("iter/task")
int list_targets(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct seq_file *output = context->meta->seq;
	struct scratch *scratch = scratch_at(0, 0);

	if (!task || !scratch || (task->pid != task->tgid && config.filter != FILTER_TIDS) ||
	    !is_target(task))
		return 0;
	describe_task(scratch, task, RECORD_TARGET, bpf_ktime_get_ns());
	scratch->record.user_frames = 1;
	scratch->frames[0] = 0;
	if (scratch->record.start_stack)
		bpf_seq_write(output, &scratch->record, sizeof(scratch->record) + sizeof(__u64));
	return 0;
}
