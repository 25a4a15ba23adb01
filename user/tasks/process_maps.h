/* Asks /proc about the mappings of a process, where events do not tell enough. */
#pragma once

#include "tasks/processes.h"

/* Reads the mappings that no event reported. False if that was not needed, or has failed before. */
bool process_maps_complete(struct processes *processes, struct process *process);

/* For a mapping that `may_be_copied_text`: makes it one of the original file, if it is. It moves mappings. */
void process_maps_check_copy(struct processes *processes, struct process *process, uint64_t runtime_addr);
