/*
 * Time off the CPU: the scheduler's hooks, and the scan for threads that they did not catch. Every wait is
 * timed. One that is not captured is still reported if it is long, and is otherwise added to its thread's
 * sums.
 */
#pragma once

#include "bpf/emit.h"
#include "bpf/wait_sampling.h"
#include "include/wait_split.h"

#define REPORT_SKIPPED_NS 10000000

static __always_inline bool wants_waits_of(const struct task_struct *task)
{
	if (!task->pid || !is_target(task) || (task->flags & PF_EXITING))
		return false;
	if (config.filter != FILTER_PIDS && visible_pid(task) == config.own_pid)
		return false;

	const struct bpf_control *shared = element(&control, 0);
	__u32 cpu = task->thread_info.cpu;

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
				      bool was_preempted, __u64 now_ns)
{
	/* Not the tracepoint's argument, which misses a wake-up that came during the switch. */
	__u32 state = was_preempted ? 0 : *(const volatile __u32 *)&task->__state;

	waits->wait = (struct wait_facts){ .kernel_tid = task->pid, .state = WAIT_SLEEPING };
	if (!state || state == TASK_WAKING)
		waits->wait.state = become_runnable(waits, task);
	else if ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE)
		waits->wait.state = WAIT_IO;
	waits->wait.begin_ns = now_ns;
	waits->unclaimed_ns = now_ns;
}

/* Whether userspace has the stack of the wait in progress. */
static __always_inline bool is_captured(const struct thread_waits *waits)
{
	return waits->wait.stands_for || !waits->unclaimed_ns;
}

static __always_inline void want_scan(void)
{
	struct bpf_control *shared = element(&control, 0);

	if (shared && !shared->scan_wanted)
		shared->scan_wanted = 1;
}

static __always_inline void begin_wait(void *context, struct task_struct *task, bool was_preempted,
				       __u64 now_ns)
{
	struct thread_waits *waits = waits_of(task->pid);

	if (!waits)
		return;

	__u16 stands_for = sample_wait(waits, task, !was_preempted && task->__state, now_ns);
	struct scratch *scratch = stands_for ? own_scratch(PROGRAM_SCHEDULER) : NULL;

	if (!scratch) {
		open_wait(waits, task, was_preempted, now_ns);
		want_scan();
		return;
	}
	describe_task(scratch, task, RECORD_WAIT_BEGIN, now_ns);
	scratch->record.flags = RECORD_TRACED;
	add_kernel_stack(context, scratch);
	add_user_stack(context, scratch, task);
	/* Only now, or the walk would make this wait longer than those that it stands for. */
	open_wait(waits, task, was_preempted, bpf_ktime_get_ns());
	waits->wait.stands_for = stands_for;
	scratch->record.wait = waits->wait;
	if (!emit_record(scratch)) {
		waits->wait.stands_for = 0;
		want_scan();
	}
}

static __always_inline void report_wait(const struct thread_waits *waits, const struct task_struct *task,
					enum record_type type, __u64 now_ns)
{
	struct scratch *scratch = own_scratch(PROGRAM_SCHEDULER);

	if (!scratch)
		return;
	describe_task(scratch, task, type, now_ns);
	scratch->record.wait = waits->wait;
	emit_record(scratch);
}

static __always_inline void report_skipped(struct thread_waits *waits, const struct task_struct *task,
					   __u64 now_ns)
{
	struct scratch *scratch = own_scratch(PROGRAM_SCHEDULER);

	if (!scratch)
		return;
	describe_task(scratch, task, RECORD_WAITS_SKIPPED, now_ns);
	scratch->record.skipped = waits->skipped;
	emit_record(scratch);
	waits->skipped = (struct skipped_waits){ 0 };
	waits->skipped_ns = 0;
}

static __always_inline void skip_wait(struct thread_waits *waits, __u64 now_ns)
{
	struct wait_split split = wait_split(&waits->wait, now_ns);
	__u64 length_ns = now_ns - waits->wait.begin_ns;
	__u32 *sums = length_ns < SHORT_WAIT_NS ? waits->skipped.ns[0] : waits->skipped.ns[1];
	__u32 asleep_ns = split.runnable_ns - waits->wait.begin_ns;

	if (waits->wait.state == WAIT_IO)
		sums[WAIT_IO - WAIT_SLEEPING] += asleep_ns;
	else
		sums[0] += asleep_ns;
	sums[WAIT_RUNNABLE - WAIT_SLEEPING] += split.throttled_ns - split.runnable_ns;
	sums[WAIT_THROTTLED - WAIT_SLEEPING] += now_ns - split.throttled_ns;
	waits->skipped_ns += length_ns;
}

static __always_inline __u64 time_throttled(const struct thread_waits *waits, const struct task_struct *task)
{
	if (!bpf_core_field_exists(task->se.cfs_rq))
		return 0;

	__u64 run_queue = (__u64)task->se.cfs_rq;
	__u64 throttled_ns = throttle_clock(task) - waits->throttle_clock;

	return throttled_ns && run_queue == waits->run_queue ? throttled_ns : 0;
}

static __always_inline void end_wait(struct thread_waits *waits, const struct task_struct *task, __u64 now_ns)
{
	__u64 length_ns = now_ns - waits->wait.begin_ns;

	note_length(waits, length_ns);
	waits->wait.throttled_ns = time_throttled(waits, task);
	/* A scan ignores short waits, so those need no atomic exchange. */
	bool was_scanned = length_ns < SHORT_WAIT_NS / 2 ? !waits->unclaimed_ns
							 : !__sync_lock_test_and_set(&waits->unclaimed_ns, 0);

	if (waits->wait.stands_for || was_scanned || length_ns >= LONG_WAIT_NS)
		report_wait(waits, task, RECORD_WAIT_END, now_ns);
	else
		skip_wait(waits, now_ns);
	/* At a long wait's end too, so that the sums of a storm that has died down do not linger. */
	if (waits->skipped_ns >= (length_ns >= REPORT_SKIPPED_NS ? 1 : REPORT_SKIPPED_NS))
		report_skipped(waits, task, now_ns);
	waits->wait.begin_ns = 0;
}

static __always_inline void end_thread(const struct task_struct *task)
{
	struct thread_waits *waits = find_waits(task->pid);

	if (!waits)
		return;
	if (waits->skipped_ns)
		report_skipped(waits, task, bpf_ktime_get_ns());
	forget_waits(task->pid);
}

SEC("tp_btf/sched_switch")
int take_switch(__u64 *arguments)
{
	struct task_struct *previous = (struct task_struct *)arguments[1];
	const struct task_struct *next = (const struct task_struct *)arguments[2];
	struct thread_waits *waits = find_waits(next->pid);
	__u64 now_ns = 0;

	if (waits && waits->wait.begin_ns) {
		now_ns = bpf_ktime_get_ns();
		end_wait(waits, next, now_ns);
	}
	if (previous->__state == TASK_DEAD)
		end_thread(previous);
	else if (wants_waits_of(previous))
		begin_wait(arguments, previous, (__u8)arguments[0], now_ns ?: bpf_ktime_get_ns());
	return 0;
}

REPLACEABLE_PROGRAM(take_switch_now);

SEC("tp_btf/sched_switch")
int on_switch(void *arguments)
{
	bpf_tail_call(arguments, &take_switch_now, 0);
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

static __always_inline struct thread_waits *find_sleeper(const struct task_struct *task)
{
	struct thread_waits *waits = find_waits(task->pid);

	if (!waits || !waits->wait.begin_ns || waits->wait.state >= WAIT_RUNNABLE || waits->wait.woken_ns)
		return NULL;
	return waits;
}

/* By now the thread is in the queue of the CPU that will run it. */
SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *arguments)
{
	const struct task_struct *woken = (const struct task_struct *)arguments[0];
	struct thread_waits *waits = find_sleeper(woken);

	if (!waits)
		return 0;
	waits->wait.woken_state = become_runnable(waits, woken);
	waits->wait.woken_ns = bpf_ktime_get_ns();
	if (is_captured(waits))
		report_wait(waits, woken, RECORD_WAIT_WOKEN, waits->wait.woken_ns);
	return 0;
}

/* Only for --wakers. Unlike sched_wakeup, it always runs in the waker. */
SEC("tp_btf/sched_waking")
int take_waking(__u64 *arguments)
{
	const struct thread_waits *waits = find_sleeper((const struct task_struct *)arguments[0]);
	struct scratch *scratch = waits && is_captured(waits) ? own_scratch(PROGRAM_SCHEDULER) : NULL;

	if (!scratch)
		return 0;

	struct task_struct *waker = current_task();

	describe_task(scratch, waker, RECORD_WAIT_WAKE, bpf_ktime_get_ns());
	scratch->record.wait = waits->wait;
	scratch->record.flags = RECORD_TRACED;
	add_kernel_stack(arguments, scratch);
	if (in_interrupt(arguments, scratch, waker))
		scratch->record.flags |= RECORD_IN_INTERRUPT;
	else if (scratch->record.pid)
		add_user_stack(arguments, scratch, waker);
	emit_record(scratch);
	return 0;
}

REPLACEABLE_PROGRAM(take_waking_now);

SEC("tp_btf/sched_waking")
int on_waking(void *arguments)
{
	bpf_tail_call(arguments, &take_waking_now, 0);
	return 0;
}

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
		start_walk(scratch, true);
		add_user_frame(scratch, unwind_lookup_addr(&scratch->state));
		scratch->record.stop = is_32_bit(&scratch->entry.saved) ? STOP_32_BIT : STOP_NO_TABLE;
	}
}

/* Reports each target that is in a wait that was not captured: a record, then its user registers. */
SEC("iter/task")
int scan_sleepers(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct seq_file *output = context->meta->seq;

	if (!task || is_on_cpu(task) || !wants_waits_of(task))
		return 0;

	struct scratch *scratch = scratch_at(0, task->thread_info.cpu);
	struct thread_waits *waits = waits_of(task->pid);
	__u64 now_ns = bpf_ktime_get_ns();

	if (!scratch || !waits)
		return 0;
	/* The hooks have never seen it. */
	if (!waits->wait.kernel_tid) {
		open_wait(waits, task, false, now_ns);
		waits->found_ns = now_ns;
	}

	__u64 begin_ns = *(volatile __u64 *)&waits->unclaimed_ns;

	/* A wait that has just begun would most likely end before its stack had been read. */
	if (!begin_ns || waits->wait.stands_for ||
	    (begin_ns != waits->found_ns && now_ns < begin_ns + SHORT_WAIT_NS))
		return 0;
	describe_sleeper(scratch, task, now_ns);
	scratch->record.wait = waits->wait;
	if (begin_ns == waits->found_ns)
		scratch->record.flags |= RECORD_BEGAN_UNSEEN;
	/* The task may have run meanwhile. */
	if (scratch->record.wait.begin_ns != begin_ns || is_on_cpu(task) ||
	    __sync_val_compare_and_swap(&waits->unclaimed_ns, begin_ns, 0) != begin_ns)
		return 0;
	/* With the output full, the kernel calls again for the same task. */
	if (bpf_seq_write(output, &scratch->record, record_size(scratch)) ||
	    bpf_seq_write(output, &scratch->state, sizeof(scratch->state)))
		__sync_val_compare_and_swap(&waits->unclaimed_ns, 0, begin_ns);
	return 0;
}
