/* The capture backends: what each needs, and how a user is told of it. */
#pragma once

#include "base/buffer.h"
#include "capture/perf/access.h"
#include "host/kernel.h"

enum backend_kind {
	BACKEND_AUTO,
	BACKEND_BPF,
	BACKEND_PERF,
};

struct backend_choice {
	enum backend_kind kind;    /* never BACKEND_AUTO */
	struct perf_access access; /* for BACKEND_PERF */
	const char *reason;        /* why not BPF, in a few words; NULL if the user chose */
};

/* NULL, or what keeps BPF from working at all. `*reason` says the same in a few words. */
struct error *backend_check_bpf(const char **reason);

/* For a kernel that can freeze. `consequence` ends the message. */
NEVER_NULL struct error *backend_freeze_error(struct kernel_version version, const char *consequence);

/* As --backend and --stats spell it. */
const char *backend_name(enum backend_kind kind);

/* Appends "backend bpf", or "backend perf" with the reason and what it cannot do. */
void backend_describe(const struct backend_choice *choice, struct buffer *text);

static inline bool backend_samples_kernel(const struct backend_choice *choice)
{
	return choice->kind != BACKEND_PERF || choice->access.kernel;
}
