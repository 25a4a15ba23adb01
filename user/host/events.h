/* perf's names for the events that can drive sampling. */
#pragma once

#include "base/error.h"

struct event_spec {
	char name[48]; /* perf's main name for it, with any modifier: "page-faults", "cycles:u" */
	uint32_t type; /* these four as in struct perf_event_attr */
	uint64_t config;
	bool exclude_user;
	bool exclude_kernel;
	bool is_clock;  /* counts nanoseconds of CPU time */
	bool needs_pmu; /* a hardware counter, which samples in an NMI */
};

/* Software, hardware and cache events and raw codes ("r01c2"), with ":u" or ":k". An unknown name is a usage
 * error that offers the nearest. */
struct error *event_parse(struct event_spec *event, const char *text);

/* The error, with its fix, for perf_event_open() having refused the event with the errno `code`. `pmu` is the
 * name of that CPU's PMU if it lists its CPUs, and otherwise NULL. */
NEVER_NULL struct error *event_explain_refusal(const struct event_spec *event, const char *pmu, int code);
