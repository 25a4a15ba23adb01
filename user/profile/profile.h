/*
 * The model of a profile. It knows nothing of ELF, perf or any file format.
 *
 * Everything is named by its index in a table. Index 0 of `strings` ("") and of `modules`, `containers` and
 * `stacks` means "none". Read the tables directly; add to them through the functions below.
 */
#pragma once

#include "base/interner.h"

typedef uint32_t string_id;
typedef uint32_t module_id;
typedef uint32_t function_id;
typedef uint32_t frame_id;
typedef uint32_t stack_id;
typedef uint32_t container_id;
typedef uint32_t process_id;
typedef uint32_t thread_id;

#define NO_ADDRESS UINT64_MAX
#define NO_CPU UINT16_MAX
#define INCOMPLETE_FRAME_NAME "[incomplete]"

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
};

struct profile_frame {
	uint64_t address; /* relative to the module, or NO_ADDRESS */
	function_id function;
	uint32_t line;         /* 0 if unknown */
	uint32_t inline_depth; /* 0 for a real frame; an inlined call has its caller's plus one */
	uint32_t unused;
};

/* A parent's id is always below its children's. */
struct profile_stack {
	stack_id parent;
	frame_id frame;
};

/* Figures are for the profile's window. */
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
	bool has_cpu_figures;
	bool has_pressure;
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

enum sample_flag {
	SAMPLE_NEVER_WOKE = 1, /* a wait that spans the whole window */
};

/* What a weight is charged to. */
struct sample_key {
	thread_id thread;
	stack_id stack; /* without leading frames. A wait's ends in its state frame, then any waker's frames.
			 */
	uint16_t cpu;   /* or NO_CPU */
	uint8_t state;  /* enum thread_state */
	uint8_t flags;
};

/* One entry of the timeline. */
struct profile_sample {
	struct sample_key key;
	uint32_t count;   /* how many samples or waits it stands for: above 1 when short waits were thinned */
	uint64_t time_ns; /* since the profile's start; for a wait, its beginning */
	double weight;
};

/* Samples that are counted without their times. */
struct profile_total {
	struct sample_key key;
	uint64_t count;
	double weight;
	double longest; /* the largest single weight: a wait's length */
};

/* How the recording went. All zero in a profile from another tool. */
struct profile_stats {
	uint64_t samples;
	uint64_t lost;
	uint64_t incomplete;
	uint64_t frames;
	uint64_t named_frames;
	uint64_t own_cpu_ns;
	uint64_t queued_ns; /* the least that the target's threads waited for a CPU, summed */
	string_id hint;
};

struct profile {
	enum weight_unit unit;
	string_id event;    /* "cpu-clock", "page-faults", "off-cpu", "wall" */
	uint64_t period_ns; /* between on-CPU samples; 0 if unknown */
	uint64_t start_unix_ns;
	uint64_t duration_ns;
	string_id target; /* "pid 4242 (redis-server)" */
	string_id system; /* "Linux 6.1.0 x86_64" */
	string_id arch;
	struct profile_stats stats;
	size_t max_samples; /* the timeline's length: later samples go to `totals`. SIZE_MAX at first. */

	struct interner strings;
	INTERNED(struct profile_module) modules;
	INTERNED(struct profile_function) functions;
	INTERNED(struct profile_frame) frames;
	INTERNED(struct profile_stack) stacks;
	INTERNED(struct profile_container) containers; /* by the fields up to `host` */
	INTERNED(struct profile_process) processes;
	INTERNED(struct profile_thread) threads;

	/* Each sample is in exactly one of these two. `samples` is in no particular order. */
	VEC(struct profile_sample) samples;
	INTERNED(struct profile_total) totals; /* by `key` */
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);

/* For CLEANUP. */
void profile_free_indirect(struct profile **profile);

/* Each returns the id of the equal entry, adding it if it is new. A NULL text is "". */
string_id profile_string(struct profile *profile, const char *text);
module_id profile_module(struct profile *profile, struct profile_module module);
function_id profile_function(struct profile *profile, struct profile_function function);
frame_id profile_frame(struct profile *profile, struct profile_frame frame);
stack_id profile_stack(struct profile *profile, stack_id parent, frame_id frame);
container_id profile_container(struct profile *profile, struct profile_container container);
process_id profile_process(struct profile *profile, struct profile_process process);
thread_id profile_thread(struct profile *profile, struct profile_thread thread);

/* A frame of KIND_LABEL. */
frame_id profile_label(struct profile *profile, const char *name);

static inline const char *profile_text(const struct profile *profile, string_id id)
{
	return interner_text(&profile->strings, id);
}

/* The function of a stack's leaf. `stack` must not be 0. */
static inline const struct profile_function *profile_leaf(const struct profile *profile, stack_id stack)
{
	return &profile->functions.items[profile->frames.items[profile->stacks.items[stack].frame].function];
}

/* Adds to the timeline, or to the totals once that is full. A count of 0 is taken as 1. */
void profile_add_sample(struct profile *profile, struct profile_sample sample);
void profile_add_total(struct profile *profile, struct profile_total total);

/* The timeline and the totals as one list: entry `index` of profile_weight_count(). Keys may repeat. */
struct profile_total profile_weight_at(const struct profile *profile, size_t index);

static inline size_t profile_weight_count(const struct profile *profile)
{
	return profile->samples.len + profile->totals.len;
}

double profile_total_weight(const struct profile *profile);

/* "running", "sleeping", "io", "runnable", "throttled". */
const char *thread_state_name(enum thread_state state);
