/* Who holds the memory, since when, and whether the kernel agrees. */
#include "reports/summary/memory.h"

#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "profile/values.h"
#include "reports/memory_sites.h"
#include "reports/summary/tally.h"

#define MAX_LOST_SHARE 0.05
#define MIN_EARLIER_NS NS_PER_SECOND /* of recording before the window */
#define MIN_ROW_SHARE 0.005
#define NOTABLE_SHARE 0.2
#define MIN_DIFFERENCE_BYTES (4 << 20)
#define MAX_READING_AGE_SHARE 0.2
#define FIGURE_COLUMNS 44

bool summary_is_of_memory(const struct profile *profile)
{
	return profile_weighs_bytes(profile) &&
	       (profile_weighs(profile, VALUE_INUSE_SPACE) || profile_weighs(profile, VALUE_ALLOC_SPACE));
}

static bool is_resident(const struct summary *summary)
{
	return summary->profile->memory.kind == MEMORY_RESIDENT;
}

/* The first to touch a page need not be the one that keeps it, so --rss never says more than this. */
static const char *verb_of(const struct summary *summary)
{
	return is_resident(summary) ? "first touched" : "allocated";
}

static void append_site(struct buffer *text, const struct profile *profile, const struct memory_site *site,
			size_t columns)
{
	const struct profile_function *function = &profile->functions.items[site->function];
	CLEANUP(buffer_free) struct buffer rest = { 0 };

	/* The name of a JavaScript function holds its file already. */
	if (function->file && site->line &&
	    !strstr(profile_text(profile, function->name), basename(profile_text(profile, function->file)))) {
		buffer_puts(&rest, " (");
		readable_append_name(&rest, basename(profile_text(profile, function->file)), columns / 4);
		buffer_printf(&rest, ":%u)", site->line);
	}

	size_t start = text->len, left = columns - MIN(readable_width(buffer_text(&rest)), columns);

	readable_append_name(text, profile_text(profile, function->name), left);
	left -= MIN(readable_width(buffer_text(text) + start), left);
	buffer_puts(text, buffer_text(&rest));
	if (!site->caller_plus_one || left < strlen(", from main"))
		return;
	buffer_puts(text, ", from ");
	readable_append_name(text, profile_function_name(profile, site->caller_plus_one - 1),
			     left - strlen(", from "));
}

static struct figure describe_when(const struct memory_sites *sites, const struct memory_site *site)
{
	struct figure when = { "-" };

	if (memory_site_is_steady(sites, site))
		return (struct figure){ "steadily" };
	if (site->untimed > 0)
		return sites->span.start_ns < sites->span.end_ns ? (struct figure){ "earlier" } : when;
	if (site->last_ns - site->first_ns < NS_PER_SECOND / 10)
		snprintf(when.text, sizeof(when.text), "at %.1f s", ns_to_seconds(site->first_ns));
	else
		snprintf(when.text, sizeof(when.text), "%.*f-%.*f s", site->first_ns < 10 * NS_PER_SECOND,
			 ns_to_seconds(site->first_ns), site->last_ns < 10 * NS_PER_SECOND,
			 ns_to_seconds(site->last_ns));
	return when;
}

static bool has_earlier_windows(const struct profile *profile)
{
	return profile->memory.gathered_ns > profile->duration_ns + MIN_EARLIER_NS;
}

/* A later window's live bytes are also of earlier windows, but its allocated bytes are not. */
static struct figure describe_freed(const struct profile *profile, const struct memory_site *site)
{
	if (has_earlier_windows(profile) || site->allocated < site->bytes)
		return (struct figure){ "-" };
	return readable_bytes(site->allocated - site->bytes);
}

void summary_memory_sites(struct summary *summary, size_t rows)
{
	CLEANUP(memory_sites_free)
	struct memory_sites sites = memory_sites_find(summary->profile, summary->owners);
	bool is_live = profile_weight_is_live(summary->profile);
	const char *who = is_resident(summary) ? "First touched by" : "Allocated by";

	for (size_t i = 0; i < MIN(rows, sites.all.len); i++) {
		const struct memory_site *site = &sites.all.items[i];

		if (site->bytes <= MIN_ROW_SHARE * summary->running)
			break;
		if (!i && is_live)
			summary_heading(summary, " Share %9s %9s  %-14s %s",
					is_resident(summary) ? "Resident" : "Live", "Freed", "When", who);
		else if (!i)
			summary_heading(summary, " Share %9s  %s", "Bytes", who);
		buffer_printf(summary->text, "%6s %9s ", readable_share(site->bytes, summary->running).text,
			      readable_bytes(site->bytes).text);
		if (is_live)
			buffer_printf(summary->text, "%9s  %-14s",
				      describe_freed(summary->profile, site).text,
				      describe_when(&sites, site).text);
		buffer_putc(summary->text, ' ');
		append_site(summary->text, summary->profile, site, summary->width - FIGURE_COLUMNS);
		buffer_putc(summary->text, '\n');
	}
}

void summary_append_memory_total(const struct summary *summary, struct buffer *text)
{
	const struct profile_memory *memory = &summary->profile->memory;

	buffer_printf(text, "%s ", readable_bytes(summary->running).text);
	if (!profile_weight_is_live(summary->profile))
		buffer_puts(text, is_resident(summary) ? "became resident, with what was freed again"
						       : "allocated, with what was freed again");
	else if (memory->is_at_exit)
		buffer_printf(text, "%s just before %s",
			      is_resident(summary) ? "of new resident memory" : "live",
			      memory->was_killed ? "a process was killed" : "the exit");
	else
		buffer_puts(text, is_resident(summary) ? "became resident and still is"
						       : "allocated and still live");
	if (profile_weight_is_live(summary->profile) && has_earlier_windows(summary->profile))
		buffer_printf(text, " (in %s of recording)",
			      readable_time(ns_to_seconds(memory->gathered_ns)).text);
}

/* A reading from long before an exit says nothing of the moment that the samples show. */
static bool has_kernel_figures(const struct profile *profile)
{
	const struct profile_memory *memory = &profile->memory;

	return memory->has_kernel_figures && profile_weight_is_live(profile) &&
	       (double)memory->kernel_age_ns <= MAX_READING_AGE_SHARE * (double)memory->gathered_ns;
}

static double kernel_growth(const struct profile *profile)
{
	return fmax((double)profile->memory.kernel_after - (double)profile->memory.kernel_before, 0);
}

/* Two standard deviations. */
static double sampling_error(const struct summary *summary)
{
	double step = (double)summary->profile->memory.sample_bytes;

	return 2 * sqrt(fmax(summary->running, step) * step);
}

void summary_kernel_memory(struct summary *summary)
{
	const struct profile_memory *memory = &summary->profile->memory;
	double growth = kernel_growth(summary->profile), excess = summary->running - growth;
	CLEANUP(buffer_free) struct buffer text = { 0 };

	if (summary->profile->stats.lost && profile_weight_is_live(summary->profile))
		summary_paragraph(summary, 2, "Records were lost, so memory that was freed may seem live");
	if (!has_kernel_figures(summary->profile))
		return;
	buffer_printf(&text, "Kernel's figure: grew by %s, to %s", readable_bytes(growth).text,
		      readable_bytes((double)memory->kernel_after).text);
	if (memory->kernel_age_ns >= 10 * NS_PER_MS)
		buffer_printf(&text, " (%s earlier)",
			      readable_time(ns_to_seconds(memory->kernel_age_ns)).text);
	buffer_printf(&text, "; the samples show %s %s (noise: %s)", readable_bytes(fabs(excess)).text,
		      excess < 0 ? "less" : "more", readable_bytes(sampling_error(summary)).text);
	summary_paragraph(summary, 2, "%s", buffer_text(&text));
	if ((double)memory->file_growth >= fmax(NOTABLE_SHARE * summary->running, MIN_DIFFERENCE_BYTES))
		summary_paragraph(summary, 2,
				  "Not counted: %s more of mapped files, which the kernel can drop",
				  readable_bytes((double)memory->file_growth).text);
}

/* What the samples show beyond the kernel's figure, or 0 if that is little or could be chance. The kernel is
 * read a moment after the last sample, so memory that comes and goes may be in only one of the two. */
static double notable_excess(const struct summary *summary, double short_lived, double freed)
{
	const struct profile *profile = summary->profile;
	double growth = kernel_growth(profile), excess = summary->running - growth;

	excess -= fmax(fmin(excess, short_lived), -freed);
	if (!has_kernel_figures(profile) || profile->memory.is_at_exit ||
	    fabs(excess) < fmax(fmax(2 * sampling_error(summary), MIN_DIFFERENCE_BYTES),
				NOTABLE_SHARE * fmax(summary->running, growth)))
		return 0;
	return excess;
}

/* Returns whether there was one. The same function may grow under several callers. */
static bool growth_verdict(struct summary *summary, const struct memory_sites *sites, bool only_replaces)
{
	CLEANUP(tally_free) struct tally functions = { 0 };
	CLEANUP(buffer_free) struct buffer name = { 0 };
	double lasting = 0, steady = 0;
	struct memory_site largest = { 0 };

	VEC_EACH(site, &sites->all) {
		lasting += memory_site_is_short_lived(sites, site) ? 0 : site->bytes - site->untimed;
		steady += memory_site_is_steady(sites, site) ? site->bytes - site->untimed : 0;
		if (memory_site_is_steady(sites, site))
			tally_add(&functions, site->function, memory_site_rate(sites, site));
	}
	if (!functions.len || steady < NOTABLE_SHARE / 2 * lasting)
		return false;
	tally_sort(&functions);
	VEC_EACH(site, &sites->all)
		if (largest.bytes == 0 && site->function == functions.items->key &&
		    memory_site_is_steady(sites, site))
			largest = *site;
	if (memory_site_rate(sites, &largest) < functions.items->weight / 2)
		largest.caller_plus_one = 0;
	append_site(&name, summary->profile, &largest, 120);
	VERDICT(summary, "steady %s of %s a minute, %.0f%% of it %s by %s",
		only_replaces ? "turnover" : "growth", readable_bytes(functions.total).text,
		100 * functions.items->weight / functions.total, verb_of(summary), buffer_text(&name));
	return true;
}

static double collectors_share(const struct summary *summary)
{
	double bytes = 0;

	for (size_t i = 0; i < profile_weight_count(summary->profile); i++) {
		struct profile_total entry = profile_weight_at(summary->profile, i);

		if (activities_rule(&summary->activities, entry.key)->activity == ACTIVITY_GC)
			bytes += entry.weight;
	}
	return bytes / summary->running;
}

/* Beside a small leak, a large buffer that is freed again is the first to reach nearly every new page. */
static void first_touch_verdict(struct summary *summary)
{
	if (collectors_share(summary) >= 0.5)
		VERDICT(summary,
			"a garbage collector moved most of this; a heap dump of the runtime shows what holds it");
	else
		VERDICT(summary,
			"malloc may since have given these pages to other code; --heap shows who holds its blocks");
}

static void moved_verdict(struct summary *summary)
{
	const struct profile *profile = summary->profile;
	double bytes = 0;

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total entry = profile_weight_at(profile, i);

		if (entry.key.stack &&
		    !strcmp(profile_text(profile, profile_leaf(profile, entry.key.stack)->name),
			    MOVED_FRAME_NAME))
			bytes += entry.weight;
	}
	if (bytes > NOTABLE_SHARE * summary->running)
		VERDICT(summary,
			"the kernel moved %s of this to other pages, so it may have been freed unseen",
			readable_bytes(bytes).text);
}

static void large_site_verdicts(struct summary *summary, const struct memory_sites *sites)
{
	VEC_EACH(site, &sites->all) {
		CLEANUP(buffer_free) struct buffer name = { 0 };

		if (site->bytes <= NOTABLE_SHARE * summary->running)
			break;
		append_site(&name, summary->profile, site, 120);
		if (memory_site_is_short_lived(sites, site))
			VERDICT(summary, "%s comes and goes, and is no growth: %s by %s",
				readable_bytes(site->bytes).text, verb_of(summary), buffer_text(&name));
		else if (site == sites->all.items && !memory_site_is_steady(sites, site))
			VERDICT(summary, "the largest part, %s, was %s by %s",
				readable_bytes(site->bytes).text, verb_of(summary), buffer_text(&name));
	}
}

void summary_memory_verdicts(struct summary *summary)
{
	const struct profile *profile = summary->profile;

	if (!profile_entry_count(profile))
		VERDICT(summary, "there are no samples");
	if (!profile_weight_is_live(profile))
		return;

	CLEANUP(memory_sites_free)
	struct memory_sites sites = memory_sites_find(summary->profile, summary->owners);
	double short_lived = 0, freed = 0;

	VEC_EACH(site, &sites.all) {
		short_lived += memory_site_is_short_lived(&sites, site) ? site->bytes : 0;
		freed += fmax(site->allocated - site->bytes, 0);
	}

	double excess = notable_excess(summary, short_lived, freed);

	if (growth_verdict(summary, &sites,
			   excess > (1 - NOTABLE_SHARE) * (summary->running - short_lived)) &&
	    is_resident(summary))
		first_touch_verdict(summary);
	large_site_verdicts(summary, &sites);
	moved_verdict(summary);
	if (excess > 0)
		VERDICT(summary,
			"%s of this is no growth of the target: it replaces older memory that was freed, or lies in tmpfs files",
			readable_bytes(excess).text);
	if (excess < 0)
		VERDICT(summary,
			"%s of the kernel's figure has no stack: it may be memory that processes share, or that others touched",
			readable_bytes(-excess).text);
	if (!profile->memory.is_at_exit &&
	    (double)profile->stats.lost * (double)profile->memory.sample_bytes >
		    MAX_LOST_SHARE * summary->running)
		VERDICT(summary,
			"%s records were lost, so some memory is missing or was freed unseen; raise -c",
			readable_count((double)profile->stats.lost).text);
	if (summary->running == 0 && profile_entry_count(profile))
		VERDICT(summary, "all that was sampled has been freed again; --value alloc_space shows it");
}
