/* Who a task is, as the profiler sees it, and whether it is a target. */
#pragma once

#include "bpf/maps.h"

#define MAX_HIERARCHIES 20
#define MAX_CGROUP_DEPTH 32

/* The kernel's struct upid. */
struct pid_number {
	__u32 number;
	__u64 namespace;
};

static __always_inline struct pid_number pid_at_level(__u64 pid_address, __u32 level)
{
	struct pid_number found;

	pid_address += bpf_core_field_offset(struct pid, numbers) + level * sizeof(found);
	bpf_probe_read_kernel(&found, sizeof(found), (const void *)pid_address);
	return found;
}

/* A number in the profiler's pid namespace; 0 for a task that it cannot see. */
VERIFIED_ALONE __u32 pid_in_namespace(__u64 pid_address, __u32 own_level)
{
	const struct bpf_control *shared = element(&control, 0);

	if (!shared || own_level < shared->pid_level)
		return 0;

	struct pid_number found = pid_at_level(pid_address, shared->pid_level);

	return found.namespace == shared->pid_namespace ? found.number : 0;
}

static __always_inline __u32 visible_tid(const struct task_struct *task)
{
	if (!config.in_pid_namespace)
		return TASK_READ(task, pid);

	const struct pid *pid = TASK_READ(task, thread_pid);
	__u32 level = pid ? TASK_READ(pid, level) : 0;

	return level ? pid_in_namespace((__u64)BPF_CORE_READ(task, thread_pid), level) : 0;
}

/* The same for a pointer whose type the verifier does not know. */
static __always_inline __u32 untyped_visible_tid(const struct task_struct *task)
{
	if (!config.in_pid_namespace)
		return BPF_CORE_READ(task, pid);

	const struct pid *pid = BPF_CORE_READ(task, thread_pid);

	return pid_in_namespace((__u64)pid, BPF_CORE_READ(pid, level));
}

static __always_inline __u32 visible_pid(const struct task_struct *task)
{
	return config.in_pid_namespace ? visible_tid(TASK_READ(task, group_leader))
				       : (__u32)TASK_READ(task, tgid);
}

/* The number that the task knows itself by. */
static __always_inline __u32 innermost_tid(const struct task_struct *task)
{
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);

	return pid_at_level((__u64)pid, BPF_CORE_READ(pid, level)).number;
}

/* A task's cgroup in a v1 hierarchy, as an address; 0 if there is no such hierarchy. */
VERIFIED_ALONE __u64 cgroup_in_hierarchy(__u64 set_address, __u32 hierarchy)
{
	const struct css_set *set = (const struct css_set *)set_address;
	const struct list_head *head = &set->cgrp_links;
	const struct list_head *node = head;

	for (int i = 0; i < MAX_HIERARCHIES; i++) {
		node = BPF_CORE_READ(node, next);
		if (node == head)
			break;

		const struct cgrp_cset_link *link =
			(const void *)((__u64)node - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link));
		const struct cgroup *cgroup = BPF_CORE_READ(link, cgrp);

		if ((__u32)BPF_CORE_READ(cgroup, root, hierarchy_id) == hierarchy)
			return (__u64)cgroup;
	}
	return 0;
}

VERIFIED_ALONE int is_below_target_cgroup(__u64 cgroup_address)
{
	const struct cgroup *cgroup = (const struct cgroup *)cgroup_address;

	for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
		__u64 id = BPF_CORE_READ(cgroup, kn, id);

		for (__u32 i = 0; i < MAX_TARGET_CGROUPS && i < config.cgroup_count; i++)
			if (id == config.cgroup_ids[i])
				return true;
		/* `self` is a cgroup's first member. */
		cgroup = (const struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
	}
	return false;
}

static __always_inline __u64 v1_cgroup(const struct task_struct *task, __u32 hierarchy)
{
	return cgroup_in_hierarchy((__u64)BPF_CORE_READ(task, cgroups), hierarchy);
}

static __always_inline bool has_target_bit(__u32 id)
{
	const __u64 *word = element(&target_bits, id / IDS_PER_TARGET_WORD);

	return word && (*word >> target_shift(id) & (TARGET_NAMED | TARGET_INHERITED));
}

/*
 * For a task that is being created. No other CPU is changing its bits, so an addition can set or clear them.
 */
static __always_inline void reset_target_bits(__u32 id, bool is_target)
{
	__u64 *word = element(&target_bits, id / IDS_PER_TARGET_WORD);

	if (!word)
		return;

	__u64 old = *(volatile __u64 *)word >> target_shift(id) & (TARGET_NAMED | TARGET_INHERITED);
	__u64 change = (is_target ? old | TARGET_INHERITED : 0) - old;

	if (change)
		atomic_add(word, change << target_shift(id));
}

static __always_inline bool is_target(const struct task_struct *task)
{
	if (config.filter == FILTER_TIDS)
		return has_target_bit(visible_tid(task));

	__u32 pid = visible_pid(task);

	if (config.filter == FILTER_PIDS) {
		if (!has_target_bit(pid))
			return false;
		if (pid != config.command_pid)
			return true;

		const struct bpf_control *shared = element(&control, 0);

		return shared && (__u32)TASK_READ(task, self_exec_id) != shared->own_exec_id;
	}
	/* The idle task has pid 0, and is part of the whole system only for one who sees the whole. */
	if (!pid)
		return config.filter == FILTER_NONE && !config.in_pid_namespace;
	if (config.filter == FILTER_NONE)
		return true;
	return is_below_target_cgroup(config.cgroup_hierarchy
					      ? v1_cgroup(task, config.cgroup_hierarchy)
					      : (__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp));
}

/* Where the task saved its user registers on entering the kernel: at the top of its kernel stack. */
static __always_inline const void *user_registers_of(struct task_struct *task)
{
	if (config.has_task_helpers)
		return (const void *)bpf_task_pt_regs(task);

	const struct bpf_control *shared = element(&control, 0);

	return BPF_CORE_READ(task, stack) + (shared ? shared->registers_offset : 0);
}

/* Whether `address` lies on the task's kernel stack, and not on the CPU's interrupt stack. */
static __always_inline bool is_on_task_stack(struct task_struct *task, __u64 address)
{
	return address >= (__u64)BPF_CORE_READ(task, stack) && address < address_of(user_registers_of(task));
}

static __always_inline void copy_name(char *to, const struct task_struct *task)
{
	if (!config.has_task_helpers) {
		bpf_core_read(to, TASK_NAME_SIZE, &task->comm);
		return;
	}
	((__u64 *)to)[0] = ((const __u64 *)task->comm)[0];
	((__u64 *)to)[1] = ((const __u64 *)task->comm)[1];
}

static __always_inline __u64 cgroup_v2_id(const struct task_struct *task)
{
	return config.has_task_helpers ? task->cgroups->dfl_cgrp->kn->id
				       : BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
}

static __always_inline __u64 layout_mark(const struct mm_struct *mm)
{
	const struct mm_struct___seqcount *with_seqcount = (const void *)mm;
	const struct mm_struct___int *with_int = (const void *)mm;
	const struct mm_struct___vmacache *with_vmacache = (const void *)mm;
	__u32 changes;

	if (bpf_core_field_exists(with_seqcount->mm_lock_seq.sequence))
		changes = TASK_READ(with_seqcount, mm_lock_seq.sequence);
	else if (bpf_core_field_exists(with_int->mm_lock_seq))
		changes = TASK_READ(with_int, mm_lock_seq);
	else if (bpf_core_field_exists(with_vmacache->vmacache_seqnum))
		changes = TASK_READ(with_vmacache, vmacache_seqnum);
	else
		return 0;
	return (__u64)TASK_READ(mm, exec_vm) << 32 | changes;
}

/* Starts a record of the task, with no frames yet. */
static __always_inline void describe_task(struct scratch *scratch, const struct task_struct *task,
					  enum record_type type, __u64 now_ns)
{
	struct sample_record *record = &scratch->record;
	const struct task_struct *leader = TASK_READ(task, group_leader);
	const struct mm_struct *mm = TASK_READ(task, mm);

	record->type = type;
	record->stop = STOP_NO_USER_STACK;
	record->flags = 0;
	record->time_ns = now_ns;
	record->kernel_frames = 0;
	record->user_frames = 0;
	record->pid = visible_pid(task);
	/* A thread gives up its number shortly before its end. */
	record->tid = visible_tid(task) ?: record->pid;
	record->exec_id = TASK_READ(task, self_exec_id);
	record->list_version = 0;
	record->thread_pointer = thread_pointer(task);
	record->start_ns = TASK_READ(leader, start_time);
	record->start_stack = mm ? TASK_READ(mm, start_stack) : 0;
	record->layout_mark = mm ? layout_mark(mm) : 0;
	record->cgroup_id = cgroup_v2_id(task);
	copy_name(record->thread_name, task);
	copy_name(record->process_name, leader);
	if (!config.named_v1_hierarchy)
		return;

	/* The search is long, and most samples come from the task of the sample before. */
	__u64 set = (__u64)BPF_CORE_READ(task, cgroups);
	__u32 kernel_tid = TASK_READ(task, pid);

	if (set != scratch->v1_set || kernel_tid != scratch->v1_kernel_tid) {
		const struct cgroup *cgroup =
			(const struct cgroup *)cgroup_in_hierarchy(set, config.named_v1_hierarchy);

		record->cgroup_v1_id = BPF_CORE_READ(cgroup, kn, id);
		scratch->v1_set = set;
		scratch->v1_kernel_tid = kernel_tid;
	}
}
