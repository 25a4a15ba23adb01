/* The memory of containers: a table, and the verdicts on those that are short of it or soon will be. */
#include <math.h>
#include <stdio.h>

#include "reports/summary/memory.h"

#define MAX_VERDICTS 3
#define PRESSURE_SHARE 0.2 /* of the window */
#define FULL_SHARE 0.9
#define MAX_FORECAST_MINUTES (48 * 60)
#define MIN_UNLIMITED_GROWTH (10 << 20) /* a minute */

/* From the least urgent. */
enum concern {
	CONCERN_NONE,
	CONCERN_IO,
	CONCERN_GROWTH,
	CONCERN_FULL,
	CONCERN_PRESSURE,
	CONCERN_LIMIT_AHEAD,
	CONCERN_OOM,
};

struct row {
	const struct profile_container *container;
	enum concern concern;
};

typedef VEC(struct row) row_list;

static void row_list_free(row_list *rows)
{
	VEC_FREE(rows);
}

static double minutes_left(const struct container_memory *memory)
{
	return memory->limit_bytes && memory->growth_per_minute
		       ? (double)memory->free_bytes / (double)memory->growth_per_minute
		       : INFINITY;
}

static double full_share(const struct container_memory *memory)
{
	return memory->limit_bytes ? 1 - (double)memory->free_bytes / (double)memory->limit_bytes : 0;
}

static enum concern concern_of(const struct profile *profile, const struct profile_container *container)
{
	const struct container_memory *memory = &container->memory;
	/*
	 * Making room for more page cache counts as pressure too, but more memory would only fill up as well.
	 */
	bool is_mostly_cache = memory->limit_bytes && full_share(memory) < 0.5;

	if (memory->oom_kills)
		return CONCERN_OOM;
	if (minutes_left(memory) <= MAX_FORECAST_MINUTES)
		return CONCERN_LIMIT_AHEAD;
	if (profile_container_share(profile, container, memory->pressure_ns) >= PRESSURE_SHARE &&
	    !is_mostly_cache)
		return CONCERN_PRESSURE;
	if (full_share(memory) >= FULL_SHARE)
		return CONCERN_FULL;
	if (memory->growth_per_minute >= MIN_UNLIMITED_GROWTH)
		return CONCERN_GROWTH;
	return profile_container_share(profile, container, memory->io_pressure_ns) >= PRESSURE_SHARE
		       ? CONCERN_IO
		       : CONCERN_NONE;
}

static int by_concern(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return COMPARE(b->concern, a->concern)
		       ?: COMPARE(minutes_left(&a->container->memory), minutes_left(&b->container->memory))
		       ?: COMPARE(b->container->memory.used_bytes, a->container->memory.used_bytes)
		       ?: COMPARE(a->container, b->container);
}

static row_list find_rows(const struct profile *profile)
{
	row_list rows = { 0 };

	VEC_EACH(container, &profile->containers)
		if (container->memory.used_bytes || container->memory.limit_bytes ||
		    container->memory.oom_kills)
			VEC_PUSH(&rows, (struct row){ container, concern_of(profile, container) });
	VEC_SORT(&rows, by_concern);
	return rows;
}

static struct figure pressure_cell(const struct profile *profile, const struct profile_container *container,
				   uint64_t ns)
{
	struct figure cell = { "-" };

	if (container->memory.has_pressure)
		snprintf(cell.text, sizeof(cell.text), "%.0f%%",
			 100 * profile_container_share(profile, container, ns));
	return cell;
}

static struct figure bytes_cell(uint64_t bytes)
{
	return bytes ? readable_bytes((double)bytes) : (struct figure){ "-" };
}

void summary_container_memory(struct summary *summary, size_t max_rows)
{
	const struct profile *profile = summary->profile;
	CLEANUP(row_list_free) row_list rows = find_rows(profile);
	size_t shown = rows.len > max_rows ? max_rows - 1 : rows.len, name_columns = strlen("Container");
	const char titles[] = "   Memory    Limit Growth/min Mem wait I/O wait OOM kills";

	for (size_t i = 0; i < shown; i++) {
		AUTO_FREE char *name = readable_container(profile, rows.items[i].container);

		name_columns = MAX(name_columns, MIN(readable_width(name), summary->width - strlen(titles)));
	}
	if (shown)
		summary_heading(summary, "%-*s%s", (int)name_columns, "Container", titles);
	for (size_t i = 0; i < shown; i++) {
		const struct profile_container *container = rows.items[i].container;
		const struct container_memory *memory = &container->memory;
		AUTO_FREE char *name = readable_container(profile, container);

		readable_append_cell(summary->text, name, name_columns);
		buffer_printf(summary->text, " %8.8s %8.8s %10.10s %8s %8s %9.9s\n",
			      readable_bytes((double)memory->used_bytes).text,
			      bytes_cell(memory->limit_bytes).text,
			      bytes_cell(memory->growth_per_minute).text,
			      pressure_cell(profile, container, memory->pressure_ns).text,
			      pressure_cell(profile, container, memory->io_pressure_ns).text,
			      readable_count((double)memory->oom_kills).text);
	}
	if (shown < rows.len)
		buffer_printf(summary->text, "and %zu more\n", rows.len - shown);
}

/* The command is meant to be pasted, so a name that a shell would interpret is left out. */
static char *record_command(const struct profile *profile, const struct profile_container *container)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@";
	AUTO_FREE char *own = readable_container(profile, container);
	AUTO_FREE char *name = container->pod && container->id
				       ? xstrndup(profile_text(profile, container->id), 12)
				       : xstrdup(own);
	bool is_cgroup = !strcmp(profile_text(profile, container->runtime), "cgroup");

	return xasprintf("sudo ebprof %s %.200s", is_cgroup ? "--cgroup" : "--container",
			 name[strspn(name, plain)] ? "NAME" : name);
}

static struct figure rough_time(double minutes)
{
	struct figure figure = { "less than a minute" };

	if (minutes >= 1 && minutes < 1.5)
		return (struct figure){ "about a minute" };
	if (minutes >= 1.5)
		snprintf(figure.text, sizeof(figure.text), "about %.0f %s",
			 minutes < 120 ? minutes : minutes / 60, minutes < 120 ? "minutes" : "hours");
	return figure;
}

static void append_finding(struct buffer *text, const struct profile *profile, struct row row)
{
	const struct container_memory *memory = &row.container->memory;
	struct figure limit = readable_bytes((double)memory->limit_bytes);
	struct figure growth = readable_bytes((double)memory->growth_per_minute);

	switch (row.concern) {
	case CONCERN_OOM:
		buffer_printf(text, "the kernel killed %s process%s for lack of memory",
			      readable_count((double)memory->oom_kills).text,
			      memory->oom_kills == 1 ? "" : "es");
		if (memory->limit_bytes)
			buffer_printf(text, " (limit %s)", limit.text);
		break;
	case CONCERN_LIMIT_AHEAD:
		buffer_printf(text, "growing %s a minute; reaches its limit in %s", growth.text,
			      rough_time(minutes_left(memory)).text);
		break;
	case CONCERN_PRESSURE:
		buffer_printf(text, "short of memory, waiting for it %.0f%% of the time",
			      100 * profile_container_share(profile, row.container, memory->pressure_ns));
		break;
	case CONCERN_FULL:
		buffer_printf(text, "%.0f%% of its memory limit of %s is in use, not counting the page cache",
			      100 * full_share(memory), limit.text);
		break;
	case CONCERN_GROWTH:
		buffer_printf(text, "growing %s a minute", growth.text);
		break;
	default:
		buffer_printf(text, "under I/O pressure, waiting for I/O %.0f%% of the time",
			      100 * profile_container_share(profile, row.container, memory->io_pressure_ns));
	}
}

/* NULL if this profile already is what they would record. */
static const char *next_options(const struct summary *summary, enum concern concern)
{
	if (concern == CONCERN_IO)
		return summary->waiting > 0 ? NULL : "--wall -d 10";
	if (summary->profile->memory.kind)
		return NULL;
	return concern == CONCERN_OOM ? "--rss --trigger oom" : "--rss -d 60";
}

void summary_container_memory_verdicts(struct summary *summary)
{
	CLEANUP(row_list_free) row_list rows = find_rows(summary->profile);

	for (size_t i = 0; i < MIN(rows.len, MAX_VERDICTS) && rows.items[i].concern; i++) {
		AUTO_FREE char *name = readable_container(summary->profile, rows.items[i].container);
		AUTO_FREE char *command = record_command(summary->profile, rows.items[i].container);
		const char *options = next_options(summary, rows.items[i].concern);
		CLEANUP(buffer_free) struct buffer text = { 0 };

		append_finding(&text, summary->profile, rows.items[i]);
		if (options)
			buffer_printf(&text, "; next: %s %s", command, options);
		VERDICT(summary, "%.120s: %s", name, buffer_text(&text));
	}
}
