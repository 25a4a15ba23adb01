/* The few kernel structures that ebprof reads. libbpf moves each access to the running kernel's layout. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "include/control.h"

#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_DEAD 0x80
#define TASK_WAKING 0x200
#define TASK_NOLOAD 0x400

/*
 * Test a pointer that may be NULL before loading through it, though the verifier does not ask for that. On
 * arm64 the load really faults, and a kernel without preemption counts then takes the mmap lock: inside the
 * scheduler that freezes the host.
 */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
	struct list_head *next;
	struct list_head *prev;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct seqcount {
	unsigned int sequence;
};

/* Before Linux 6.1, a count of removed mappings. */
struct mm_struct___vmacache {
	__u64 vmacache_seqnum;
};

/* From Linux 6.4 on, a count of changes to the mappings. Its type changed in 6.14. */
struct mm_struct___int {
	int mm_lock_seq;
};

struct mm_struct___seqcount {
	struct seqcount mm_lock_seq;
};

struct xol_area {
	unsigned long vaddr;
};

struct uprobes_state {
	struct xol_area *xol_area;
};

struct return_instance {
	unsigned long stack;
	unsigned long orig_ret_vaddr;
	struct return_instance *next;
};

struct uprobe_task {
	unsigned long vaddr;
	struct uprobe *active_uprobe;
	unsigned long xol_vaddr;
	struct return_instance *return_instances;
};

struct mm_struct {
	struct uprobes_state uprobes_state;
	unsigned long exec_vm;
	void *pgd;
	unsigned long start_stack;
	unsigned long arg_start;
	unsigned long arg_end;
};

struct kernfs_node {
	__u64 id;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup_subsys_state {
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
};

struct css_set {
	struct cgroup *dfl_cgrp;
	struct list_head cgrp_links;
};

struct cfs_rq {
	int throttle_count;
	__u64 throttled_clock_pelt_time;
};

/* The same clock, before Linux 5.19 and its backports. */
struct cfs_rq___task_time {
	__u64 throttled_clock_task_time;
};

struct sched_entity {
	__u64 sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct pt_regs {
	unsigned long sp;
	unsigned long ip, di;      /* x86-64 */
	unsigned long pc, orig_x0; /* arm64 */
};

struct thread_info {
	__u32 cpu;
};

struct thread_struct {
	unsigned long sp;
	unsigned long fsbase;
	struct {
		unsigned long sp;
	} cpu_context;
	struct {
		unsigned long tp_value;
	} uw;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state;
	void *stack;
	unsigned int flags;
	int on_cpu;
	struct sched_entity se;
	struct mm_struct *mm;
	unsigned int in_execve : 1;
	int pid;
	int tgid;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	unsigned long nvcsw;
	unsigned long nivcsw;
	__u64 start_time;
	char comm[16];
	unsigned long sas_ss_sp;
	unsigned long sas_ss_size;
	__u64 self_exec_id;
	struct files_struct *files;
	struct css_set *cgroups;
	int pagefault_disabled;
	struct uprobe_task *utask;
	struct thread_struct thread;
};

/* Before Linux 5.14 and 5.16, in that order. */
struct task_struct___old {
	long state;
	unsigned int cpu;
};

#pragma clang attribute pop

/* Fixed before the load, so the verifier removes the code that a run does not use. */
const volatile struct bpf_config config SEC(".rodata.config") = {};

/* A field of a task, or of a structure that it points to. Before Linux 5.15 it takes a helper call. */
#define TASK_READ(pointer, field) (config.has_task_helpers ? (pointer)->field : BPF_CORE_READ(pointer, field))

static __always_inline struct task_struct *current_task(void)
{
	return config.has_task_helpers ? bpf_get_current_task_btf()
				       : (struct task_struct *)bpf_get_current_task();
}

/* Compilers from clang 20 on turn __sync_fetch_and_add into an instruction that Linux 5.10 lacks. */
static __always_inline void atomic_add(__u64 *word, __u64 addend)
{
	asm volatile("lock *(u64 *)(%0 + 0) += %1" : : "r"(word), "r"(addend) : "memory");
}

static __always_inline void atomic_add_32(__u32 *word, __u32 addend)
{
	asm volatile("lock *(u32 *)(%0 + 0) += %1" : : "r"(word), "w"(addend) : "memory");
}

/* These two are a program's context, whose layout is fixed. */
struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

/* The address of a kernel object as a plain number, which the verifier allows any arithmetic on. */
static __always_inline __u64 address_of(const void *pointer)
{
	__u64 address = 0;

	bpf_probe_read_kernel(&address, sizeof(address), &pointer);
	return address;
}

/* Keeps the compiler from removing or moving a bound that the verifier needs to see. */
#define OPAQUE(variable) asm volatile("" : "+r"(variable))

/*
 * A function that the verifier checks once, by itself, and of whose result it knows nothing. Being weak, it
 * is as unknown to the compiler, which would otherwise drop checks of a result that it had seen to be in
 * range.
 */
#define VERIFIED_ALONE __attribute__((weak, noinline))
