/* The BPF object in the kernel: loading it, its hooks, and the maps that userspace writes. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "capture/bpf/wait_channel.h"
#include "capture/probes/probes.h"
#include "host/cpus.h"
#include "include/control.h"

struct program_settings {
	struct bpf_config config; /* configure() in programs.c fills in what the load decides */
	unsigned int cpu_limit;   /* the highest possible CPU plus one */
	uint64_t max_ring_bytes;  /* as in struct capture_settings */
	struct cpu_set online_cpus;
	bool samples;
	bool needs_own_rings; /* no two CPUs may share the lock of a ring */
	bool waits;
	bool claims_slots;  /* some program calls claim_scratch() */
	uint32_t runtimes;  /* bit N: load the code of runtime kind N */
	bool logs_work;     /* as in struct load_request */
	struct buffer *log; /* gets what libbpf and the verifier say; or NULL */
};

struct programs;

struct error *programs_load(const struct program_settings *settings, struct programs **programs);
void programs_free(struct programs *programs);

/* Loads the code of one more runtime, in the background. For one thread. */
void programs_add_runtime(struct programs *programs, unsigned int kind);

/* The runtimes whose load has failed, a bit for each. They are not tried again. */
uint32_t programs_refused_runtimes(const struct programs *programs);

/* From here on children join the target set, and inherit mapping lists. */
struct error *programs_follow_forks(struct programs *programs);

/* From here on waits are recorded. */
struct error *programs_follow_scheduler(struct programs *programs);
struct resident_hooks;
struct error *programs_follow_pages(struct programs *programs, struct resident_hooks *hooks);
void programs_detach(struct programs *programs);

/* For a perf event to run; -1 if samples are not wanted. */
int programs_sampler_fd(const struct programs *programs);

/* Only if the settings had a probe. */
struct probe_object programs_probe_object(struct programs *programs);

/* Adds a pid or a tid to the target set. False if it was there already. */
bool programs_add_target(struct programs *programs, uint32_t id);

volatile struct bpf_control *programs_control(struct programs *programs);
struct wait_channel *programs_wait_channel(struct programs *programs);
uint64_t programs_counter(const struct programs *programs, enum counter counter);

/* The index of the ring that a CPU writes to. Until that ring is in use, the CPU's records count as lost. */
uint32_t programs_ring_of(const struct programs *programs, unsigned int cpu);

/* A descriptor for the caller to close, or a negative errno. */
int programs_new_ring(struct programs *programs);
bool programs_use_ring(struct programs *programs, uint32_t index, int fd);

/* Makes scratch space for CPUs that have come online, in the background. False while that is under way. */
bool programs_cover_cpus(struct programs *programs, const struct cpu_set *cpus);

/* Makes chunk `index` of table space, and returns its CHUNK_SIZE bytes; NULL if the kernel has no memory. */
uint8_t *programs_add_chunk(struct programs *programs, uint32_t index);

void programs_bind(struct programs *programs, uint32_t pid, const struct process_binding *binding);

/* See scan_sleepers() in capture.h. */
void programs_scan_sleepers(struct programs *programs, struct buffer *found);

/* Appends a RECORD_TARGET for the first few target processes. Does nothing without a probe. */
void programs_list_targets(struct programs *programs, struct buffer *found);

/* The kernel's own words for a kernel address, or NULL; valid until the next call. For one thread. */
const char *programs_describe_address(void *context, uint64_t runtime_addr);

/* Reads up to KERNEL_READ_BYTES of the kernel's memory. For one thread. */
bool programs_read_kernel(void *programs, uint64_t address, void *to, size_t size);

/* The memory of all maps. */
uint64_t programs_bytes(const struct programs *programs);
