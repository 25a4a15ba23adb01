/* Tells the reader of perf maps and jitdumps which process a JIT module belongs to, and when it ran. */
#pragma once

#include "record/module.h"
#include "record/plan.h"
#include "tasks/processes.h"

/* Gives a new MODULE_JIT its names. */
void jit_module_start(struct module *module, const struct plan *plan, struct processes *processes,
		      struct process *process, uint64_t time_ns);

/* The time slot of a sample of the program, or 0 if its code can have no names. */
uint32_t jit_module_time_slot(const struct module *module, const struct sample_record *record);

/* For processes.note_end, and once more before the process is freed. */
void jit_module_note_lifetime(const struct processes *processes, const struct process *process);

/* Call it before a window gets its names. */
void jit_modules_note_lifetimes(const struct processes *processes);
