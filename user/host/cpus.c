/* Parses, prints and combines sets of CPUs. */
#include "host/cpus.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/buffer.h"
#include "host/kernel_file.h"

int cpus_next(const struct cpu_set *set, int from)
{
	for (int cpu = from; cpu < MAX_CPUS; cpu = (cpu | 63) + 1) {
		uint64_t rest = set->words[cpu / 64] >> (cpu % 64);

		if (rest)
			return cpu + __builtin_ctzll(rest);
	}
	return -1;
}

unsigned int cpus_count(const struct cpu_set *set)
{
	unsigned int count = 0;

	for (size_t i = 0; i < ARRAY_LEN(set->words); i++)
		count += __builtin_popcountll(set->words[i]);
	return count;
}

unsigned int cpus_limit(const struct cpu_set *set)
{
	unsigned int limit = 0;

	for (CPUS_EACH(cpu, set))
		limit = cpu + 1;
	return limit;
}

void cpus_intersect(struct cpu_set *set, const struct cpu_set *other)
{
	for (size_t i = 0; i < ARRAY_LEN(set->words); i++)
		set->words[i] &= other->words[i];
}

static const char *skip_space(const char *text)
{
	return text + strspn(text, " \t\r\n");
}

static bool take_cpu(const char **text, unsigned long *cpu)
{
	const char *start = skip_space(*text);
	char *end;

	if (!isdigit((unsigned char)*start))
		return false;
	*cpu = strtoul(start, &end, 10);
	*text = skip_space(end);
	return *cpu < MAX_CPUS;
}

static bool take_range(const char **text, struct cpu_set *set)
{
	unsigned long first;

	if (!take_cpu(text, &first))
		return false;

	unsigned long last = first;

	if (**text == '-') {
		(*text)++;
		if (!take_cpu(text, &last) || last < first)
			return false;
	}
	for (unsigned long cpu = first; cpu <= last; cpu++)
		set->words[cpu / 64] |= 1ULL << (cpu % 64);
	return true;
}

struct error *cpus_parse(struct cpu_set *set, const char *list)
{
	*set = (struct cpu_set){ 0 };
	for (const char *at = list; take_range(&at, set); at++) {
		if (!*at)
			return NULL;
		if (*at != ',')
			break;
	}
	return error_hint(error_usage("'%s' is not a list of CPUs", list),
			  "give numbers below %d and rising ranges, such as 0-3,8", MAX_CPUS);
}

char *cpus_format(const struct cpu_set *set)
{
	struct buffer list = { 0 };

	for (CPUS_EACH(cpu, set)) {
		if (cpu == 0 || !cpus_has(set, cpu - 1))
			buffer_printf(&list, "%s%d", list.len ? "," : "", cpu);
		else if (!cpus_has(set, cpu + 1))
			buffer_printf(&list, "-%d", cpu);
	}
	return buffer_take(&list);
}

static struct error *read_list(struct cpu_set *set, const char *name)
{
	AUTO_FREE char *list = kernel_file_read("/sys/devices/system/cpu/%s", name);

	if (!list)
		return error_hint(error_errno(errno, "cannot read /sys/devices/system/cpu/%s", name),
				  "mount sysfs: mount -t sysfs sysfs /sys");
	return cpus_parse(set, list);
}

struct error *cpus_online(struct cpu_set *set)
{
	return read_list(set, "online");
}

struct error *cpus_possible(struct cpu_set *set)
{
	return read_list(set, "possible");
}
