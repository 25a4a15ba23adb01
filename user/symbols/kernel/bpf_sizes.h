/* Asks the kernel how long the machine code of each loaded BPF program is: kallsyms gives only where it
 * starts. */
#pragma once

#include <stdint.h>

/* Calls `visit` for each function of each program. Finds none without CAP_SYS_ADMIN. */
void bpf_sizes_each(void (*visit)(void *context, uint64_t runtime_addr, uint32_t size), void *context);
