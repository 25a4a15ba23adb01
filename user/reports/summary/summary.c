/* Lays out the summary, and writes its first and last lines. */
#include "reports/summary/summary.h"

#include <math.h>

#include "base/clock.h"
#include "base/hashmap.h"
#include "profile/values.h"
#include "reports/stats_line.h"
#include "reports/summary/async.h"
#include "reports/summary/memory.h"
#include "reports/summary/parts.h"

#define DEFAULT_WIDTH 100
#define MIN_WIDTH 72
#define MAX_WIDTH 160
#define SCREEN_ROWS 38

void summary_heading(struct summary *summary, const char *format, ...)
{
	va_list args;

	buffer_puts(summary->text, summary->colour ? "\n\033[1m" : "\n");
	va_start(args, format);
	buffer_vprintf(summary->text, format, args);
	va_end(args);
	buffer_puts(summary->text, summary->colour ? "\033[0m\n" : "\n");
}

void summary_paragraph(struct summary *summary, size_t indent, const char *format, ...)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	va_list args;

	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	readable_append_paragraph(summary->text, buffer_text(&text), summary->width, indent);
}

void summary_add_verdict(struct summary *summary, const char *format, ...)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	va_list args;

	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	VEC_PUSH(&summary->verdicts, text_clean(buffer_text(&text)));
}

const char *summary_weight_title(const struct summary *summary)
{
	if (summary->seconds_per_weight > 0)
		return profile_measures_cpu(summary->profile) ? "CPU" : "Time";
	if (summary->profile->unit != UNIT_EVENTS)
		return "Samples";

	const char *unit = profile_weight_unit(summary->profile);

	return !strcmp(unit, "count") ? "Events" : !strcmp(unit, "bytes") ? "Bytes" : "Value";
}

static enum code_kind kind_of_self_time(const struct profile *profile, stack_id stack)
{
	if (!stack)
		return KIND_LABEL;

	const struct profile_function *leaf = profile_leaf(profile, stack);

	if (leaf->kind == KIND_LABEL && !strcmp(profile_text(profile, leaf->name), KERNEL_TOTAL_FRAME_NAME))
		return KIND_KERNEL;
	return leaf->kind;
}

/* A program's own lock is only a way to wait, like a library's. What matters is who takes it. */
static void look_past_own_locks(struct summary *summary)
{
	const struct profile *profile = summary->profile;
	AUTO_FREE stack_id *named = xcalloc(profile->stacks.len, sizeof(*named));

	for (stack_id id = 1; id < profile->stacks.len; id++) {
		struct wait_reason reason = summary->wait_reasons[id];
		struct wait_parts *parts = &summary->wait_parts[id];
		struct chain_link link = summary_link(summary, id);

		named[id] = link.is_unnamed || link.owner == OWNER_NONE
				    ? named[profile->stacks.items[id].parent]
				    : id;
		if (reason.cause != CAUSE_LOCK || !reason.frame || reason.frame > parts->site)
			continue;
		parts->call = reason.frame;
		parts->site = named[profile->stacks.items[reason.frame].parent];
	}
}

/* Most profiles have no waits, and need not pay for their parts. */
static void classify(struct summary *summary)
{
	const struct profile *profile = summary->profile;
	bool has_waits = false;

	activities_find(&summary->activities, profile);
	system_calls_find(&summary->calls, profile);
	summary->owners = own_code_owners(profile, summary->view);
	summary->own_frames = own_code_nearest(profile, summary->owners);
	summary->tasks = task_summary_new(summary);
	for (size_t i = 0; i < profile_weight_count(profile) && !has_waits; i++)
		has_waits = profile_weight_at(profile, i).key.state != STATE_RUNNING;
	if (!has_waits)
		return;
	summary->wait_parts = wait_parts_by_owners(profile, summary->owners);
	summary->wait_reasons = wait_causes_find(profile, summary->owners, &summary->calls);
	look_past_own_locks(summary);
}

void summary_free(struct summary *summary)
{
	activities_free(&summary->activities);
	system_calls_free(&summary->calls);
	verdict_list_free(&summary->verdicts);
	free(summary->owners);
	free(summary->own_frames);
	free(summary->wait_parts);
	free(summary->wait_reasons);
	task_summary_free(summary->tasks);
}

static void add_up(struct summary *summary)
{
	const struct profile *profile = summary->profile;
	CLEANUP(hashmap_free) struct hashmap threads = { 0 };

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);
		const struct profile_thread *thread = &profile->threads.items[total.key.thread];
		stack_id stack = total.key.stack;
		enum wait_kind kind = summary_wait_kind(summary, &total);

		if (thread->tid)
			hashmap_put(&threads,
				    pack_pair(profile->processes.items[thread->process].host, thread->tid),
				    1);
		if (kind == WAIT_NEVER_WOKE) {
			summary->never_woke += total.weight;
			continue;
		}
		summary->by_state[total.key.state] += total.weight;
		if (total.key.state != STATE_RUNNING) {
			summary->waiting += total.weight;
			summary->idle += kind == WAIT_IDLE ? total.weight : 0;
			summary->has_wakers |= summary->wait_parts[stack].waker != 0;
			continue;
		}
		summary->running += total.weight;
		summary->by_kind[kind_of_self_time(profile, stack)] += total.weight;
	}
	summary->threads = threads.len;
}

static void write_title(struct summary *summary)
{
	const struct profile *profile = summary->profile;
	double cpu_seconds = summary->running * summary->seconds_per_weight;
	CLEANUP(buffer_free) struct buffer facts = { 0 };

	if (summary->seconds > 0)
		buffer_printf(&facts, "%s, ", readable_duration(profile).text);
	if (summary->threads)
		buffer_printf(&facts, "%s thread%s, ", readable_count((double)summary->threads).text,
			      summary->threads == 1 ? "" : "s");
	if (summary->tasks)
		buffer_printf(&facts, summary->seconds > 0 ? "%s tasks on average" : "%s in tasks",
			      task_summary_figure(summary, summary->running + summary->waiting).text);
	else if (summary_is_of_memory(profile))
		summary_append_memory_total(summary, &facts);
	else if (summary->running == 0 && summary->waiting + summary->never_woke > 0)
		buffer_printf(&facts, "%s off the CPU",
			      readable_weight(profile, summary->waiting + summary->never_woke).text);
	else if (summary->seconds_per_weight == 0)
		buffer_printf(&facts, "%s %s", readable_count(summary->running).text,
			      profile_unit_name(profile));
	else if (!profile_measures_cpu(profile))
		buffer_printf(&facts, "%s of %.200s",
			      readable_weight(profile, summary->running + summary->waiting).text,
			      profile_measure_name(profile));
	else if (summary->seconds > 0)
		buffer_printf(&facts, "%.2f cores used (%s of CPU)", cpu_seconds / summary->seconds,
			      readable_time(cpu_seconds).text);
	else
		buffer_printf(&facts, "%s of CPU", readable_time(cpu_seconds).text);

	CLEANUP(buffer_free) struct buffer target = { 0 };

	readable_append_name(&target, profile->target ? profile_text(profile, profile->target) : "Profile",
			     summary->width - MIN(facts.len + 2, summary->width - 20));
	summary_paragraph(summary, 2, "%s: %s", buffer_text(&target), buffer_text(&facts));
}

/* Takes the largest weight out of the array, and returns its index, or `count` once all are zero. */
static size_t take_largest(double *weights, size_t count, double *weight)
{
	size_t largest = 0;

	for (size_t i = 1; i < count; i++)
		largest = weights[i] > weights[largest] ? i : largest;
	*weight = weights[largest];
	weights[largest] = 0;
	return *weight > 0 ? largest : count;
}

static void write_breakdowns(struct summary *summary)
{
	struct summary left = *summary;
	CLEANUP(buffer_free) struct buffer states = { 0 };
	CLEANUP(buffer_free) struct buffer kinds = { 0 };
	double weight;

	for (size_t state; (state = take_largest(left.by_state, STATE_COUNT, &weight)) < STATE_COUNT;)
		buffer_printf(&states, ", %s %s",
			      readable_share(weight, summary->running + summary->waiting).text,
			      thread_state_name(state));
	for (size_t kind; (kind = take_largest(left.by_kind, KIND_COUNT, &weight)) < KIND_COUNT;)
		buffer_printf(&kinds, ", %s %s", readable_share(weight, summary->running).text,
			      readable_kind(kind));
	if (summary->waiting > 0)
		summary_paragraph(summary, 2, "Time by state%s:%s",
				  summary->never_woke > 0 ? " (of threads that woke)" : "",
				  buffer_text(&states) + 1);
	if (kinds.len && summary->profile->unit == UNIT_EVENTS)
		summary_paragraph(summary, 2, "%s by kind:%s", summary_weight_title(summary),
				  buffer_text(&kinds) + 1);
	else if (kinds.len)
		summary_paragraph(summary, 2, "Self time:%s", buffer_text(&kinds) + 1);
}

static void write_stats(struct summary *summary, const char *next_command)
{
	const struct profile_stats *stats = &summary->profile->stats;
	CLEANUP(buffer_free) struct buffer line = { 0 };

	stats_line_append(&line, stats, STATS_FOR_PEOPLE);
	if (line.len || stats->hint || next_command)
		buffer_putc(summary->text, '\n');
	summary_paragraph(summary, 2, "%s", buffer_text(&line));
	if (stats->hint)
		summary_paragraph(summary, 6, "Hint: %.400s", profile_text(summary->profile, stats->hint));
	if (next_command) {
		/* Never broken, so that it can be pasted. */
		buffer_puts(summary->text, "Next: ");
		text_append_clean(summary->text, next_command);
		buffer_putc(summary->text, '\n');
	}
}

/* The rows that are left on the screen for a section, when later ones need `reserved`. */
static size_t rows_left(const struct summary *summary, size_t reserved, size_t min, size_t max)
{
	size_t used = reserved + 2;

	for (size_t i = 0; i < summary->text->len; i++)
		used += summary->text->data[i] == '\n';
	return MIN(MAX(SCREEN_ROWS - MIN(used, SCREEN_ROWS), min), max);
}

struct summary summary_of(const struct profile *profile, const struct view *view)
{
	struct summary summary = {
		.profile = profile,
		.view = view,
		.seconds = profile_recorded_seconds(profile),
		.seconds_per_weight = readable_seconds_per_weight(profile),
	};

	classify(&summary);
	add_up(&summary);
	summary_verdicts(&summary);
	return summary;
}

verdict_list summary_verdict_list(const struct profile *profile, const struct view *view)
{
	CLEANUP(summary_free) struct summary summary = summary_of(profile, view);
	verdict_list verdicts = summary.verdicts;

	summary.verdicts = (verdict_list){ 0 };
	return verdicts;
}

static void write_verdicts(struct summary *summary)
{
	if (summary->verdicts.len)
		buffer_putc(summary->text, '\n');
	VEC_EACH(verdict, &summary->verdicts)
		summary_paragraph(summary, 3, "=> %s", *verdict);
}

static void write_tasks(struct summary *summary)
{
	task_summary_head(summary);
	write_verdicts(summary);
	summary_containers(summary, 6);
	summary_container_memory(summary, 3);
	task_summary_tables(summary, rows_left(summary, 8, 0, SCREEN_ROWS));
}

static void write_memory(struct summary *summary)
{
	summary_time(summary);
	summary_kernel_memory(summary);
	write_verdicts(summary);
	summary_container_memory(summary, 6);
	summary_programs(summary, 5);
	summary_memory_sites(summary, 8);
	summary_paths(summary, rows_left(summary, 5, 8, 16));
}

static void write_threads(struct summary *summary)
{
	summary_time(summary);
	write_breakdowns(summary);
	summary_activities(summary);
	write_verdicts(summary);
	summary_containers(summary, 6);
	summary_container_memory(summary, 3);
	summary_programs(summary, summary->waiting > 0 ? 3 : 5);
	summary_waits(summary, rows_left(summary, summary->running > 0 ? 16 : 8, 10, 18));
	summary_never_woke(summary, summary->waiting > 0 ? 3 : 10);
	summary_own_code(summary, summary->waiting > 0 ? 0 : 3);
	summary_paths(summary, rows_left(summary, 13, summary->waiting > 0 ? 4 : 8, 16));
	summary_functions(summary, rows_left(summary, 5, summary->waiting > 0 ? 3 : 5, 10));
}

void summary_append_screen(struct summary *summary, const struct write_options *options, struct buffer *text)
{
	summary->text = text;
	summary->width = options->width ? MIN(MAX(options->width, MIN_WIDTH), MAX_WIDTH) : DEFAULT_WIDTH;
	summary->colour = options->colour;
	write_title(summary);
	(summary->tasks                           ? write_tasks
	 : summary_is_of_memory(summary->profile) ? write_memory
						  : write_threads)(summary);
	write_stats(summary, options->next_command);
}

struct error *summary_write(const struct profile *profile, const struct write_options *options,
			    struct output *out)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	CLEANUP(summary_free) struct summary summary = summary_of(profile, options->view);

	summary_append_screen(&summary, options, &text);
	output_write(out, text.data, text.len);
	return NULL;
}
