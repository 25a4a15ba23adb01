/*
 * The BPF object: the sampling program and what keeps its target set. Userspace loads only what a run uses.
 */
#include "bpf/emit.h"
#include "bpf/probes.h"
#include "bpf/resident.h"
#include "bpf/wait_scan.h"

#define MIN_KERNEL_STACK (16 * 1024)
#define MAX_KERNEL_STACK (128 * 1024)

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Run once by the profiler itself: userspace has no way to learn how deep its pid namespace is. */
SEC("raw_tp")
int read_pid_namespace(void *context __attribute__((unused)))
{
	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct bpf_control *shared = element(&control, 0);

	if (!shared)
		return 0;
	shared->pid_level = BPF_CORE_READ(pid, level);
	shared->pid_namespace = pid_at_level((__u64)pid, shared->pid_level).namespace;
	shared->own_exec_id = BPF_CORE_READ(task, self_exec_id);
	shared->pagefault_disabled_offset = bpf_core_field_offset(task->pagefault_disabled);
	shared->own_page_table = (__u64)BPF_CORE_READ(task, mm, pgd);
	return 0;
}

/* Run by the profiler at the start, with an address and a size, to learn what the kernel does not publish. */
SEC("raw_tp")
int read_kernel_memory(const __u64 *arguments)
{
	struct bpf_control *shared = element(&control, 0);
	__u64 size = arguments[1];

	return shared && size <= sizeof(shared->kernel_bytes) &&
	       !bpf_probe_read_kernel(shared->kernel_bytes, size, (const void *)arguments[0]);
}

/*
 * Run once by the profiler on a kernel without bpf_task_pt_regs. The size of a kernel stack depends on the
 * kernel's configuration, so this tries each size until it finds the registers of its own system call.
 */
SEC("raw_tp")
int find_user_registers(void *context __attribute__((unused)))
{
	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
	struct bpf_control *shared = element(&control, 0);
	struct entry_registers entry;

	for (__u32 size = MIN_KERNEL_STACK; shared && size <= MAX_KERNEL_STACK; size *= 2) {
		shared->registers_offset = size - bpf_core_type_size(struct pt_regs);
		bpf_probe_read_kernel(&entry, sizeof(entry),
				      BPF_CORE_READ(task, stack) + shared->registers_offset);
		if (in_user_mode(&entry.saved) && system_call_number(&entry) == BPF_SYSTEM_CALL)
			return true;
	}
	return false;
}

/* Run by the profiler for each kernel address that it must name. */
SEC("raw_tp")
int describe_address(const __u64 *arguments)
{
	static const char format[] = "%pS";
	struct bpf_control *shared = element(&control, 0);
	__u64 address = arguments[0];

	return shared &&
	       bpf_snprintf(shared->symbol, sizeof(shared->symbol), format, &address, sizeof(address)) > 0;
}

/*
 * Userspace hears of a child too late, so here it inherits its place in the target set and its mapping list.
 * The arguments have no types, because libbpf would read all of the kernel's again to find them.
 */
SEC("raw_tp/sched_process_fork")
int on_fork(const __u64 *arguments)
{
	const struct task_struct *parent = current_task();
	const struct task_struct *child = (const struct task_struct *)arguments[1];
	__u32 child_pid = untyped_visible_tid(child);

	/* A bit is cleared when its number is reused, not when its task exits. */
	if (config.filter == FILTER_TIDS)
		reset_target_bits(child_pid, false);
	if (BPF_CORE_READ(child, pid) != BPF_CORE_READ(child, tgid))
		return 0;

	__u32 parent_pid = visible_pid(parent);

	if (!child_pid)
		return 0;
	if (config.filter == FILTER_PIDS)
		reset_target_bits(child_pid, config.follow_children && has_target_bit(parent_pid));
	if (config.probe >= PROBE_UPROBE && config.filter != FILTER_TIDS &&
	    (config.filter == FILTER_PIDS ? has_target_bit(child_pid) : is_target(parent)))
		announce_fork();

	const struct process_binding *binding = current_binding(
		parent_pid, BPF_CORE_READ(parent, group_leader, start_time), TASK_READ(parent, self_exec_id));

	if (binding) {
		struct process_binding inherited = *binding;

		inherited.start_ns = BPF_CORE_READ(child, start_time);
		bpf_map_update_elem(&bindings, &child_pid, &inherited, BPF_ANY);
	}
	return 0;
}

REPLACEABLE_PROGRAM(take_sample_now);

SEC("perf_event")
int on_sample(void *context)
{
	bpf_tail_call(context, &take_sample_now, 0);
	return 0;
}

SEC("perf_event")
int take_sample(struct sample_context *context)
{
	struct task_struct *task = current_task();

	if (!is_target(task))
		return 0;
	/* Interrupts and softirqs that land on an idle CPU are work, and run on a stack of their own. */
	if (!TASK_READ(task, pid) && !config.keep_idle && is_on_task_stack(task, context->registers.sp))
		return 0;

	struct scratch *scratch = own_scratch(PROGRAM_SAMPLE);

	if (!scratch) {
		count(COUNT_RING_FULL);
		return 0;
	}
	describe_task(scratch, task, RECORD_SAMPLE, bpf_ktime_get_ns());
	scratch->record.period = context->period;
	scratch->is_in_user_mode = in_user_mode(&context->registers);
	if (!scratch->is_in_user_mode)
		add_kernel_stack(context, scratch);
	add_user_stack(context, scratch, task);
	if (!emit_record(scratch))
		count(COUNT_RING_FULL);
	/* Zero keeps perf from writing a sample of its own. */
	return 0;
}
