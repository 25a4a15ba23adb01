/* The maps that all programs share, and the scratch space in which a record is put together. */
#pragma once

#ifdef __TARGET_ARCH_arm64
#include "bpf/arch_arm64.h"
#else
#include "bpf/arch_x86_64.h"
#endif
#include "include/control.h"
#include "include/records.h"
#include "include/runtime.h"
#include "include/uprobes.h"
#include "include/wait_file.h"

#define STACK_WINDOW 1024
#define RULE_CACHE_ENTRIES 512
#define CALL_STACK_WORDS 320 /* for the kernel's random offset and the frame of poll, about 1 KB each */

/* A window on the user stack: one helper call serves many frames. */
struct stack_memory {
	__u64 start;
	__u64 word_limit; /* a word can be read at offsets below this */
	__u8 bytes[STACK_WINDOW + 8];
};

/* A read of user memory through the kernel's direct map. */
struct direct_read {
	__u64 root;
	__u64 address;
	__u64 size;
	__u64 done;
	struct page_lookup page;
	__u8 bytes[SMALLEST_PAGE];
};

struct cached_rule {
	__u64 addr;
	__u64 list_version;
	struct unwind_rule rule;
	__u64 plain_version; /* list_version if the rule suits bpf/plain_frames.h, else no version */
	__u64 unused;
};

/* All of a walk's state is here: the verifier does not track map values, so it sees each step only once. */
struct scratch {
	struct cached_rule cache[RULE_CACHE_ENTRIES];
	struct unwind_state state;
	struct entry_registers entry;
	struct mapping_list_entry mapping; /* the last one found */
	__u32 list;
	__u32 list_count;
	__u32 runtime_count;
	__u32 frames_to_search;
	__u64 selected_runtime; /* the list version and the index that runtime.description is of */
	volatile __u32 low;     /* of a binary search */
	volatile __u32 high;
	__u64 copy_from;
	__u64 copy_to;
	__u64 copy_budget;
	__u64 claims; /* see claim_scratch() */
	__u64 v1_set; /* whose cgroup the record's cgroup_v1_id is */
	__u64 v1_kernel_tid;
	__u64 word;                /* for user_word() */
	__u64 is_in_user_mode;     /* at a sample; never at a wait */
	struct uprobes uprobes;    /* with RECORD_UPROBES */
	struct unsent_waits taken; /* by take_unsent() */
	struct direct_read direct;
	struct stack_memory window;
	struct sample_record record;
	__u64 frames[MAX_KERNEL_FRAMES + MAX_USER_FRAMES];
	struct attachment_record attachment;
	__u8 attachment_bytes[MAX_ATTACHMENT_BYTES];
	__u32 stack_pointers[MAX_USER_FRAMES]; /* the low half, at each user frame */
	struct runtime_walk runtime;
	struct wait_file wait_file;
	__u64 call_stack[CALL_STACK_WORDS]; /* the top of the kernel stack */
};

#define SHARED_ARRAY(name, value_type, entries)    \
	struct {                                   \
		__uint(type, BPF_MAP_TYPE_ARRAY);  \
		__uint(map_flags, BPF_F_MMAPABLE); \
		__uint(max_entries, entries);      \
		__type(key, __u32);                \
		__type(value, value_type);         \
	} name SEC(".maps")

/* Userspace sets the sizes that depend on the host, and the inner maps. */
SHARED_ARRAY(control, struct bpf_control, 1);
SHARED_ARRAY(counters, struct bpf_counters, 1);
SHARED_ARRAY(target_bits, __u64, 1);

#define MAP_OF_MAPS(name, entries)                        \
	struct {                                          \
		__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS); \
		__uint(max_entries, entries);             \
		__uint(key_size, sizeof(__u32));          \
		__uint(value_size, sizeof(__u32));        \
	} name SEC(".maps")

MAP_OF_MAPS(rings, 1);
MAP_OF_MAPS(chunks, MAX_CHUNKS);

/* Each hook only jumps to the program in its own array, so that userspace can replace that program. */
#define REPLACEABLE_PROGRAM(name)                      \
	struct {                                       \
		__uint(type, BPF_MAP_TYPE_PROG_ARRAY); \
		__uint(max_entries, 1);                \
		__uint(key_size, sizeof(__u32));       \
		__uint(value_size, sizeof(__u32));     \
	} name SEC(".maps")

/* Not per-CPU, whose values stop at 32 KB. Slot 0 is the scan's; then each CPU has one per kind of program.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct scratch);
} scratches SEC(".maps");

/* Dead processes age out, so no exit hook is needed. An evicted one is bound again after its next sample. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct process_binding);
} bindings SEC(".maps");

enum program_kind {
	PROGRAM_SAMPLE,
	PROGRAM_SCHEDULER, /* its tracepoints run with interrupts off, so they never nest */
};

static __always_inline void *element(void *map, __u32 index)
{
	return bpf_map_lookup_elem(map, &index);
}

static __always_inline struct scratch *scratch_at(__u32 slot, __u32 cpu)
{
	struct scratch *scratch = element(&scratches, slot);

	if (scratch) {
		scratch->record.slot = slot;
		scratch->record.cpu = cpu;
	}
	return scratch;
}

/* NULL on a CPU that has just come online. */
static __always_inline struct scratch *own_scratch(enum program_kind kind)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return scratch_at(1 + cpu * config.slots_per_cpu + kind, cpu);
}

static __always_inline void count(enum counter counter)
{
	struct bpf_counters *own = element(&counters, bpf_get_smp_processor_id());

	if (own)
		atomic_add(&own->count[counter], 1);
}
