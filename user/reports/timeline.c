#include "reports/timeline.h"

#include "base/clock.h"
#include "profile/time/load.h"
#include "reports/readable.h"

#define FUNCTION_COLUMNS 34

static void append_row(struct buffer *text, const struct window_figures *window, const struct view *view)
{
	double offset = ns_to_seconds(view->from_ns + window->offset_ns);
	double seconds = ns_to_seconds(window->length_ns);

	buffer_printf(text, "%c %-24s %8s %6.2f %6.2f  %3.0f%% ", window->is_unusual ? '!' : ' ',
		      window->start_unix_ns ? readable_date(window->start_unix_ns).text : "-",
		      readable_time(seconds).text, window->cores, window->peak_cores,
		      100 * window->hottest_share);
	readable_append_cell(text, window->hottest ?: "-", FUNCTION_COLUMNS);
	buffer_puts(text, "  ");
	if (window->name)
		text_append_clean(text, window->name);
	else if (!view->from_clock.is_given)
		buffer_printf(text, "--time %g,%g", offset, offset + seconds);
	buffer_putc(text, '\n');
}

/* The profile has been cut to the view's range already. */
static bool is_in_range(const struct window_figures *window, const struct profile *profile,
			const struct view *view)
{
	return !view->has_time || !window->name || !window->start_unix_ns ||
	       (window->start_unix_ns < profile->start_unix_ns + profile->duration_ns &&
		window->start_unix_ns + window->length_ns > profile->start_unix_ns);
}

struct error *timeline_write(const struct profile *profile, const struct write_options *options,
			     struct output *out)
{
	CLEANUP(windows_free) window_list slices = { 0 };
	CLEANUP(buffer_free) struct buffer text = { 0 };
	const window_list *windows = options->windows && options->windows->len ? options->windows : &slices;
	size_t shown = 0, unusual = 0;

	if (!profile_measures_cpu(profile) || !profile_ns_per_weight(profile) || !profile->duration_ns ||
	    (windows == &slices && !load_is_known(profile)))
		return error_hint(
			error_new("a timeline needs samples of CPU time, with their times"), "%s",
			profile_measures_cpu(profile)
				? "give it profiles that ebprof saved as JSON, without --collapse"
				: "this profile measures something else; its summary shows how that changed over time");
	if (windows == &slices) {
		windows_add_slices(&slices, profile);
		windows_judge(&slices);
	}
	buffer_printf(&text, "  %-24s %8s %6s %6s  %-*s  %s\n", "Start", "Length", "Cores", "Peak",
		      FUNCTION_COLUMNS + (int)strlen("100% "), "Hottest function",
		      windows == &slices ? "Range" : "File");
	VEC_EACH(window, windows) {
		if (!is_in_range(window, profile, options->view))
			continue;
		append_row(&text, window, options->view);
		shown++;
		unusual += window->is_unusual;
	}
	buffer_printf(&text, "\nMarked as unusual: %s of %s\n", readable_count((double)unusual).text,
		      readable_count((double)shown).text);
	output_write(out, text.data, text.len);
	return NULL;
}
