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

#define STACK_WINDOW 2048
#define RULE_CACHE_ENTRIES 128
#define PLAIN_RULE_BITS 14
#define PLAIN_RULES (1 << PLAIN_RULE_BITS)
#define LAST_RULES 512
#define KEPT_FRAMES 4096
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
};

/* See bpf/kept_frames.h. */
struct kept_frame {
	__u64 seal;
	__u64 key;
	__u64 witnesses[MAX_WITNESSES];
	__u64 id;
	__u32 check;
	__u32 position;
	__u32 short_rule;
	__u8 code_kind;
	__u8 runtime;
	__u16 flags;
};

/* All of a walk's state is here: the verifier does not track map values, so it sees each step only once. */
struct scratch {
	struct unwind_state state;
	struct entry_registers entry;
	struct mapping_list_entry mapping; /* the last one found */
	__u32 list;
	__u32 list_count;
	__u64 list_salt; /* a hash of its version */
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
	__u64 word;            /* for user_word() */
	__u64 is_in_user_mode; /* at a sample; never at a wait */
	struct kept_frame kept;
	__u64 witness_words[MAX_WITNESS_WORDS];
	struct stack_memory window;
	__u64 last_rules[LAST_RULES]; /* by stack pointer: see bpf/plain_frames.h */
	struct runtime_walk runtime;
	struct uprobes uprobes;    /* with RECORD_UPROBES */
	struct unsent_waits taken; /* by take_unsent() */
	struct wait_file wait_file;
	__u64 call_stack[CALL_STACK_WORDS]; /* the top of the kernel stack */
	struct attachment_record attachment;
	__u8 attachment_bytes[MAX_ATTACHMENT_BYTES];
	struct sample_record record;
	__u64 frames[MAX_KERNEL_FRAMES + MAX_USER_FRAMES];
	__u32 stack_pointers[MAX_USER_FRAMES]; /* the low half, at each user frame */
	struct direct_read direct;
	struct runtime_cache runtime_cache;
};

_Static_assert(__builtin_offsetof(struct scratch, frames) < 1 << 15,
	       "a field that lies further on takes three instructions to load, and not one");

/*
 * For a loop that counts down, the compiler may subtract from a pointer before it adds a field's offset. Some
 * verifiers refuse a pointer that lies before its map value, so the scratch does not come first.
 */
struct scratch_slot {
	struct cached_rule rules[RULE_CACHE_ENTRIES];
	struct scratch scratch;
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

#define PRIVATE_ARRAY(name, value_type, entries)  \
	struct {                                  \
		__uint(type, BPF_MAP_TYPE_ARRAY); \
		__uint(max_entries, entries);     \
		__type(key, __u32);               \
		__type(value, value_type);        \
	} name SEC(".maps")

/*
 * Not a per-CPU array, whose values stop at 32 KB. Slot 0 is for the task iterators. Each CPU then has a slot
 * for each enum program_kind in use, followed by the slots for claim_scratch().
 */
PRIVATE_ARRAY(scratches, struct scratch_slot, 1);
/* See bpf/plain_frames.h. An entry is one word, so all CPUs can share them without a lock. */
PRIVATE_ARRAY(plain_rules, __u64, PLAIN_RULES);
PRIVATE_ARRAY(kept_frames, struct kept_frame, KEPT_FRAMES);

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

static __always_inline struct scratch *find_scratch(__u32 slot)
{
	struct scratch_slot *found = element(&scratches, slot);

	if (!found)
		return NULL;

	struct scratch *scratch = &found->scratch;

	/* Or the compiler would count each field's offset from the start of the slot again. */
	OPAQUE(scratch);
	__builtin_assume(scratch);
	return scratch;
}

static __always_inline struct scratch *scratch_at(__u32 slot, __u32 cpu)
{
	struct scratch *scratch = find_scratch(slot);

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
