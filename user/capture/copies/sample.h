/* perf's sample records with a copy of the stack, and how they become records of include/records.h. */
#pragma once

#include "capture/perf/ring.h"

#define MAX_STACK_COPY_BYTES 65528 /* a record's size has 16 bits */

/* Every record has these: a sample after its header, and any other record at its end. */
struct record_identity {
	uint32_t pid;
	uint32_t tid;
	uint64_t time_ns;
	uint64_t event_id; /* of the event that was opened, also in the children that inherit it */
};

#define IDENTITY_SAMPLE_TYPE (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID)

struct record_identity record_identity_at(const struct perf_event_mmap_page *ring, uint64_t position);

/* Asks for samples in the layout that perf_sample_parse() expects. Set the rate first. With 0 `copy_bytes`,
 * they have no user stacks. */
void perf_sample_request(struct perf_event_attr *attr, bool kernel_stacks, uint32_t copy_bytes);

struct call_chain {
	const uint64_t *addrs;
	size_t count;
};

/* It points into the record. */
struct perf_sample {
	uint64_t period;
	bool is_in_kernel;
	bool is_32_bit;
	struct call_chain kernel;
	struct call_chain user;    /* as the kernel found it by frame pointers, from the leaf on */
	const uint64_t *registers; /* the user's; NULL if the task has no user stack */
	const uint8_t *stack;      /* from the stack pointer on */
	size_t stack_size;
};

/* `attr` is that of its event. False if the record is damaged. */
bool perf_sample_parse(const struct perf_event_header *header, const struct perf_event_attr *attr,
		       struct perf_sample *sample);

uint64_t perf_sample_stack_pointer(const struct perf_sample *sample);

/* Adds it to the batch. `record` says which task it is of, and when. */
void perf_sample_add(struct batch *batch, struct sample_record record, const struct perf_sample *sample);
