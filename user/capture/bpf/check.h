/* Whether this kernel accepts the largest BPF programs that a recording could load. Nothing is attached. */
#pragma once

#include "base/error.h"

#define MAX_VERIFIER_STEPS 1000000

/* With every runtime. Sets `*steps` to the most instructions that the verifier followed in one program. */
struct error *check_bpf_programs(bool waits, uint64_t *steps);
