#include "reports/stats_line.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "reports/readable.h"

static void append_count(struct buffer *line, uint64_t count, enum stats_style style)
{
	if (style == STATS_FOR_PEOPLE)
		buffer_puts(line, readable_count((double)count).text);
	else
		buffer_printf(line, "%" PRIu64, count);
}

/* Rounded down, so that 100% means all. */
static void append_share(struct buffer *line, uint64_t part, uint64_t whole, const char *what,
			 enum stats_style style)
{
	double percent = whole ? floor(1000.0 * (double)part / (double)whole) / 10 : 100;

	buffer_printf(line, style == STATS_FOR_PEOPLE ? ", %g%% of %s" : ", %.1f%% of %s", percent, what);
}

void stats_line_append(struct buffer *line, const struct profile_stats *stats, enum stats_style style)
{
	double cpu_seconds = ns_to_seconds(stats->own_cpu_ns);

	if (style == STATS_FOR_PEOPLE && !stats->samples && !stats->lost && !stats->own_cpu_ns)
		return;
	append_count(line, stats->samples, style);
	buffer_puts(line, " samples, ");
	append_count(line, stats->lost, style);
	buffer_puts(line, " lost");
	if (stats->samples)
		append_share(line, stats->samples - MIN(stats->incomplete, stats->samples), stats->samples,
			     "stacks complete", style);
	if (style == STATS_FOR_PEOPLE ? stats->frames : stats->samples)
		append_share(line, stats->named_frames, stats->frames, "frames named", style);
	if (style == STATS_FOR_SCRIPTS)
		buffer_printf(line, "; ebprof used %.2f s of CPU", cpu_seconds);
	else if (stats->own_cpu_ns)
		buffer_printf(line, "; ebprof used %s of CPU", readable_time(cpu_seconds).text);
}
