/*
 * Following calls of malloc and its kin. Their results are read at their return instructions. A return probe
 * would cost less, but it replaces the return address, which crashes a target that throws an exception
 * through it, moves its stack, or forbids the kernel's trampoline its system call.
 */
#pragma once

#include "bpf/emit.h"

/* How far below a call in progress, and how often, an allocator calls another of its own functions. */
#define MAX_NESTED_STACK_BYTES 1024
#define MAX_NESTED_CALLS 4

/* A thread's outermost call of an allocator. */
struct heap_call {
	__u64 sp; /* at its entry, and so at its return; 0 once it has returned */
	__u64 pc;
	__u64 return_addr;
	__u64 nested_calls;
	__u64 result_at; /* posix_memalign's first argument; or 0 */
	__u64 size;      /* 0 unless it is sampled */
	__u64 mean_bytes;
	__u64 result;
	__u64 ending_thread; /* thread_identity(), while it shuts the program or its interpreter down */
	__u64 ending_sp;     /* at the entry of the function that does so */
	__u32 interval;
	__u32 allocations; /* in that interval */
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct heap_call);
} heap_calls SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct live_block);
	__type(value, __u8);
} live_blocks SEC(".maps");

/* NULL before the recording begins, and after it ends. */
static __always_inline struct bpf_control *control_if_probing(void)
{
	struct bpf_control *shared = element(&control, 0);

	return shared && shared->probes.is_on ? shared : NULL;
}

static __always_inline bool is_wanted_cpu(const struct bpf_control *shared)
{
	__u32 cpu = bpf_get_smp_processor_id() % MAX_CPU_COUNT;

	return shared->cpus[cpu / 64] >> cpu % 64 & 1;
}

/* True with the probability size / period, which makes a sample's weight a simple quotient. */
static __always_inline bool is_drawn(__u64 size, __u64 period)
{
	return (bpf_get_prandom_u32() * period) >> 32 < size;
}

/* The same as control_if_probing(), and counts what the hit has cost. */
static __always_inline struct bpf_control *begin_heap_hit(const struct saved_registers *saved)
{
	struct bpf_control *shared = control_if_probing();
	__u32 site = saved_pc(saved) % STEPPED_SITE_BITS;

	if (!shared)
		return NULL;
	if (shared->probes.stepped_sites[site / 64] >> site % 64 & 1)
		count(COUNT_STEPPED_HITS);
	else
		count(COUNT_EMULATED_HITS);
	return shared;
}

static __always_inline struct heap_call *own_heap_call(void)
{
	return element(&heap_calls, bpf_get_current_pid_tgid());
}

/* A tid is used again, and outlasts an exec. */
static __always_inline __u64 thread_identity(void)
{
	const struct task_struct *task = current_task();

	return TASK_READ(task, start_time) + TASK_READ(task, self_exec_id);
}

/* What a program frees only as it ends was held until then. Python, for one, would seem to hold nothing. */
static __always_inline bool is_shutting_down(const struct heap_call *call)
{
	return call && call->ending_thread && call->ending_thread == thread_identity();
}

/* An exception or a longjmp can leave a call that never returns, so a nested call must also look like one. */
static __always_inline bool is_nested(const struct heap_call *call, const struct saved_registers *saved)
{
	if (call->sp == saved->sp)
		return call->pc != saved_pc(saved) && call->return_addr == return_address(saved, false);
	return call->sp - saved->sp < MAX_NESTED_STACK_BYTES && call->nested_calls < MAX_NESTED_CALLS;
}

/*
 * Reports the free of a sampled block, before the allocator can give its address to another thread. If the
 * record is lost, the block stays in the table, so that the next free of its address is reported.
 */
VERIFIED_ALONE int forget_block(__u64 address)
{
	struct bpf_control *shared = element(&control, 0);
	struct live_block block = { address, visible_pid(current_task()) };

	if (!shared || !bpf_map_lookup_elem(&live_blocks, &block) || is_shutting_down(own_heap_call()))
		return 0;
	if (emit_free(block.pid, address, FREE_ORDINARY) && !bpf_map_delete_elem(&live_blocks, &block))
		atomic_add(&shared->probes.live_blocks, -1);
	return 0;
}

static __always_inline bool remember_block(__u32 pid, __u64 address)
{
	struct bpf_control *shared = element(&control, 0);
	struct live_block block = { address, pid };
	__u8 nothing = 0;

	if (!shared || bpf_map_update_elem(&live_blocks, &block, &nothing, BPF_NOEXIST))
		return bpf_map_lookup_elem(&live_blocks, &block);
	atomic_add(&shared->probes.live_blocks, 1);
	return true;
}

/* Returns whether the thread has an entry now. */
VERIFIED_ALONE int add_heap_call(void)
{
	struct heap_call none = { 0 };
	__u32 kernel_tid = bpf_get_current_pid_tgid();

	return !bpf_map_update_elem(&heap_calls, &kernel_tid, &none, BPF_ANY);
}

static __always_inline struct heap_call *own_or_new_heap_call(void)
{
	return own_heap_call() ?: add_heap_call() ? own_heap_call() : NULL;
}

/* Threads race for the maximum, which the busiest one puts right with its next call. */
static __always_inline void count_allocation(struct probe_control *probes, struct heap_call *call)
{
	count(COUNT_ALLOCATIONS);
	if (call->interval != (__u32)probes->interval)
		call->allocations = 0;
	call->interval = probes->interval;
	if (++call->allocations > probes->most_allocations)
		probes->most_allocations = call->allocations;
}

static __always_inline int enter_allocator(const struct saved_registers *saved, __u64 old_block, __u64 size,
					   __u64 result_at)
{
	struct bpf_control *shared = begin_heap_hit(saved);

	if (!shared)
		return 0;
	if (old_block)
		forget_block(old_block);
	if (!is_target(current_task()))
		return 0;

	struct heap_call *call = own_or_new_heap_call();

	if (!call) {
		count(COUNT_MISSED_AT_PROBE);
		return 0;
	}
	if (is_shutting_down(call))
		return 0;
	if (is_nested(call, saved)) {
		call->nested_calls++;
		return 0;
	}
	if (call->sp && call->size)
		count(COUNT_MISSED_AT_PROBE);
	count_allocation(&shared->probes, call);
	size = size ?: 1;
	call->sp = saved->sp;
	call->pc = saved_pc(saved);
	call->return_addr = return_address(saved, false);
	call->nested_calls = 0;
	call->result_at = result_at;
	call->mean_bytes = shared->probes.period;
	call->size = is_wanted_cpu(shared) && is_drawn(size, call->mean_bytes) ? size : 0;
	return 0;
}

/* At the last instruction of a function. Returns whether it ends a call that was sampled. */
static __always_inline bool leave_allocator(const struct saved_registers *saved, __u64 result)
{
	struct heap_call *call = begin_heap_hit(saved) ? own_heap_call() : NULL;

	if (call && call->ending_sp == saved->sp)
		call->ending_thread = 0;
	if (!call || call->sp != saved->sp)
		return false;
	call->sp = 0;
	call->result = result;
	return call->size;
}

/* After that: fills in the record, or returns false if the call has failed. */
static __always_inline bool describe_allocation(struct scratch *scratch)
{
	const struct heap_call *call = own_heap_call();
	__u64 address = call ? call->result : 0;

	if (call && call->result_at)
		address = (__u32)address ? 0 : user_word(scratch, call->result_at);
	if (!address)
		return false;
	if (!remember_block(scratch->record.pid, address)) {
		count(COUNT_MISSED_AT_PROBE);
		return false;
	}
	count(COUNT_ALLOCATION_STACKS);
	scratch->record.type = RECORD_ALLOCATION;
	scratch->record.allocation = (struct allocation_facts){ address, call->size, call->mean_bytes };
	return true;
}

#define ARGUMENT(index) call_argument(saved, index)
#define ALLOCATOR_ENTRY(name, old_block, size, result_at)                  \
	SEC("uprobe")                                                      \
	int name(const struct saved_registers *saved)                      \
	{                                                                  \
		return enter_allocator(saved, old_block, size, result_at); \
	}                                                                  \
	struct semicolon

ALLOCATOR_ENTRY(on_malloc, 0, ARGUMENT(0), 0);
ALLOCATOR_ENTRY(on_calloc, 0, ARGUMENT(0) * ARGUMENT(1), 0);
ALLOCATOR_ENTRY(on_memalign, 0, ARGUMENT(1), 0);
ALLOCATOR_ENTRY(on_posix_memalign, 0, ARGUMENT(2), ARGUMENT(0));
ALLOCATOR_ENTRY(on_realloc, ARGUMENT(0), ARGUMENT(1), 0);
ALLOCATOR_ENTRY(on_reallocarray, ARGUMENT(0), ARGUMENT(1) * ARGUMENT(2), 0);

SEC("uprobe")
int on_free(const struct saved_registers *saved)
{
	if (begin_heap_hit(saved) && ARGUMENT(0))
		forget_block(ARGUMENT(0));
	return 0;
}

SEC("uprobe")
int on_shutdown(const struct saved_registers *saved)
{
	struct heap_call *call = own_or_new_heap_call();

	if (call && !is_shutting_down(call)) {
		call->ending_thread = thread_identity();
		call->ending_sp = saved->sp;
	}
	return 0;
}
