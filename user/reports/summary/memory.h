/* The summary of a profile of memory, and the memory of containers in any profile. */
#pragma once

#include "reports/summary/parts.h"

/* Whether the weights are bytes of memory: live, or allocated. */
bool summary_is_of_memory(const struct profile *profile);

/* For the title: "20.1 MB became resident and still is". */
void summary_append_memory_total(const struct summary *summary, struct buffer *text);

/* The line that compares the total with the kernel's figure. */
void summary_kernel_memory(struct summary *summary);
void summary_memory_verdicts(struct summary *summary);

/* These take at most `rows` rows below their heading. */
void summary_memory_sites(struct summary *summary, size_t rows);
void summary_container_memory(struct summary *summary, size_t rows);

void summary_container_memory_verdicts(struct summary *summary);
