/* Loading the built-in BPF object, with the code of only some runtimes. */
#pragma once

#include <bpf/libbpf.h>

#include "base/buffer.h"
#include "base/error.h"

struct load_request {
	uint32_t runtimes;  /* bit N: keep the code of runtime kind N */
	struct buffer *log; /* gets what libbpf and the verifier say; or NULL */
	bool logs_work;     /* the log also gets the verifier's figures for each program that it accepts */
	int types_fd; /* a file in memory. The first load leaves the kernel's types there for later ones */

	/* Called once the object is open: chooses the programs, and sets up the maps. */
	struct error *(*configure)(void *context, struct bpf_object *object);
	void *context;
};

/* The caller closes `*object` whatever the result. */
struct error *load_object(const struct load_request *request, struct bpf_object **object);

/* The error for an errno with which the kernel refused `what`, with the likely fix. */
struct error *load_refusal(int code, const char *what);
