/* The table of perf's event names, and the grammar of its cache and raw events. */
#include "host/events.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "host/kernel.h"

#define MAX_SPELLINGS 4
#define MAX_RAW_DIGITS 16

struct named_event {
	uint32_t type;
	uint64_t config;
	const char *name;
	const char *alias;
};

static const struct named_event named_events[] = {
	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, "cpu-clock", NULL },
	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, "task-clock", NULL },
	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, "page-faults", "faults" },
	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN, "minor-faults", NULL },
	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, "major-faults", NULL },
	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, "context-switches", "cs" },
	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS, "cpu-migrations", "migrations" },
	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS, "alignment-faults", NULL },
	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS, "emulation-faults", NULL },
	{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CGROUP_SWITCHES, "cgroup-switches", NULL },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, "cycles", "cpu-cycles" },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, "instructions", NULL },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, "cache-references", NULL },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, "cache-misses", NULL },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "branches", "branch-instructions" },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, "branch-misses", NULL },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES, "bus-cycles", NULL },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, "stalled-cycles-frontend",
	  "idle-cycles-frontend" },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND, "stalled-cycles-backend",
	  "idle-cycles-backend" },
	{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES, "ref-cycles", NULL },
};

/* A cache event is CACHE[-OPERATION][-RESULT]. In each row the first spelling is the main one. */
typedef const char *const spellings[MAX_SPELLINGS];

static spellings caches[] = {
	[PERF_COUNT_HW_CACHE_L1D] = { "L1-dcache", "l1-d", "l1d", "L1-data" },
	[PERF_COUNT_HW_CACHE_L1I] = { "L1-icache", "l1-i", "l1i", "L1-instruction" },
	[PERF_COUNT_HW_CACHE_LL] = { "LLC", "L2" },
	[PERF_COUNT_HW_CACHE_DTLB] = { "dTLB", "d-tlb", "Data-TLB" },
	[PERF_COUNT_HW_CACHE_ITLB] = { "iTLB", "i-tlb", "Instruction-TLB" },
	[PERF_COUNT_HW_CACHE_BPU] = { "branch", "bpu", "btb", "bpc" },
	[PERF_COUNT_HW_CACHE_NODE] = { "node" },
};

static spellings operations[] = {
	[PERF_COUNT_HW_CACHE_OP_READ] = { "load", "loads", "read" },
	[PERF_COUNT_HW_CACHE_OP_WRITE] = { "store", "stores", "write" },
	[PERF_COUNT_HW_CACHE_OP_PREFETCH] = { "prefetch", "prefetches", "speculative-read",
					      "speculative-load" },
};

static spellings results[] = {
	[PERF_COUNT_HW_CACHE_RESULT_ACCESS] = { "refs", "Reference", "ops", "access" },
	[PERF_COUNT_HW_CACHE_RESULT_MISS] = { "misses", "miss" },
};

static bool parse_named(struct event_spec *event, const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(named_events); i++) {
		const struct named_event *named = &named_events[i];

		if (strcasecmp(name, named->name) != 0 &&
		    (!named->alias || strcasecmp(name, named->alias) != 0))
			continue;
		event->type = named->type;
		event->config = named->config;
		snprintf(event->name, sizeof(event->name), "%s", named->name);
		return true;
	}
	return false;
}

/* Steps over a word of `rows` and the dash after it. Returns its row, or -1. */
static int take_word(const char **text, spellings *rows, size_t row_count)
{
	for (size_t row = 0; row < row_count; row++) {
		for (size_t i = 0; i < MAX_SPELLINGS && rows[row][i]; i++) {
			size_t len = strlen(rows[row][i]);

			if (strncasecmp(*text, rows[row][i], len) != 0)
				continue;

			const char *end = *text + len;

			if (*end == '\0' || (*end == '-' && end[1])) {
				*text = end + (*end == '-');
				return (int)row;
			}
		}
	}
	return -1;
}

static void set_cache_event(struct event_spec *event, unsigned int cache, unsigned int operation, bool misses)
{
	event->type = PERF_TYPE_HW_CACHE;
	event->config = cache | operation << 8 | (misses ? PERF_COUNT_HW_CACHE_RESULT_MISS << 16 : 0);
	snprintf(event->name, sizeof(event->name), "%s-%s%s", caches[cache][0],
		 operations[operation][misses ? 0 : 1], misses ? "-misses" : "");
}

static bool parse_cache(struct event_spec *event, const char *name)
{
	int cache = take_word(&name, caches, ARRAY_LEN(caches));
	int operation = take_word(&name, operations, ARRAY_LEN(operations));
	int result = take_word(&name, results, ARRAY_LEN(results));

	if (cache < 0 || *name)
		return false;
	set_cache_event(event, cache, MAX(operation, 0), result == PERF_COUNT_HW_CACHE_RESULT_MISS);
	return true;
}

static bool parse_raw(struct event_spec *event, const char *name)
{
	if (*name != 'r')
		return false;

	const char *digits = name + (strncmp(name, "r0x", 3) == 0 ? 3 : 1);
	size_t len = strspn(digits, "0123456789abcdefABCDEF");

	if (len == 0 || len > MAX_RAW_DIGITS || digits[len])
		return false;
	event->type = PERF_TYPE_RAW;
	event->config = strtoull(digits, NULL, 16);
	snprintf(event->name, sizeof(event->name), "r%.16s", digits);
	return true;
}

struct near_miss {
	const char *typed;
	size_t distance; /* a name must be closer than this */
	struct event_spec event;
};

static void offer(struct near_miss *miss, const char *name)
{
	size_t distance = name ? text_distance(miss->typed, name) : SIZE_MAX;

	if (distance >= miss->distance)
		return;
	miss->distance = distance;
	snprintf(miss->event.name, sizeof(miss->event.name), "%s", name);
}

static struct error *unknown_event(const char *text, const char *name)
{
	struct error *error = error_usage("unknown event '%s'", text);
	struct near_miss miss = { .typed = name, .distance = MIN(strlen(name) / 4, 3) + 2 };

	for (size_t i = 0; i < ARRAY_LEN(named_events); i++) {
		offer(&miss, named_events[i].name);
		offer(&miss, named_events[i].alias);
	}
	for (size_t cache = 0; cache < ARRAY_LEN(caches); cache++) {
		for (size_t kind = 0; kind < ARRAY_LEN(operations) * 2; kind++) {
			struct event_spec event;

			set_cache_event(&event, cache, kind / 2, kind % 2);
			offer(&miss, event.name);
		}
	}
	if (*miss.event.name)
		return error_hint(error, "did you mean %s?", miss.event.name);
	return error_hint(
		error,
		"try cpu-clock, page-faults, major-faults, context-switches, cpu-migrations, "
		"cycles, cache-misses, LLC-load-misses, a raw code such as r01c2, a tracepoint such as block:block_rq_issue, or uprobe:FILE:FUNCTION");
}

static struct error *apply_modifiers(struct event_spec *event, const char *modifiers)
{
	bool user = strchr(modifiers, 'u');
	bool kernel = strchr(modifiers, 'k');

	if (!*modifiers || modifiers[strspn(modifiers, "uk")])
		return error_hint(error_usage("unknown event modifier ':%s'", modifiers),
				  "use :u for user mode alone, or :k for kernel mode alone");
	event->exclude_user = !user;
	event->exclude_kernel = !kernel;
	if (user != kernel) {
		size_t len = strlen(event->name);

		snprintf(event->name + len, sizeof(event->name) - len, ":%c", user ? 'u' : 'k');
	}
	return NULL;
}

static const struct probe_form {
	const char *prefix;
	const char *form;
	const char *example;
} probe_forms[] = {
	[PROBE_TRACEPOINT] = { "", "SUBSYSTEM:NAME", "block:block_rq_issue" },
	[PROBE_KPROBE] = { "kprobe:", "FUNCTION", "vfs_read" },
	[PROBE_UPROBE] = { "uprobe:", "FILE:FUNCTION", "libc:getaddrinfo" },
	[PROBE_USDT] = { "usdt:", "FILE:PROVIDER:NAME", "python3:python:gc__start" },
};

static char *take_field(const char **text)
{
	const char *start = *text, *end = strchrnul(start, ':');

	*text = end + !!*end;
	return xstrndup(start, end - start);
}

struct probe_name probe_name_of(const struct event_spec *event)
{
	const char *rest = event->name + strlen(probe_forms[event->probe].prefix);
	struct probe_name name = { 0 };

	if (event->probe != PROBE_KPROBE)
		name.place = take_field(&rest);
	if (event->probe == PROBE_USDT)
		name.provider = take_field(&rest);
	name.name = xstrdup(rest);
	return name;
}

void probe_name_free(struct probe_name *name)
{
	free(name->place);
	free(name->provider);
	free(name->name);
}

static struct error *parse_probe(struct event_spec *event, enum probe_kind kind, const char *text)
{
	const struct probe_form *form = &probe_forms[kind];

	if (strlen(text) >= sizeof(event->name))
		return error_usage("the event's name is longer than %zu bytes", sizeof(event->name) - 1);
	*event = (struct event_spec){ .type = PERF_TYPE_MAX, .probe = kind };
	snprintf(event->name, sizeof(event->name), "%s", text);

	CLEANUP(probe_name_free) struct probe_name name = probe_name_of(event);
	/* Only the name of a C++ or Rust function may have colons. */
	bool is_plain = kind == PROBE_UPROBE || !strpbrk(name.name, ":/");

	if (*name.name && is_plain && (!name.place || *name.place) && (!name.provider || *name.provider) &&
	    (kind != PROBE_TRACEPOINT || !strpbrk(text, "/.")))
		return NULL;
	return error_hint(error_usage("'%s' does not have the form %s%s", text, form->prefix, form->form),
			  "for example: -e %s%s", form->prefix, form->example);
}

struct error *event_parse(struct event_spec *event, const char *text)
{
	const char *colon = strchrnul(text, ':');
	AUTO_FREE char *name = xstrndup(text, colon - text);

	*event = (struct event_spec){ 0 };
	if (text_starts_with(text, "uretprobe:") || text_starts_with(text, "kretprobe:"))
		return error_hint(error_usage("ebprof sets no return probes"),
				  "the stack is the same at the entry: -e %cprobe%s", *text, colon);
	/* The name of a template may have commas. */
	if (text_starts_with(text, probe_forms[PROBE_UPROBE].prefix))
		return parse_probe(event, PROBE_UPROBE, text);
	if (strchr(text, ','))
		return error_hint(error_usage("'%s' names several events", text),
				  "record one event at a time");
	for (enum probe_kind kind = PROBE_KPROBE; kind <= PROBE_USDT; kind++)
		if (text_starts_with(text, probe_forms[kind].prefix))
			return parse_probe(event, kind, text);
	if (!parse_named(event, name) && !parse_cache(event, name) && !parse_raw(event, name))
		return colon[strspn(colon, ":ukp")] ? parse_probe(event, PROBE_TRACEPOINT, text)
						    : unknown_event(text, name);
	event->needs_pmu = event->type != PERF_TYPE_SOFTWARE;
	event->is_clock = !event->needs_pmu && (event->config == PERF_COUNT_SW_CPU_CLOCK ||
						event->config == PERF_COUNT_SW_TASK_CLOCK);
	return *colon ? apply_modifiers(event, colon + 1) : NULL;
}

struct error *event_explain_refusal(const struct event_spec *event, const char *pmu, int code)
{
	bool is_denied = code == EACCES || code == EPERM;
	bool is_not_counted = event->needs_pmu && (code == ENOENT || code == EOPNOTSUPP || code == EINVAL);

	if (is_not_counted && pmu)
		return error_hint(
			error_new("cannot sample %s: the cores of the PMU %s do not count it", event->name,
				  pmu),
			"try cycles, or choose other cores with --cpu; these are listed in /sys/bus/event_source/devices/%s/cpus",
			pmu);
	if (event->needs_pmu && !is_denied && !kernel_has_pmu())
		return error_hint(
			error_new("cannot sample %s: this machine has no hardware counters (PMU)",
				  event->name),
			"most virtual machines hide them; use cpu-clock, the default, or a software event "
			"such as page-faults");
	if (is_not_counted)
		return error_hint(
			error_new("cannot sample %s: this processor does not count it", event->name),
			"try cycles, or cpu-clock, the default");

	struct error *error = error_errno(code, "cannot open the event %s", event->name);
	long paranoia = kernel_sysctl("kernel/perf_event_paranoid", 2);

	/* Above 2 is a level that Debian and Ubuntu add, at which CAP_PERFMON may not be enough. */
	if (is_denied && paranoia > 2)
		return error_hint(
			error,
			"kernel.perf_event_paranoid is %ld: run it with sudo, add CAP_SYS_ADMIN, or set it to 2",
			paranoia);
	if (is_denied || code == ENOSYS)
		return error_hint(error, "run it with sudo; in a container, the seccomp profile must allow "
					 "perf_event_open. See what is missing: ebprof doctor");
	if (code == EMFILE)
		return error_hint(error, "each CPU takes descriptors: raise the limit with ulimit -n");
	return error;
}
