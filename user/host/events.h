/* perf's names for the events that can drive sampling. */
#pragma once

#include "base/error.h"
#include "include/probes.h"

struct event_spec {
	char name[512]; /* perf's main name for it, with any modifier: "page-faults", "cycles:u" */
	uint32_t type;  /* these four as in struct perf_event_attr */
	uint64_t config;
	bool exclude_user;
	bool exclude_kernel;
	bool is_clock;         /* counts nanoseconds of CPU time */
	bool needs_pmu;        /* a hardware counter, which samples in an NMI */
	enum probe_kind probe; /* for a probe, only the name is set besides: "uprobe:libc:malloc" */
};

#define HEAP_EVENT ((struct event_spec){ .name = "heap", .probe = PROBE_HEAP })

/* What a probe's name says. */
struct probe_name {
	char *place;    /* a file, or a tracepoint's subsystem; NULL for a kprobe */
	char *provider; /* of a USDT probe; or NULL */
	char *name;
};

struct probe_name probe_name_of(const struct event_spec *event);
void probe_name_free(struct probe_name *name);

/* Software, hardware and cache events and raw codes ("r01c2"), with ":u" or ":k". An unknown name is a usage
 * error that offers the nearest. Of a probe or a tracepoint, only the form is checked. */
struct error *event_parse(struct event_spec *event, const char *text);

/* The error, with its fix, for perf_event_open() having refused the event with the errno `code`. `pmu` is the
 * name of that CPU's PMU if it lists its CPUs, and otherwise NULL. */
NEVER_NULL struct error *event_explain_refusal(const struct event_spec *event, const char *pmu, int code);
