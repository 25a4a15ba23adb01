/* Whether this kernel accepts the largest BPF programs that a recording could load. Nothing is attached. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#define MAX_VERIFIER_STEPS 1000000

struct bpf_check {
	VEC(struct error *) refusals; /* each names a part, and quotes the verifier. The caller frees them */
	uint64_t steps; /* without refusals: the most instructions that it followed in a program */
};

struct bpf_check check_bpf_programs(void);
