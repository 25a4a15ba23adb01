/*
 * Time off the CPU. A wait's stack can be walked only as it begins, before its length is known. So each
 * thread counts the short waits in a row at each place where it waits, and the longer that streak, the fewer
 * of them are captured, each standing for the rest. A long wait is always reported, and stands for itself
 * alone.
 */
#pragma once

#include "bpf/emit.h"

#define WAIT_SITES 16
#define SHORT_WAIT_NS 1000000
#define STREAK_PER_SKIP 8
#define MAX_STANDS_FOR 256

struct thread_waits {
	struct wait_facts wait; /* begin_ns is 0 while the thread runs */
	__u64 run_queue;        /* where it became runnable, and that queue's throttled time by then */
	__u64 throttle_clock;
	__u16 streaks[WAIT_SITES];
	__u64 site;
};

/* By the kernel's own tid. Preallocated, since these tracepoints run under the scheduler's locks. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct thread_waits);
} waiting SEC(".maps");

static __always_inline struct thread_waits *waits_of(const struct task_struct *task)
{
	struct thread_waits *waits = element(&waiting, task->pid);

	if (waits)
		return waits;

	struct thread_waits fresh = { .wait.kernel_tid = task->pid };

	bpf_map_update_elem(&waiting, &fresh.wait.kernel_tid, &fresh, BPF_NOEXIST);
	waits = element(&waiting, task->pid);
	if (!waits)
		count(COUNT_THREADS_FULL);
	return waits;
}

static __always_inline bool wants_waits_of(const struct task_struct *task, __u32 cpu)
{
	if (!task->pid || !is_target(task) || (task->flags & PF_EXITING))
		return false;
	if (config.filter != FILTER_PIDS && visible_pid(task) == config.own_pid)
		return false;

	const struct bpf_control *shared = element(&control, 0);

	return shared && (shared->cpus[cpu % MAX_CPU_COUNT / 64] >> cpu % 64 & 1);
}

static __always_inline __u64 throttle_clock(const struct task_struct *task)
{
	if (!bpf_core_field_exists(task->se.cfs_rq->throttled_clock_pelt_time))
		return 0;
	return task->se.cfs_rq->throttled_clock_pelt_time;
}

static __always_inline enum wait_state become_runnable(struct thread_waits *waits,
						       const struct task_struct *task)
{
	if (!bpf_core_field_exists(task->se.cfs_rq->throttle_count))
		return WAIT_RUNNABLE;
	waits->run_queue = (__u64)task->se.cfs_rq;
	waits->throttle_clock = throttle_clock(task);
	return task->se.cfs_rq->throttle_count ? WAIT_THROTTLED : WAIT_RUNNABLE;
}

static __always_inline void open_wait(struct thread_waits *waits, const struct task_struct *task,
				      __u32 task_state, __u64 now_ns)
{
	waits->wait.begin_ns = now_ns;
	waits->wait.woken_ns = 0;
	waits->wait.throttled_ns = 0;
	waits->wait.stands_for = 0;
	if (!task_state || task_state == TASK_WAKING)
		waits->wait.state = become_runnable(waits, task);
	else if ((task_state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE)
		waits->wait.state = WAIT_IO;
	else
		waits->wait.state = WAIT_SLEEPING;
}

/* How many waits this one stands for, or 0 to leave it out. */
static __always_inline __u32 draw_wait(struct thread_waits *waits, struct task_struct *task)
{
	const __u64 mixer = 0x9e3779b97f4a7c15ULL;

	waits->site = 0;
	if (waits->wait.state < WAIT_RUNNABLE) {
		const struct pt_regs *user = (const struct pt_regs *)bpf_task_pt_regs(task);

		waits->site = 1 + (user->sp * mixer >> 32) % (WAIT_SITES - 1);
	}

	__u32 one_in = 1 + waits->streaks[waits->site % WAIT_SITES] / STREAK_PER_SKIP;

	if ((__u32)(waits->wait.begin_ns * mixer >> 32) % one_in == 0)
		return one_in;

	struct bpf_control *shared = element(&control, 0);

	if (shared && !shared->sweep_wanted)
		shared->sweep_wanted = 1;
	return 0;
}

static __always_inline void begin_wait(void *context, struct task_struct *task, __u32 task_state,
				       __u64 now_ns)
{
	struct thread_waits *waits = waits_of(task);

	if (!waits)
		return;
	open_wait(waits, task, task_state, now_ns);

	__u32 stands_for = draw_wait(waits, task);
	struct scratch *scratch = stands_for ? own_scratch(PROGRAM_SCHEDULER) : NULL;

	if (!scratch)
		return;
	waits->wait.stands_for = stands_for;
	describe_task(scratch, task, RECORD_WAIT_BEGIN, now_ns);
	scratch->record.flags = RECORD_TRACED;
	scratch->record.wait = waits->wait;
	add_kernel_stack(context, scratch);
	add_user_stack(context, scratch, task);
	emit_record(scratch);
}

static __always_inline void end_wait(struct thread_waits *waits, const struct task_struct *task, __u64 now_ns)
{
	__u64 length_ns = now_ns - waits->wait.begin_ns;
	__u16 *streak = &waits->streaks[waits->site % WAIT_SITES];

	if (length_ns >= SHORT_WAIT_NS)
		*streak /= 4;
	else if (*streak < (MAX_STANDS_FOR - 1) * STREAK_PER_SKIP)
		*streak += 1;

	struct scratch *scratch =
		waits->wait.stands_for || length_ns >= LONG_WAIT_NS ? own_scratch(PROGRAM_SCHEDULER) : NULL;

	if (scratch) {
		describe_task(scratch, task, RECORD_WAIT_END, now_ns);
		scratch->record.wait = waits->wait;
		if (bpf_core_field_exists(task->se.cfs_rq) &&
		    waits->run_queue == (__u64)BPF_CORE_READ(task, se.cfs_rq))
			scratch->record.wait.throttled_ns = throttle_clock(task) - waits->throttle_clock;
		emit_record(scratch);
	}
	waits->wait.begin_ns = 0;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	bool preempted = (__u8)arguments[0];
	struct task_struct *previous = (struct task_struct *)arguments[1];
	const struct task_struct *next = (const struct task_struct *)arguments[2];
	struct thread_waits *waits = next->pid ? element(&waiting, next->pid) : NULL;
	__u32 state = previous->__state;
	__u64 now_ns = 0;

	if (config.switch_has_state)
		state = arguments[3];
	if (waits && waits->wait.begin_ns) {
		now_ns = bpf_ktime_get_ns();
		end_wait(waits, next, now_ns);
	}
	if (state == TASK_DEAD) {
		__u32 kernel_tid = previous->pid;

		bpf_map_delete_elem(&waiting, &kernel_tid);
	} else if (wants_waits_of(previous, bpf_get_smp_processor_id())) {
		begin_wait(arguments, previous, preempted ? 0 : state, now_ns ?: bpf_ktime_get_ns());
	}
	return 0;
}

/* An interrupt runs on its CPU's stack, or on the task's if it came in user mode, and so in no system call.
 */
static __always_inline bool in_interrupt(void *context, struct scratch *scratch, struct task_struct *task)
{
	if (!task->pid || !is_on_task_stack(task, address_of(context)))
		return true;
	return read_user_registers(scratch, task) && !in_system_call(&scratch->entry);
}

/* Unlike sched_wakeup, this one always runs in the waker. */
SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
	const struct task_struct *woken = (const struct task_struct *)arguments[0];
	struct thread_waits *waits = element(&waiting, woken->pid);

	if (!waits || !waits->wait.begin_ns || waits->wait.state >= WAIT_RUNNABLE || waits->wait.woken_ns)
		return 0;
	waits->wait.woken_state = become_runnable(waits, woken);
	waits->wait.woken_ns = bpf_ktime_get_ns();

	struct scratch *scratch = waits->wait.stands_for ? own_scratch(PROGRAM_SCHEDULER) : NULL;
	struct task_struct *waker = bpf_get_current_task_btf();

	if (!scratch)
		return 0;
	describe_task(scratch, waker, RECORD_WAIT_WAKE, waits->wait.woken_ns);
	scratch->record.wait = waits->wait;
	if (config.wakers) {
		scratch->record.flags = RECORD_TRACED;
		add_kernel_stack(arguments, scratch);
		if (in_interrupt(arguments, scratch, waker))
			scratch->record.flags |= RECORD_IN_INTERRUPT;
		else if (scratch->record.pid)
			add_user_stack(arguments, scratch, waker);
	}
	emit_record(scratch);
	return 0;
}

/* The field's size differs between kernels. */
static __always_inline bool is_on_cpu(const struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD(task, on_cpu);
}

/* Reports each target that is off its CPU in a wait that was not captured: a record, then its user registers.
 */
SEC("iter/task")
int sweep(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct seq_file *output = context->meta->seq;

	if (!task || is_on_cpu(task) || !wants_waits_of(task, task->thread_info.cpu))
		return 0;

	struct scratch *scratch = scratch_at(0, task->thread_info.cpu);
	struct thread_waits *waits = waits_of(task);
	__u64 now_ns = bpf_ktime_get_ns();
	__u64 switches = task->nvcsw + task->nivcsw;

	if (!scratch || !waits)
		return 0;
	/* A short wait is left to the draw, which already counts it. */
	if (waits->wait.begin_ns && (waits->wait.stands_for || now_ns < waits->wait.begin_ns + LONG_WAIT_NS))
		return 0;

	bool is_new = !waits->wait.begin_ns;

	if (is_new)
		open_wait(waits, task, task->__state, now_ns);
	describe_task(scratch, task, RECORD_WAIT_BEGIN, now_ns);
	scratch->record.flags = RECORD_SWEPT;
	scratch->record.wait = waits->wait;
	scratch->record.wait.stands_for = 1;
	if (config.kernel_stacks)
		set_kernel_frames(scratch, bpf_get_task_stack(task, scratch->frames,
							      MAX_KERNEL_FRAMES * sizeof(__u64), 0));
	if (config.user_stacks && read_user_registers(scratch, task)) {
		start_walk(scratch, true);
		add_user_frame(scratch, unwind_lookup_addr(&scratch->state));
		scratch->record.stop = is_32_bit(&scratch->entry.saved) ? STOP_32_BIT : STOP_NO_TABLE;
	}

	/* The task may have run meanwhile. With the output full, the kernel calls again for the same task. */
	asm volatile("" ::: "memory");
	if (is_on_cpu(task) || switches != task->nvcsw + task->nivcsw ||
	    bpf_seq_write(output, &scratch->record, record_size(scratch)) ||
	    bpf_seq_write(output, &scratch->state, sizeof(scratch->state))) {
		if (is_new)
			__sync_val_compare_and_swap(&waits->wait.begin_ns, now_ns, 0);
		return 0;
	}
	waits->wait.stands_for = 1;
	return 0;
}
