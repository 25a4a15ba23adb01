/* How long threads waited for Python's GIL, and who had it meanwhile. */
#include "base/gil_labels.h"
#include "base/text.h"
#include "profile/waits.h"
#include "reports/summary/parts.h"

/* Of the recording, or of all threads' time if its length is not known. Idle threads must not hide a convoy.
 */
#define NOTABLE_SHARE 0.1

/* Weights by label. The heaviest is kept up to date. */
struct tally {
	double *weights; /* by string_id */
	string_id heaviest;
};

static void tally_add(struct tally *tally, const struct profile *profile, stack_id label, double weight)
{
	if (!label)
		return;

	string_id name = profile_leaf(profile, label)->name;

	tally->weights[name] += weight;
	if (tally->weights[name] > tally->weights[tally->heaviest])
		tally->heaviest = name;
}

/* A woken thread that is still inside the wait is waiting for a CPU. */
static bool is_gil_wait(const struct wait_parts *parts, struct sample_key key)
{
	return key.state == STATE_SLEEPING && parts[key.stack].gil;
}

/* Appends NAME from "[PREFIX NAME]". */
static void append_name(struct buffer *text, const char *label, const char *prefix)
{
	const char *start = label + strlen(prefix);
	AUTO_FREE char *name = xstrndup(start, strlen(start) - text_ends_with(start, "]"));

	readable_append_name(text, name, 60);
}

char *summary_gil_verdict(const struct summary *summary)
{
	const struct profile *profile = summary->profile;
	AUTO_FREE struct wait_parts *parts = wait_parts_by_stack(profile);
	/* Labels of the two sorts never have the same name. */
	AUTO_FREE double *weights = xcalloc(profile->strings.strings.len, sizeof(*weights));
	struct tally threads = { weights, 0 }, functions = { weights, 0 };
	double waited = 0;

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);

		if (!is_gil_wait(parts, total.key))
			continue;
		waited += total.weight;
		tally_add(&threads, profile, parts[total.key.stack].holder, total.weight);
	}

	double whole = summary->seconds > 0 && summary->seconds_per_weight > 0
			       ? summary->seconds / summary->seconds_per_weight
			       : summary->running + summary->waiting;

	if (waited <= 0 || waited < NOTABLE_SHARE * whole)
		return NULL;
	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);
		const struct wait_parts *wait = &parts[total.key.stack];

		if (is_gil_wait(parts, total.key) && wait->holder &&
		    profile_leaf(profile, wait->holder)->name == threads.heaviest)
			tally_add(&functions, profile, wait->holder_site, total.weight);
	}

	struct buffer text = { 0 };

	buffer_printf(&text, "threads waited %s for Python's GIL", readable_weight(profile, waited).text);
	if (threads.heaviest) {
		buffer_puts(&text, "; thread ");
		append_name(&text, profile_text(profile, threads.heaviest), GIL_HOLDER_LABEL);
		buffer_printf(&text, " held it for %.0f%% of that", 100 * weights[threads.heaviest] / waited);
	}
	if (functions.heaviest) {
		buffer_puts(&text, ", most of all in ");
		append_name(&text, profile_text(profile, functions.heaviest), GIL_HOLDER_FUNCTION_LABEL);
	}
	return buffer_take(&text);
}
