#include "runtimes/go/sites.h"

#include "base/text.h"

#define MAX_SITES 32768
#define MAX_NAME_BYTES 256

/* The runtime also notes a reason, but its numbers change with each release, and older ones say less. */
static enum task_reason reason_of(const char *name)
{
	static const struct {
		const char *prefix;
		enum task_reason reason;
	} reasons[] = {
		{ "runtime.chanrecv", REASON_CHANNEL },
		{ "runtime.chansend", REASON_CHANNEL },
		{ "runtime.selectgo", REASON_SELECT },
		{ "runtime.block", REASON_SELECT },
		{ "runtime.netpollblock", REASON_NETWORK },
		{ "time.Sleep", REASON_TIMER },
		{ "sync.runtime_SemacquireMutex", REASON_LOCK },
		{ "sync.runtime_SemacquireRWMutex", REASON_LOCK },
		{ "internal/sync.runtime_SemacquireMutex", REASON_LOCK },
		{ "internal/poll.runtime_Semacquire", REASON_LOCK },
		{ "sync.(*WaitGroup).Wait", REASON_TASKS },
		{ "sync.runtime_notifyListWait", REASON_CONDITION },
		{ "runtime.gc", REASON_COLLECTOR },
	};

	for (size_t i = 0; i < ARRAY_LEN(reasons); i++)
		if (text_starts_with(name, reasons[i].prefix))
			return reasons[i].reason;
	return REASON_OTHER;
}

static bool is_injected(const char *name)
{
	return !strcmp(name, "runtime.asyncPreempt") || !strcmp(name, "runtime.sigpanic") ||
	       !strcmp(name, "runtime.sigpanic0") || !strcmp(name, "runtime.debugCallV2");
}

static struct go_site *new_site(const struct go_table *table, uint64_t elf_addr)
{
	struct go_function function;

	if (!go_table_function_at(table, elf_addr, &function))
		return NULL;

	struct go_steps steps = go_table_sp_steps(table, &function);

	while (steps.end <= elf_addr)
		if (!go_steps_next(&steps))
			return NULL;
	if (steps.value < 0)
		return NULL;

	size_t len = strnlen(function.name, MAX_NAME_BYTES);
	struct go_site *site = xcalloc(1, sizeof(*site) + len + 1);

	*site = (struct go_site){
		.start = function.start,
		.end = function.end,
		.frame_size = steps.value,
		.reason = reason_of(function.name),
		.is_root = !strcmp(function.name, "runtime.goexit"),
		.is_injected = is_injected(function.name),
		.is_runtime = text_starts_with(function.name, "runtime.") &&
			      strcmp(function.name, "runtime.main") != 0,
	};
	memcpy(site->name, function.name, len);
	return site;
}

const struct go_site *go_site_at(struct go_sites *sites, const struct go_table *table, uint64_t elf_addr)
{
	struct go_site *site = hashmap_get_pointer(&sites->by_addr, elf_addr);

	if (!site && (site = new_site(table, elf_addr)))
		hashmap_put_pointer(&sites->by_addr, elf_addr, site);
	return site;
}

void go_sites_trim(struct go_sites *sites)
{
	if (sites->by_addr.len > MAX_SITES)
		go_sites_free(sites);
}

void go_sites_free(struct go_sites *sites)
{
	HASHMAP_EACH(entry, &sites->by_addr)
		free(entry->pointer);
	hashmap_free(&sites->by_addr);
}
