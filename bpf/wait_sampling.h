/*
 * Which waits get a stack. A stack must be taken when a wait begins, before its length is known. So above a
 * rate limit for each CPU, stacks are taken for a random sample of the waits. Places where a thread's recent
 * waits were all short have a low limit of their own, so that they cannot use up the high limit of the
 * others. A thread that has just waited for long is exempt: it cannot do that often, and when thousands wake
 * at once, each is likely to wait for long again.
 */
#pragma once

#include "bpf/task.h"
#include "bpf/wait_table.h"

#define EPOCH_BITS 24 /* 17 ms */
#define BUSY_CAPTURES_PER_EPOCH 16
#define CALM_CAPTURES_PER_EPOCH 256
#define BUSY_STREAK 32
#define MAX_STREAK 255
#define CREDIT_FOR_LONG_WAIT 2 /* on the way back to its idle loop, a thread may wait for a lock */
#define MIXER 0x9e3779b97f4a7c15ULL

struct wait_rate {
	__u64 epoch;
	__u32 count;
	__u32 count_before;
};

struct wait_rates {
	struct wait_rate busy;
	struct wait_rate calm;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct wait_rates);
} wait_rates SEC(".maps");

/* Tells places apart without a walk, by the depth, the system call and what it waits on. It only affects
 * the chance of taking a stack. */
static __always_inline __u32 site_of(struct task_struct *task)
{
	const struct pt_regs *user = user_registers_of(task);
#ifdef __TARGET_ARCH_arm64
	__u64 call = TASK_READ(user, pc) + (TASK_READ(user, orig_x0) << 20);
#else
	__u64 call = TASK_READ(user, ip) + (TASK_READ(user, di) << 20);
#endif

	return 1 + (((TASK_READ(user, sp) ^ call) * MIXER >> 32) * (WAIT_SITES - 1) >> 32);
}

static __always_inline __u8 *streak_of(struct thread_waits *waits)
{
	__u64 site = waits->site;

	OPAQUE(site);
	return &waits->streaks[site % WAIT_SITES];
}

static __always_inline void note_length(struct thread_waits *waits, __u64 length_ns)
{
	__u8 *streak = streak_of(waits);

	if (length_ns >= LONG_WAIT_NS || waits->wait.begin_ns == waits->found_ns)
		waits->credit = CREDIT_FOR_LONG_WAIT;
	if (length_ns >= SHORT_WAIT_NS)
		*streak /= 4;
	else if (*streak < MAX_STREAK)
		*streak += 1;
}

/* Counts a wait, and returns how many there are to an epoch at present. */
static __always_inline __u32 count_wait(struct wait_rate *rate, __u64 now_ns)
{
	__u64 epoch = now_ns >> EPOCH_BITS;

	if (epoch != rate->epoch) {
		rate->count_before = epoch == rate->epoch + 1 ? rate->count : 0;
		rate->count = 0;
		rate->epoch = epoch;
	}
	rate->count++;
	return rate->count > rate->count_before ? rate->count : rate->count_before;
}

/* How many waits this one stands for, or 0 to leave it out. */
static __always_inline __u16 sample_wait(struct thread_waits *waits, struct task_struct *task, bool is_asleep,
					 __u64 now_ns)
{
	struct wait_rates *rates = element(&wait_rates, 0);

	if (!rates)
		return 1;
	waits->site = is_asleep ? site_of(task) : 0;
	if (is_asleep && waits->credit) {
		waits->credit--;
		return 1;
	}

	__u16 one_in = 1 + (*streak_of(waits) >= BUSY_STREAK
				    ? count_wait(&rates->busy, now_ns) / BUSY_CAPTURES_PER_EPOCH
				    : count_wait(&rates->calm, now_ns) / CALM_CAPTURES_PER_EPOCH);

	/* The count goes in because some clocks are coarse. */
	return ((now_ns + rates->busy.count) * MIXER >> 32) * one_in >> 32 ? 0 : one_in;
}
