/*
 * Time off the CPU: the scheduler's hooks. Every wait is timed. One that is not captured is still reported if
 * it is long, and is otherwise added to its thread's sums.
 */
#pragma once

#include "bpf/wait_claims.h"
#include "bpf/wait_file.h"
#include "bpf/wait_reports.h"
#include "bpf/wait_sampling.h"

#define REPORT_SKIPPED_NS 10000000

static __always_inline __u32 state_of(const struct task_struct *task)
{
	const struct task_struct___old *old = (const void *)task;

	if (bpf_core_field_exists(task->__state))
		return *(const volatile __u32 *)&task->__state;
	return *(const volatile long *)&old->state;
}

static __always_inline __u32 cpu_of(const struct task_struct *task)
{
	const struct task_struct___old *old = (const void *)task;

	if (bpf_core_field_exists(task->thread_info.cpu))
		return task->thread_info.cpu;
	return old->cpu;
}

static __always_inline bool wants_waits_of(const struct task_struct *task)
{
	if (!task->pid || !is_target(task) || (task->flags & PF_EXITING))
		return false;
	if (config.filter != FILTER_PIDS && visible_pid(task) == config.own_pid)
		return false;

	const struct bpf_control *shared = element(&control, 0);
	__u32 cpu = cpu_of(task);

	return shared && (shared->cpus[cpu % MAX_CPU_COUNT / 64] >> cpu % 64 & 1);
}

static __always_inline __u64 throttle_clock(const struct task_struct *task)
{
	if (bpf_core_field_exists(struct cfs_rq, throttled_clock_pelt_time))
		return task->se.cfs_rq->throttled_clock_pelt_time;
	if (bpf_core_field_exists(struct cfs_rq___task_time, throttled_clock_task_time))
		return ((const struct cfs_rq___task_time *)task->se.cfs_rq)->throttled_clock_task_time;
	return 0;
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
	__u32 state = was_preempted ? 0 : state_of(task);

	waits->wait = (struct wait_facts){ .kernel_tid = task->pid, .state = WAIT_SLEEPING };
	if (!state || state == TASK_WAKING)
		waits->wait.state = become_runnable(waits, task);
	else if ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE)
		waits->wait.state = WAIT_IO;
	waits->task = (__u64)task;
	waits->cpu_ns = task->se.sum_exec_runtime;
	waits->switches = task->nvcsw + task->nivcsw;
	waits->wait.begin_ns = now_ns;
}

/* Whether userspace has the stack of the wait in progress. */
static __always_inline bool is_captured(const struct thread_waits *waits)
{
	return waits->wait.stands_for || is_scanned(waits);
}

/* Fills scratch->wait_file. The task's kernel stack is in use down to `bottom`. */
static __always_inline bool has_wait_file(struct scratch *scratch, struct task_struct *task, __u64 bottom)
{
	return read_user_registers(scratch, task) &&
	       find_wait_file(scratch, address_of(task), bottom, address_of(user_registers_of(task)));
}

/* Not inlined, so that its variables do not add to the stack that a walk starts with. */
static __noinline void attach_wait_file(void *context, struct scratch *scratch, struct task_struct *task)
{
	if (!has_wait_file(scratch, task, address_of(context)))
		return;
	bpf_probe_read_kernel(scratch->attachment_bytes, sizeof(scratch->wait_file), &scratch->wait_file);
	emit_attachment(scratch, ATTACHMENT_WAIT_FILE, 0, sizeof(scratch->wait_file));
}

static __always_inline void begin_wait(void *context, struct task_struct *task, bool was_preempted,
				       __u64 now_ns)
{
	struct thread_waits *waits = waits_of(task->pid);

	if (!waits)
		return;

	__u16 stands_for = sample_wait(waits, task, !was_preempted && state_of(task), now_ns);
	struct scratch *scratch = stands_for ? scratch_if_room(MOST_OF_RING) : NULL;

	if (!scratch) {
		if (stands_for)
			count_lost_record();
		open_wait(waits, task, was_preempted, now_ns);
		want_scan();
		return;
	}
	describe_task(scratch, task, RECORD_WAIT_BEGIN, now_ns);
	scratch->record.flags = RECORD_TRACED;
	add_kernel_stack(context, scratch);
	if (!was_preempted)
		attach_wait_file(context, scratch, task);
	add_user_stack(context, scratch, task);
	/* Only now, or the walk would make this wait longer than those that it stands for. */
	open_wait(waits, task, was_preempted, bpf_ktime_get_ns());
	waits->wait.stands_for = stands_for;
	scratch->record.wait = waits->wait;

	/* A scan gets a better stack than one that may have lost its attachments. */
	bool needs_attachments = scratch->record.stop == STOP_NO_TABLE || scratch->runtime_count;

	if ((needs_attachments && !has_room(HALF_OF_RING)) || !emit_record(scratch)) {
		waits->wait.stands_for = 0;
		count_lost_record();
		want_scan();
	}
}

static __always_inline void skip_wait(struct thread_waits *waits, __u64 now_ns)
{
	__u64 length_ns = now_ns - waits->wait.begin_ns;
	__u32 *sums = length_ns < SHORT_WAIT_NS ? waits->skipped.ns[0] : waits->skipped.ns[1];
	__u64 ns[WAIT_STATES];

	time_by_state(&waits->wait, now_ns, ns);
	for (int i = 0; i < WAIT_STATES; i++)
		sums[i] += ns[i];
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

/* Not inlined, so that its variables do not add to the stack that a walk starts with. */
static __noinline void end_wait(struct thread_waits *waits, const struct task_struct *task, __u64 now_ns)
{
	__u64 length_ns = now_ns - waits->wait.begin_ns;

	note_length(waits, length_ns);
	waits->wait.throttled_ns = time_throttled(waits, task);

	bool is_known = claim_for_end(waits, length_ns) || waits->wait.stands_for;

	if (is_known || length_ns >= LONG_WAIT_NS)
		report_end(waits, task, is_known, now_ns);
	else
		skip_wait(waits, now_ns);
	/* At a long wait's end too, so that the sums of a storm that has died down do not linger. */
	if (waits->skipped_ns >= (length_ns >= REPORT_SKIPPED_NS ? 1 : REPORT_SKIPPED_NS))
		report_skipped(waits, task, now_ns);
	waits->wait.begin_ns = 0;
}

/*
 * For a task that leaves its CPU. The kernel does not run the hook at every switch on every host, so the
 * task's last wait may still be open. The CPU time that it has used since tells when that wait ended.
 */
static __always_inline void end_missed_wait(const struct task_struct *task)
{
	struct thread_waits *waits = find_waits(task->pid);

	if (!waits || !waits->wait.begin_ns)
		return;

	__u64 earliest_ns = waits->wait.woken_ns ?: waits->wait.begin_ns;
	__u64 end_ns = bpf_ktime_get_ns() - (task->se.sum_exec_runtime - waits->cpu_ns);

	end_wait(waits, task, end_ns > earliest_ns ? end_ns : earliest_ns);
}

static __always_inline void end_thread(const struct task_struct *task)
{
	struct thread_waits *waits = find_waits(task->pid);

	if (!waits)
		return;
	if (waits->skipped_ns)
		report_skipped(waits, task, bpf_ktime_get_ns());

	/* No scan will find it again, so this record may have the last of the ring. */
	struct scratch *scratch = has_unsent(waits) ? scratch_if_room(ALL_OF_RING) : NULL;

	if (scratch && take_unsent(scratch, waits, task))
		emit_record(scratch);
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
	end_missed_wait(previous);
	if (state_of(previous) == TASK_DEAD)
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

/*
 * An interrupt runs on its CPU's stack, or on the task's if it came in user mode, and so in no system call.
 */
static __always_inline bool in_interrupt(void *context, struct scratch *scratch, struct task_struct *task)
{
	if (!TASK_READ(task, pid) || !is_on_task_stack(task, address_of(context)))
		return true;
	return read_user_registers(scratch, task) && (__s32)system_call_number(&scratch->entry) < 0;
}

static __always_inline struct thread_waits *find_sleeper(const struct task_struct *task)
{
	struct thread_waits *waits = find_waits(task->pid);

	if (!waits || !waits->wait.begin_ns || waits->wait.state >= WAIT_RUNNABLE || waits->wait.woken_ns)
		return NULL;
	return waits;
}

REPLACEABLE_PROGRAM(take_wakeup_now);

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
	/* The wait's end repeats this, so leaving it out is no loss. */
	if (is_captured(waits))
		bpf_tail_call(arguments, &take_wakeup_now, 0);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int take_wakeup(__u64 *arguments)
{
	const struct task_struct *woken = (const struct task_struct *)arguments[0];
	const struct thread_waits *waits = find_waits(woken->pid);

	if (waits)
		send_wait(waits, woken, RECORD_WAIT_WOKEN, HALF_OF_RING, waits->wait.woken_ns);
	return 0;
}

/* Only for --wakers. Unlike sched_wakeup, it always runs in the waker. */
SEC("tp_btf/sched_waking")
int take_waking(__u64 *arguments)
{
	const struct thread_waits *waits = find_sleeper((const struct task_struct *)arguments[0]);

	if (!waits || !is_captured(waits))
		return 0;

	struct scratch *scratch = scratch_if_room(HALF_OF_RING);

	if (!scratch) {
		count_lost_record();
		return 0;
	}

	struct task_struct *waker = current_task();

	describe_task(scratch, waker, RECORD_WAIT_WAKE, bpf_ktime_get_ns());
	scratch->record.wait = waits->wait;
	scratch->record.flags = RECORD_TRACED;
	add_kernel_stack(arguments, scratch);
	if (in_interrupt(arguments, scratch, waker))
		scratch->record.flags |= RECORD_IN_INTERRUPT;
	else if (scratch->record.pid)
		add_user_stack(arguments, scratch, waker);
	if (!emit_record(scratch))
		count_lost_record();
	return 0;
}

REPLACEABLE_PROGRAM(take_waking_now);

SEC("tp_btf/sched_waking")
int on_waking(void *arguments)
{
	bpf_tail_call(arguments, &take_waking_now, 0);
	return 0;
}
