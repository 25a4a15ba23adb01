/* How long threads waited for Python's GIL, and who had it meanwhile. Each process has a GIL of its own. */
#include "base/text.h"
#include "profile/classify/gil_labels.h"
#include "reports/summary/parts.h"
#include "reports/summary/tally.h"

/* Of the recording, or of all threads' time if its length is not known. Idle threads must not hide a convoy.
 * A thread that wakes 20 times a second beside a busy one waits for half of this. */
#define NOTABLE_SHARE 0.2

/* Threads that the GIL holds back use about one core between them. Native code may run beside them. */
#define MIN_CORES 0.9
#define MAX_CORES 1.2
#define MAX_THREAD_SHARE 0.8 /* of that */

static process_id process_of(const struct profile *profile, struct sample_key key)
{
	return profile->threads.items[key.thread].process;
}

/* All zero if the tally is empty. */
static struct tally_entry heaviest(struct tally *tally)
{
	tally_sort(tally);
	return tally->len ? tally->items[0] : (struct tally_entry){ 0 };
}

enum gil_key {
	BY_PROCESS,
	BY_HOLDER,          /* in `process` */
	BY_HOLDER_FUNCTION, /* of `holder` in `process` */
};

static struct tally_entry most_waited(const struct summary *summary, enum gil_key by, process_id process,
				      string_id holder)
{
	const struct profile *profile = summary->profile;
	CLEANUP(tally_free) struct tally tally = { 0 };

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);
		const struct wait_parts *wait = &summary->wait_parts[total.key.stack];

		/* A woken thread that is still inside the wait is waiting for a CPU. */
		if (total.key.state != STATE_SLEEPING || !wait->gil)
			continue;
		if (by == BY_PROCESS)
			tally_add(&tally, process_of(profile, total.key), total.weight);
		else if (process_of(profile, total.key) != process || !wait->holder)
			continue;
		else if (by == BY_HOLDER)
			tally_add(&tally, profile_leaf_name(profile, wait->holder), total.weight);
		else if (wait->holder_site && profile_leaf_name(profile, wait->holder) == holder)
			tally_add(&tally, profile_leaf_name(profile, wait->holder_site), total.weight);
	}
	return heaviest(&tally);
}

/* Appends NAME from "[PREFIX NAME]". */
static void append_name(struct buffer *text, const char *label, const char *prefix)
{
	const char *start = label + strlen(prefix);
	AUTO_FREE char *name = xstrndup(start, strlen(start) - text_ends_with(start, "]"));

	readable_append_name(text, name, 60);
}

static void append_threads_of(struct buffer *text, const struct profile *profile, process_id process)
{
	uint32_t pid = profile->processes.items[process].pid;

	buffer_puts(text, "threads");
	if (pid)
		buffer_printf(text, " of pid %u", pid);
}

static char *wait_verdict(const struct summary *summary)
{
	const struct profile *profile = summary->profile;
	struct tally_entry process = most_waited(summary, BY_PROCESS, 0, 0);
	double whole = summary->seconds > 0 && summary->seconds_per_weight > 0
			       ? summary->seconds / summary->seconds_per_weight
			       : summary->running + summary->waiting;

	if (process.weight <= 0 || process.weight < NOTABLE_SHARE * whole)
		return NULL;

	struct tally_entry holder = most_waited(summary, BY_HOLDER, process.key, 0);
	struct tally_entry function = most_waited(summary, BY_HOLDER_FUNCTION, process.key, holder.key);
	struct buffer text = { 0 };

	append_threads_of(&text, profile, process.key);
	buffer_printf(&text, " waited %s for Python's GIL", readable_weight(profile, process.weight).text);
	if (holder.key) {
		buffer_puts(&text, "; thread ");
		append_name(&text, profile_text(profile, holder.key), GIL_HOLDER_LABEL);
		buffer_printf(&text, " held it for %.0f%% of that", 100 * holder.weight / process.weight);
	}
	if (function.key) {
		buffer_puts(&text, ", most of all in ");
		append_name(&text, profile_text(profile, function.key), GIL_HOLDER_FUNCTION_LABEL);
	}
	return buffer_take(&text);
}

/* By stack_id: whether it has a Python frame. */
static bool *find_python_stacks(const struct profile *profile)
{
	bool *is_python = xcalloc(profile->stacks.len, sizeof(*is_python));

	for (stack_id id = 1; id < profile->stacks.len; id++)
		is_python[id] = is_python[profile->stacks.items[id].parent] ||
				!strcmp(profile_text(profile, profile_leaf(profile, id)->language), "python");
	return is_python;
}

/* Without waits there is no proof, so this only says where to look. */
static char *cpu_verdict(const struct summary *summary)
{
	const struct profile *profile = summary->profile;
	AUTO_FREE bool *is_python = find_python_stacks(profile);
	CLEANUP(tally_free) struct tally processes = { 0 }, threads = { 0 };

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);
		double cores = total.weight * summary->seconds_per_weight / summary->seconds;

		if (!is_python[total.key.stack])
			continue;
		tally_add(&processes, process_of(profile, total.key), cores);
		tally_add(&threads, total.key.thread, cores);
	}

	struct tally_entry process = heaviest(&processes);
	struct buffer text = { 0 };

	if (process.weight < MIN_CORES || process.weight > MAX_CORES)
		return NULL;
	VEC_EACH(thread, &threads)
		if (profile->threads.items[thread->key].process == process.key &&
		    thread->weight > MAX_THREAD_SHARE * process.weight)
			return NULL;
	append_threads_of(&text, profile, process.key);
	buffer_puts(&text,
		    " share one core, as Python's GIL would make them: try --wall, which shows waits for it");
	return buffer_take(&text);
}

char *summary_gil_verdict(const struct summary *summary)
{
	return summary->waiting + summary->never_woke > 0 ? wait_verdict(summary) : cpu_verdict(summary);
}
