/* The summary for scripts. docs/json.md lists the members: they may be added to, but never changed. */
#include <math.h>

#include "io/json_write.h"
#include "reports/summary/async.h"
#include "reports/summary/parts.h"
#include "reports/summary/summary.h"

static void write_text_or_null(struct output *out, const char *key, const char *text)
{
	if (*text)
		json_write_text_member(out, key, text);
	else
		output_printf(out, ",\"%s\":null", key);
}

static void write_breakdowns(const struct summary *summary, double scale, struct output *out)
{
	static const char *const kinds[KIND_COUNT] = { [KIND_NATIVE] = "native",
						       [KIND_KERNEL] = "kernel",
						       [KIND_JIT] = "jit",
						       [KIND_INTERPRETED] = "interpreted",
						       [KIND_LABEL] = "other" };

	output_printf(out, ",\"by_state\":{\"never_woke\":%.12g", summary->never_woke * scale);
	for (size_t state = 0; state < STATE_COUNT; state++)
		json_write_real_member(out, thread_state_name(state), summary->by_state[state] * scale);
	output_puts(out, "},\"by_kind\":{");
	for (size_t kind = 0; kind < KIND_COUNT; kind++)
		output_printf(out, "%s\"%s\":%.12g", kind ? "," : "", kinds[kind],
			      summary->by_kind[kind] * scale);
	output_putc(out, '}');
}

static void write_stats(const struct profile *profile, struct output *out)
{
	json_write_number_member(out, "samples", profile->stats.samples);
	json_write_number_member(out, "lost_samples", profile->stats.lost);
	json_write_number_member(out, "incomplete_samples", profile->stats.incomplete);
	write_text_or_null(out, "hint", profile_text(profile, profile->stats.hint));
}

static void write_function(const struct profile *profile, const struct function_cost *cost, double scale,
			   struct output *out)
{
	const struct profile_function *function = &profile->functions.items[cost->function];

	output_puts(out, "\n{\"name\":");
	json_write_string(out, profile_text(profile, function->name));
	write_text_or_null(out, "module",
			   profile_text(profile, profile->modules.items[function->module].name));
	write_text_or_null(out, "file", profile_text(profile, function->file));
	json_write_real_member(out, "line", cost->line ? (double)cost->line : NAN);
	json_write_real_member(out, "self", cost->self * scale);
	json_write_real_member(out, "total", cost->total * scale);
	output_putc(out, '}');
}

struct error *summary_write_json(const struct profile *profile, const struct write_options *options,
				 struct output *out)
{
	CLEANUP(summary_free) struct summary summary = summary_of(profile, options->view);
	function_costs costs = summary_function_costs(&summary);
	double scale = summary.seconds_per_weight ?: 1;

	output_puts(out, "{\"type\":\"summary\",\"version\":1");
	write_text_or_null(out, "target", profile_text(profile, profile->target));
	json_write_text_member(out, "unit",
			       summary.seconds_per_weight > 0 ? "seconds" : profile_unit_name(profile));
	json_write_real_member(out, "duration_seconds", summary.seconds ?: NAN);
	json_write_number_member(out, "threads", summary.threads);
	JSON_WRITE_ARRAY(out, "verdicts", i, summary.verdicts.len,
			 json_write_string(out, summary.verdicts.items[i]));
	write_breakdowns(&summary, scale, out);
	write_stats(profile, out);
	JSON_WRITE_ARRAY(out, "functions", i, costs.len,
			 write_function(profile, &costs.items[i], scale, out));
	if (summary.tasks)
		task_summary_json(&summary, out);
	output_puts(out, "}\n");
	VEC_FREE(&costs);
	return NULL;
}
