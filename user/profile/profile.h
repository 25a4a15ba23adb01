/*
 * The model of a profile. It knows nothing of ELF, perf or any file format.
 *
 * Everything is named by its index in a table. Index 0 of `strings` ("") and of `modules`, `mappings`,
 * `containers`, `stacks` and `labels` means "none". Read the tables directly; add to them through the
 * functions below.
 *
 * Addresses are relative to their module. So all processes share one set of frames, and a profile does not
 * reveal where a library or the kernel was loaded.
 */
#pragma once

#include "base/interner.h"

typedef uint32_t string_id;
typedef uint32_t module_id;
typedef uint32_t mapping_id;
typedef uint32_t function_id;
typedef uint32_t frame_id;
typedef uint32_t stack_id;
typedef uint32_t container_id;
typedef uint32_t process_id;
typedef uint32_t thread_id;
typedef uint32_t label_id;

#define NO_ADDRESS UINT64_MAX
#define NO_CPU UINT16_MAX
#define MAX_EXTRA_VALUES 64
#define MAX_SAMPLE_LABELS 256
#define INCOMPLETE_FRAME_NAME "[incomplete]"
/* Each is a whole stack, and stands for CPU time that the kernel measured but that has no samples. */
#define KERNEL_TOTAL_FRAME_NAME "[kernel, not sampled]"
#define OTHER_TOTAL_FRAME_NAME "[not sampled]"
/* Stands for the path of a cgroup that was removed before it could be looked up. It may have been a
 * container's. */
#define UNKNOWN_CGROUP_NAME "[unknown]"

enum code_kind {
	KIND_NATIVE,
	KIND_KERNEL,
	KIND_JIT,
	KIND_INTERPRETED,
	KIND_LABEL, /* not code: [incomplete], a wait's state, a leading frame */
	KIND_COUNT,
};

enum thread_state {
	STATE_RUNNING,
	STATE_SLEEPING,
	STATE_IO,
	STATE_RUNNABLE,
	STATE_THROTTLED,
	STATE_COUNT,
};

enum weight_unit {
	UNIT_SAMPLES, /* each stands for `period_ns` of CPU time, where that is known */
	UNIT_MICROSECONDS,
	UNIT_EVENTS, /* occurrences of `event` */
};

struct profile_module {
	string_id name; /* "libc.so.6" */
	string_id path;
	string_id build_id; /* in hex */
};

/*
 * A range of a module's addresses that was mapped from its file. It has the same origin as frame addresses.
 */
struct profile_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset; /* of `start` */
};

enum function_flag {
	FUNCTION_UNNAMED = 1,  /* the name is a stand-in such as [libfoo.so+0x1a40] */
	FUNCTION_DISPATCH = 2, /* an interpreter's own dispatch, which views hide by default */
};

struct profile_function {
	string_id name;
	module_id module;
	string_id file;
	uint16_t kind; /* enum code_kind */
	uint16_t flags;

	/* In lower case: "c", "c++", "rust", "go", "python", "java", "javascript". 0 if unknown. It is not
	 * part of the function's identity: the first language that is given stays. */
	string_id language;
	uint32_t start_line; /* where it is defined; 0 if unknown. Not part of its identity either */
};

struct profile_frame {
	uint64_t address; /* relative to the module, or NO_ADDRESS */
	function_id function;
	uint32_t line;         /* 0 if unknown */
	uint32_t inline_depth; /* 0 for a real frame; an inlined call has its caller's plus one */
	mapping_id mapping;    /* the range of the function's module that holds `address`, or 0 */

	/*
	 * The extent of the machine code around `address`: it starts at `address - symbol_offset`. Both are 0
	 * if unknown. An inlined call has the extent of its real frame. The extent is here and not in the
	 * function, because one function can have several: its cold part, its clones and its overloads.
	 */
	uint32_t symbol_offset;
	uint32_t symbol_size;
};

/* A parent's id is always below its children's. */
struct profile_stack {
	stack_id parent;
	frame_id frame;
};

/* "Used" is what the kernel cannot simply drop, so it leaves out the page cache. */
struct container_memory {
	uint64_t read_unix_ns; /* 0 if there are no figures */
	uint64_t used_bytes;
	uint64_t limit_bytes;       /* its own or an ancestor's; 0 for none */
	uint64_t free_bytes;        /* below that limit, which others may share */
	uint64_t growth_per_minute; /* in bytes, in the last minute; 0 unless it grew throughout */

	/* These cover the same time as the CPU figures. */
	uint64_t oom_kills;
	uint64_t pressure_ns; /* time in which some task waited for memory */
	uint64_t io_pressure_ns;
	bool has_pressure;
};

struct profile_container {
	string_id name;
	string_id id;
	string_id runtime;
	string_id pod;
	string_id pod_namespace;
	string_id host;
	uint64_t usage_ns;
	uint64_t quota_millicores; /* 0 for none */
	uint64_t periods;
	uint64_t throttled_periods;
	uint64_t throttled_ns;
	uint64_t pressure_ns; /* time in which some task waited for a CPU */
	uint64_t measured_ns; /* the time that these figures cover; 0 for the profile's recorded time */
	bool has_cpu_figures;
	bool has_pressure;
	struct container_memory memory;
};

/* One process under one name: an exec or a rename gives another entry with the same pid and start. */
struct profile_process {
	uint64_t start_ns; /* on its host's clock; only tells apart processes that had one pid */
	uint32_t pid;
	string_id name;
	string_id cmdline;
	string_id host;
	string_id cgroup;
	container_id container;
};

/* One thread under one name. */
struct profile_thread {
	process_id process;
	uint32_t tid;
	string_id name;
};

/* A key with a text or a number, such as one of Go's pprof labels. Not related to frames of KIND_LABEL. */
struct sample_label {
	string_id key;
	string_id text; /* 0 for a number */
	int64_t number;
	string_id unit; /* of the number, or 0 */

	/* A sample's labels are a list, and the id of the first stands for all. This is the list after this
	 * label: 0 for none, and always below this label's own id. */
	label_id rest;
};

enum sample_flag {
	SAMPLE_NEVER_WOKE = 1, /* a wait that spans the whole window */
};

/* What a weight is charged to. */
struct sample_key {
	thread_id thread;
	stack_id stack; /* no leading frames. A wait's ends in its state frame, then any waker's frames */
	uint16_t cpu;   /* or NO_CPU */
	uint8_t state;  /* enum thread_state */
	uint8_t flags;
};

/* One entry of the timeline. */
struct profile_sample {
	struct sample_key key;
	uint32_t count;   /* how many samples or waits it stands for: above 1 if waits were sampled */
	uint64_t time_ns; /* since the profile's start; for a wait, its beginning */
	double weight;
};

/* Samples that are counted without their times. */
struct profile_total {
	struct sample_key key;
	label_id labels;
	uint64_t count;
	double weight;
	double longest; /* the largest single weight: a wait's length */
};

/* The tables of a profile that hold samples. */
enum entry_table {
	ENTRIES_TIMED,      /* `samples` */
	ENTRIES_TOTALS,     /* `totals` */
	ENTRIES_WEIGHTLESS, /* `weightless` */
	ENTRY_TABLE_COUNT,
};

/* A value that each sample has besides its weight. Unlike a weight, it may be negative. */
struct extra_value {
	string_id type;                         /* as in pprof: "alloc_space" */
	string_id unit;                         /* "bytes", "count", "nanoseconds" */
	VEC(double) columns[ENTRY_TABLE_COUNT]; /* read them with profile_value_at() */
};

typedef INTERNED(struct profile_total) total_table; /* by `key` and `labels` */

/* How the recording went. All zero in a profile from another tool. */
struct profile_stats {
	uint64_t samples;
	uint64_t lost;
	uint64_t incomplete;
	uint64_t frames;
	uint64_t named_frames;
	uint64_t own_cpu_ns;
	uint64_t queued_ns; /* a lower bound on the time that the target's threads waited for a CPU */
	string_id hint;
	uint64_t measured_ns; /* the time that these figures cover; 0 for the profile's recorded time */
};

/* Saved profiles hold these numbers. */
enum memory_kind {
	MEMORY_NONE,     /* not memory, or another tool's profile of it */
	MEMORY_RESIDENT, /* pages, by the stack that first touched them */
	MEMORY_HEAP,     /* the blocks of malloc */
};

/* Of a profile of memory. Its values are described in values.h. */
struct profile_memory {
	uint32_t kind;         /* enum memory_kind */
	uint64_t sample_bytes; /* the mean distance between samples; 0 if unknown */

	/* The rest is about the moment that the live values describe. */
	uint64_t gathered_ns; /* from the start of the recording, which may lie in an earlier window */
	bool is_at_exit;      /* a process was about to exit; otherwise it is the end of the window */
	bool was_killed;      /* by SIGKILL */

	/*
	 * The kernel's own count of resident bytes: its lowest since the recording began, and at that moment.
	 */
	bool has_kernel_figures;
	uint64_t kernel_before;
	uint64_t kernel_after;
	uint64_t kernel_age_ns; /* how long before the moment it was last read */
	uint64_t file_growth;   /* of mapped files, which neither those figures nor the samples include */
};

/* Since the profile's start. */
struct time_range {
	uint64_t start_ns;
	uint64_t end_ns;
};

typedef VEC(struct time_range) time_ranges;

/* How long a thread waited for a CPU between two times, in a profile that has no waits. */
struct queue_spell {
	uint32_t tid;
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t queued_ns;
};

struct profile {
	enum weight_unit unit;
	string_id event;    /* "cpu-clock", "page-faults", "off-cpu", "wall" */
	uint64_t period_ns; /* between on-CPU samples; 0 if unknown */
	uint64_t start_unix_ns;
	uint64_t duration_ns; /* from the start to the end. For a rate, use profile_recorded_ns() */

	/*
	 * The parts of the window that were recorded; none for all of it. Time in which a process was
	 * recorded twice is listed twice. Ranges that add up to 0 say that the recorded time is not known.
	 */
	time_ranges recorded;
	bool lacks_states; /* weights are times, but nothing says whether a thread ran or waited in them */
	string_id target;  /* "pid 4242 (redis-server)" */
	string_id system;  /* "Linux 6.1.0 x86_64" */
	string_id arch;
	struct profile_stats stats;
	struct profile_memory memory;
	VEC(struct queue_spell) spells; /* most of stats.queued_ns, so that filters can cut it */
	size_t max_samples; /* the timeline's length: later samples go to `totals`. SIZE_MAX at first. */

	struct interner strings;
	INTERNED(struct profile_module) modules;
	INTERNED(struct profile_mapping) mappings;
	INTERNED(struct profile_function) functions; /* by the fields up to `flags` */
	INTERNED(struct profile_frame) frames;
	INTERNED(struct profile_stack) stacks;
	INTERNED(struct profile_container) containers; /* by the fields up to `host` */
	INTERNED(struct profile_process) processes;
	INTERNED(struct profile_thread) threads;
	INTERNED(struct sample_label) labels;

	/* Each sample is in exactly one of these three. `samples` is in no particular order. */
	VEC(struct profile_sample) samples;
	total_table totals;
	/* extra values alone, such as memory that was freed again. No report shows them */
	total_table weightless;

	/* These lie beside the samples, so that a profile without them pays nothing. */
	VEC(label_id) sample_labels; /* by position in `samples`; ends at the last one that has labels */
	VEC(struct extra_value) extra_values;
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);

/* For CLEANUP. */
void profile_free_indirect(struct profile **profile);

/* Each returns the id of the equal entry, adding it if it is new. A NULL text is "". */
string_id profile_string(struct profile *profile, const char *text);
module_id profile_module(struct profile *profile, struct profile_module module);
mapping_id profile_mapping(struct profile *profile, struct profile_mapping mapping);
function_id profile_function(struct profile *profile, struct profile_function function);
frame_id profile_frame(struct profile *profile, struct profile_frame frame);
stack_id profile_stack(struct profile *profile, stack_id parent, frame_id frame);
container_id profile_container(struct profile *profile, struct profile_container container);
process_id profile_process(struct profile *profile, struct profile_process process);
thread_id profile_thread(struct profile *profile, struct profile_thread thread);

/* Empties the table of stacks, and returns its entries for the caller to free. No sample may use them. */
NEVER_NULL struct profile_stack *profile_take_stacks(struct profile *profile);

/* Puts a label in front of the list `label.rest`. A list may have MAX_SAMPLE_LABELS, and keys may repeat. */
label_id profile_sample_label(struct profile *profile, struct sample_label label);

/* Declares the next extra value, of at most MAX_EXTRA_VALUES. Samples that are already there get 0. */
void profile_add_extra_value(struct profile *profile, string_id type, string_id unit);
void profile_remove_extra_value(struct profile *profile, size_t value);

/* A frame of KIND_LABEL. */
frame_id profile_label(struct profile *profile, const char *name);

static inline const char *profile_text(const struct profile *profile, string_id id)
{
	return interner_text(&profile->strings, id);
}

/* The frame of a stack's leaf, and its function. `stack` must not be 0. */
static inline const struct profile_frame *profile_leaf_frame(const struct profile *profile, stack_id stack)
{
	return &profile->frames.items[profile->stacks.items[stack].frame];
}

static inline const struct profile_function *profile_leaf(const struct profile *profile, stack_id stack)
{
	return &profile->functions.items[profile_leaf_frame(profile, stack)->function];
}

/* 0 for the empty stack. */
static inline string_id profile_leaf_name(const struct profile *profile, stack_id stack)
{
	return stack ? profile_leaf(profile, stack)->name : 0;
}

static inline const char *profile_function_name(const struct profile *profile, function_id id)
{
	return profile_text(profile, profile->functions.items[id].name);
}

/* Adds to the timeline, or to the totals once that is full. A count of 0 is taken as 1. */
void profile_add_sample(struct profile *profile, struct profile_sample sample);
void profile_add_total(struct profile *profile, struct profile_total total);

/* The same, with one number in `values` for each extra value, or NULL for zeros. A total with neither count
 * nor weight goes to `weightless`, or is dropped if its values are all 0 too. */
void profile_add_sample_with(struct profile *profile, struct profile_sample sample, label_id labels,
			     const double *values);
void profile_add_total_with(struct profile *profile, struct profile_total total, const double *values);

/* Spells belong to the timeline: without room there, one is dropped. */
void profile_add_spell(struct profile *profile, struct queue_spell spell);

/* Replaces the thread and the stack of every sample by `threads[thread]` and `stacks[stack]`. */
void profile_rekey(struct profile *profile, const thread_id *threads, const stack_id *stacks);

/*
 * All samples as one list of entries: the timeline, the totals, then the weightless totals. Keys may repeat.
 * Reports stop at profile_weight_count(); code that keeps extra values goes on to profile_entry_count().
 */
struct profile_total profile_weight_at(const struct profile *profile, size_t index);
double profile_value_at(const struct profile *profile, size_t index, size_t value);

static inline size_t profile_weight_count(const struct profile *profile)
{
	return profile->samples.len + profile->totals.len;
}

static inline size_t profile_entry_count(const struct profile *profile)
{
	return profile_weight_count(profile) + profile->weightless.len;
}

double profile_total_weight(const struct profile *profile);

/* About how much memory the tables take, without the strings and the timeline. */
size_t profile_table_bytes(const struct profile *profile);

/* "running", "sleeping", "io", "runnable", "throttled". */
const char *thread_state_name(enum thread_state state);
