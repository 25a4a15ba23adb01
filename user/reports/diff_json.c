/* A diff for scripts. docs/json.md lists the members: they may be added to, but never changed. */
#include <math.h>

#include "io/json_write.h"
#include "reports/diff_report.h"

static void write_change(struct output *out, const char *key, const struct change *change, double scale)
{
	const char *verdict = !change_is_real(change) ? "noise"
			      : change->has_moved     ? "moved"
			      : change->low > 0       ? "more"
						      : "less";

	output_printf(out, ",\"%s\":{\"verdict\":\"%s\"", key, verdict);
	json_write_real_member(out, "before", change->before * scale);
	json_write_real_member(out, "after", change->after * scale);
	json_write_real_member(out, "low", change->low * scale);
	json_write_real_member(out, "high", change->high * scale);
	output_putc(out, '}');
}

static void write_side(const struct diff_report *report, size_t side, struct output *out)
{
	output_printf(out, ",\"%s\":{\"runs\":%zu", side ? "after" : "before", report->diff->runs[side]);
	json_write_text_member(out, "name", report->options.names[side]);
	json_write_real_member(out, "duration_seconds", report->diff->seconds[side] ?: NAN);
	output_putc(out, '}');
}

static void write_gate(const struct diff_report *report, struct output *out)
{
	static const char *const results[] = { [GATE_PASS] = "pass",
					       [GATE_FAIL] = "fail",
					       [GATE_INCONCLUSIVE] = "inconclusive",
					       [GATE_EMPTY] = "empty" };

	if (!report->options.has_limit) {
		output_puts(out, ",\"gate\":null");
		return;
	}
	output_printf(out, ",\"gate\":{\"result\":\"%s\"", results[report->gate.result]);
	json_write_real_member(out, "limit_percent", report->options.limit_percent);
	json_write_real_member(out, "increase_percent", 100 * report->gate.increase);
	output_putc(out, '}');
}

static int by_size_of_change(const void *left, const void *right, void *untyped)
{
	const struct profile_diff *diff = untyped;
	function_id a = *(const function_id *)left, b = *(const function_id *)right;

	return COMPARE(fabs(change_size(&diff->functions.items[b].self)),
		       fabs(change_size(&diff->functions.items[a].self)))
		       ?: strcmp(profile_function_name(diff->paths, a),
				 profile_function_name(diff->paths, b));
}

static void write_functions(const struct profile_diff *diff, double scale, struct output *out)
{
	AUTO_FREE function_id *ids = xcalloc(diff->functions.len + 1, sizeof(*ids));
	size_t count = 0;

	for (function_id id = 0; id < diff->functions.len; id++)
		if (diff->functions.items[id].total.before > 0 || diff->functions.items[id].total.after > 0)
			ids[count++] = id;
	qsort_r(ids, count, sizeof(*ids), by_size_of_change, (void *)diff);
	JSON_WRITE_ARRAY(out, "functions", i, count, {
		output_puts(out, "\n{\"name\":");
		json_write_string(out, profile_function_name(diff->paths, ids[i]));
		write_change(out, "self", &diff->functions.items[ids[i]].self, scale);
		write_change(out, "total", &diff->functions.items[ids[i]].total, scale);
		output_putc(out, '}');
	});
}

static void write_move(const struct profile_diff *diff, const struct diff_move *move, double scale,
		       struct output *out)
{
	output_puts(out, "\n{\"from\":");
	json_write_string(out, profile_function_name(diff->paths, move->from));
	json_write_text_member(out, "to", profile_function_name(diff->paths, move->to));
	write_change(out, "cost", &move->change, scale);
	output_putc(out, '}');
}

void diff_write_json(const struct diff_report *report, struct output *out)
{
	const struct profile_diff *diff = report->diff;
	double seconds = readable_seconds_per_weight(diff->paths), scale = seconds ?: 1;

	output_puts(out, "{\"type\":\"diff\",\"version\":1");
	json_write_text_member(out, "unit", seconds > 0 ? "seconds" : profile_unit_name(diff->paths));
	json_write_text_member(out, "per",
			       diff->per_operation ? "operation"
			       : diff->per_second  ? "second"
						   : "run");
	write_side(report, 0, out);
	write_side(report, 1, out);
	JSON_WRITE_ARRAY(out, "verdicts", i, report->verdicts.len,
			 json_write_string(out, report->verdicts.items[i]));
	output_printf(out, ",\"changed\":%s", report->has_changes ? "true" : "false");
	json_write_number_member(out, "more_runs", report->gate.more_runs);
	write_gate(report, out);
	write_change(out, "all", &diff->whole, scale);
	if (diff->has_elapsed)
		write_change(out, "elapsed_seconds", &diff->elapsed, 1);
	else
		output_puts(out, ",\"elapsed_seconds\":null");
	JSON_WRITE_ARRAY(out, "moves", i, diff->moves.len,
			 write_move(diff, &diff->moves.items[i], scale, out));
	write_functions(diff, scale, out);
	output_puts(out, "}\n");
}
