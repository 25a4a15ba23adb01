/* Sending records to userspace, with a copy of the stack where the walk could not finish. */
#pragma once

#include "bpf/attachments.h"
#include "bpf/claims.h"
#include "bpf/copy.h"
#include "bpf/runtimes.h"
#include "bpf/task.h"
#include "bpf/walk.h"

/* A process of a few milliseconds is gone before userspace can ask /proc. */
static __always_inline void copy_arguments(struct scratch *scratch, const struct task_struct *task)
{
	__u64 start = BPF_CORE_READ(task, mm, arg_start);
	__u64 size = BPF_CORE_READ(task, mm, arg_end) - start;

	OPAQUE(size);
	if (size > MAX_ARGUMENT_BYTES)
		size = MAX_ARGUMENT_BYTES;
	if (read_user(scratch, scratch->attachment_bytes, size, start))
		emit_attachment(scratch, ATTACHMENT_ARGUMENTS, size, (size + 7) & ~7ULL);
}

static __always_inline bool is_in_execve(const struct task_struct *task)
{
	return config.has_task_helpers ? BPF_CORE_READ_BITFIELD(task, in_execve)
				       : BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

/* Loads scratch->entry. False for a task whose user registers mean nothing now. */
static __always_inline bool read_user_registers(struct scratch *scratch, struct task_struct *task)
{
	if (!scratch->record.start_stack || (TASK_READ(task, flags) & (PF_KTHREAD | PF_IO_WORKER)) ||
	    is_in_execve(task))
		return false;
	bpf_probe_read_kernel(&scratch->entry, sizeof(scratch->entry), user_registers_of(task));
	return saved_pc(&scratch->entry.saved);
}

static __always_inline void set_kernel_frames(struct scratch *scratch, long bytes)
{
	scratch->record.kernel_frames = bytes > 0 ? bytes / sizeof(__u64) : 0;
}

static __always_inline void add_kernel_stack(void *context, struct scratch *scratch)
{
	if (config.kernel_stacks)
		set_kernel_frames(scratch, bpf_get_stack(context, scratch->frames,
							 MAX_KERNEL_FRAMES * sizeof(__u64), 0));
}

static __always_inline void add_frame_pointer_stack(void *context, struct scratch *scratch)
{
	__u64 *frames = &scratch->frames[scratch->record.kernel_frames & MAX_KERNEL_FRAMES];
	long bytes = bpf_get_stack(context, frames, MAX_KERNEL_FRAMES * sizeof(__u64), BPF_F_USER_STACK);

	scratch->record.user_frames = bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
	scratch->record.stop = STOP_FRAME_POINTERS;
}

/* Adds the user stack of the current task, after its kernel stack. */
static __always_inline void add_user_stack(void *context, struct scratch *scratch, struct task_struct *task)
{
	struct sample_record *record = &scratch->record;

	if (!config.user_stacks || !read_user_registers(scratch, task))
		return;
	if (is_32_bit(&scratch->entry.saved)) {
		add_user_frame(scratch, saved_pc(&scratch->entry.saved));
		record->stop = STOP_32_BIT;
		return;
	}
	if (config.frame_pointers_only) {
		add_frame_pointer_stack(context, scratch);
		return;
	}

	choose_list(scratch);
	find_uprobes(scratch, task);
	if (MAIN_THREAD_POINTER_IS_LATE && scratch->runtime_count)
		scratch->runtime.main_tid = record->tid == record->pid ? innermost_tid(task) : 0;
	scratch->window.word_limit = 0;
	walk_user_stack(scratch, false);
	if (record->user_frames > 1 && (record->stop == STOP_REGISTER_LOST || record->stop == STOP_NO_TABLE))
		walk_user_stack(scratch, true);
	if (scratch->runtime_count)
		finish_runtime_frames(scratch);
	if (record->stop == STOP_NO_TABLE)
		copy_stack(scratch, task);
	if (!record->list_version)
		copy_arguments(scratch, task);
}

static __always_inline __u64 record_size(const struct scratch *scratch)
{
	__u64 frames = scratch->record.kernel_frames + scratch->record.user_frames;

	OPAQUE(frames);
	if (frames > MAX_KERNEL_FRAMES + MAX_USER_FRAMES)
		frames = 0;
	return sizeof(scratch->record) + frames * sizeof(__u64);
}

static __always_inline bool is_filling(void *ring)
{
	return bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > config.ring_bytes / 4;
}

/* Userspace drains on a timer. It is woken early only for a filling ring, or for an urgent record. */
WALK_FUNCTION(emit_record, scratch)
{
	struct bpf_control *shared = element(&control, 0);
	void *ring = own_ring();

	if (!shared || !ring)
		return false;

	bool wake = is_filling(ring);

	if (record_is_urgent(&scratch->record) && shared->wake_on_copy) {
		shared->wake_on_copy = 0;
		wake = true;
	}
	return !bpf_ringbuf_output(ring, &scratch->record, record_size(scratch),
				   wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* Needs no scratch slot. The record names slot 0, which sends no attachments. */
static __always_inline bool emit_free(__u32 pid, __u64 address, enum free_cause cause)
{
	void *ring = own_ring();
	struct sample_record *record = ring ? bpf_ringbuf_reserve(ring, sizeof(*record), 0) : NULL;

	if (!record) {
		count(COUNT_RING_FULL);
		return false;
	}
	__builtin_memset(record, 0, sizeof(*record));
	record->type = RECORD_FREE;
	record->time_ns = bpf_ktime_get_ns();
	record->pid = record->tid = pid;
	record->allocation.address = address;
	record->allocation.cause = cause;
	bpf_ringbuf_submit(record, is_filling(ring) ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
	return true;
}
