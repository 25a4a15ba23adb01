#include "export/window.h"

#include <math.h>

#include "base/clock.h"
#include "base/hash.h"
#include "export/labels.h"
#include "formats/pprof/schema.h"
#include "formats/whole_counts.h"
#include "profile/measure.h"
#include "profile/values.h"
#include "profile/view.h"
#include "profile/wait_files.h"

static struct export_type make_type(const char *name, const char *unit)
{
	return (struct export_type){ label_name_from(name), unit };
}

static void name_columns(struct export_window *window)
{
	const struct profile *profile = window->profile;
	AUTO_FREE char *weight = profile_weight_type(profile);
	const char *unit = profile_weight_unit(profile);

	VEC_PUSH(&window->columns, make_type("samples", "count"));
	VEC_PUSH(&window->columns, make_type(weight, unit));
	VEC_EACH(value, &profile->extra_values)
		VEC_PUSH(&window->columns,
			 make_type(profile_text(profile, value->type), profile_text(profile, value->unit)));
	if (profile->memory.kind) {
		window->period_type = make_type(profile->memory.kind == MEMORY_HEAP ? PPROF_HEAP_PERIOD
										    : PPROF_RESIDENT_PERIOD,
						"bytes");
		window->period = profile->memory.sample_bytes;
	} else {
		window->period_type = make_type(weight, unit);
		window->period = profile->unit == UNIT_EVENTS ? 0 : profile->period_ns;
	}
	window->period = MAX(window->period, 1);
}

static uint32_t *order_tree(const struct profile *profile)
{
	const struct profile_stack *stacks = profile->stacks.items;
	uint32_t *order = xcalloc(profile->stacks.len, sizeof(*order));

	/* A stack's cell holds the number of stacks below it, and then the next place among them. */
	for (stack_id id = profile->stacks.len - 1; id; id--)
		order[stacks[id].parent] += order[id] + 1;
	order[0] = 0;
	for (stack_id id = 1; id < profile->stacks.len; id++) {
		uint32_t size = order[id] + 1;

		order[id] = order[stacks[id].parent];
		order[stacks[id].parent] += size;
	}
	return order;
}

void export_window_init(struct export_window *window, const struct profile *profile)
{
	*window = (struct export_window){
		.profile = profile,
		.tree_order = order_tree(profile),
		.has_states = profile->unit == UNIT_MICROSECONDS && !profile->lacks_states,
	};
	locations_find(&window->locations, profile);
	name_columns(window);
}

void export_window_free(struct export_window *window)
{
	locations_free(&window->locations);
	free(window->tree_order);
	VEC_EACH(column, &window->columns)
		free(column->name);
	VEC_FREE(&window->columns);
	free(window->period_type.name);
}

/*
 * Pyroscope drops a profile as a duplicate if another of its series has the same time. The odd nanosecond
 * keeps a part from meeting the start of a later window.
 */
uint64_t export_part_time(const struct export_window *window, unsigned int part)
{
	return window->profile->start_unix_ns + part * (NS_PER_MS + 1);
}

/* Kernel threads are named without their numbers. */
char *export_service_name(const struct profile *profile, const struct profile_process *process)
{
	const struct profile_container *container = &profile->containers.items[process->container];
	const char *name = profile_text(profile, process->name);
	struct buffer service = { 0 };

	if (container->pod_namespace && container->name)
		buffer_printf(&service, "%s/%s", profile_text(profile, container->pod_namespace),
			      basename(profile_text(profile, container->name)));
	else if (process->container)
		view_append_container_name(&service, profile, process->container);
	else
		buffer_append(&service, name, process->cmdline ? strlen(name) : strcspn(name, "/"));
	if (!service.len)
		buffer_puts(&service, "unknown");
	return buffer_take(&service);
}

char *export_container_id(const struct profile *profile, container_id container)
{
	struct buffer id = { 0 };

	buffer_puts(&id, profile_text(profile, profile->containers.items[container].id));
	if (container && !id.len)
		view_append_container_name(&id, profile, container);
	return buffer_take(&id);
}

label_id export_next_label(const struct profile *profile, label_id labels)
{
	while (wait_file_of(profile, labels))
		labels = profile->labels.items[labels].rest;
	return labels;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct export_row *a = left, *b = right;
	const uint32_t *order = context;

	return COMPARE(pack_pair(a->origin.group, order[a->stack]),
		       pack_pair(b->origin.group, order[b->stack]));
}

static void round_column(struct export_rows *rows, const double *sums, size_t column)
{
	double carried = 0;

	VEC_EACH(row, &rows->rows) {
		size_t at = row->first_value + column;

		rows->values.items[at] =
			(int64_t)fmax(fmin(round_to_count(sums[at], &carried), 0x1p62), -0x1p62);
	}
}

void export_rows_add_up(struct export_rows *rows, const struct export_window *window,
			const struct export_origin *origins)
{
	const struct profile *profile = window->profile;
	double scale = (double)MAX(profile_ns_per_weight(profile), 1);
	VEC(double) sums = { 0 };

	*rows = (struct export_rows){ 0 };
	for (size_t i = 0; i < profile_entry_count(profile); i++) {
		struct profile_total entry = profile_weight_at(profile, i);
		struct export_row row = { origins[entry.key.thread], entry.key.stack,
					  export_next_label(profile, entry.labels), entry.key.state,
					  sums.len };
		uint32_t id = INTERN_BY_PREFIX(&rows->rows, &row, offsetof(struct export_row, first_value));

		VEC_RESIZE(&sums, rows->rows.len * window->columns.len);

		double *values = sums.items + rows->rows.items[id].first_value;

		values[COLUMN_COUNT] += profile->unit == UNIT_SAMPLES ? entry.weight : (double)entry.count;
		values[COLUMN_WEIGHT] += entry.weight * scale;
		for (size_t extra = 0; extra < profile->extra_values.len; extra++)
			values[COLUMN_FIRST_EXTRA + extra] += profile_value_at(profile, i, extra);
	}
	if (!sums.len)
		return;
	qsort_r(rows->rows.items, rows->rows.len, sizeof(struct export_row), compare_rows,
		window->tree_order);
	VEC_RESIZE(&rows->values, sums.len);
	for (size_t column = 0; column < window->columns.len; column++)
		round_column(rows, sums.items, column);
	VEC_FREE(&sums);
}

void export_rows_free(struct export_rows *rows)
{
	INTERNED_FREE(&rows->rows);
	VEC_FREE(&rows->values);
}
