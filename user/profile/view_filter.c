/* The first step of a view: which samples stay, and which of their frames. */
#include "base/clock.h"
#include "base/hashmap.h"
#include "profile/copier.h"
#include "profile/measure.h"
#include "profile/values.h"
#include "profile/view.h"

#define NS_PER_DAY (86400 * NS_PER_SECOND)

enum match {
	MATCHES_FOCUS = 1,
	MATCHES_ONLY = 2,
	MATCHES_IGNORE = 4,
	MATCHES_HIDE = 8,
	IS_MATCHED = 16, /* the patterns have been tried */
};

struct filter {
	const struct profile *profile;
	const struct view *view;
	uint8_t *matches_on_path; /* by stack: of any frame from the root to it */
	bool *skips_stack;
	bool *keeps_thread;
};

static bool hides_as_dispatch(const struct view *view, const struct profile_function *function)
{
	return (function->flags & FUNCTION_DISPATCH) && !view->keep_dispatch;
}

static bool changes_value(const struct view *view, const struct profile *profile)
{
	return view->value && !profile_weighs(profile, view->value) &&
	       profile_find_value(profile, view->value) < profile->extra_values.len;
}

bool view_has_filters(const struct view *view, const struct profile *profile)
{
	if (view_narrows_target(view) || view->focus.len || view->only.len || view->ignore.len ||
	    view->hide.len || view->collapse || changes_value(view, profile))
		return true;
	VEC_EACH(frame, &profile->frames)
		if (view->no_inline && frame->inline_depth)
			return true;
	VEC_EACH(function, &profile->functions)
		if (hides_as_dispatch(view, function))
			return true;
	return false;
}

struct error *view_check(const struct view *view, const struct profile *profile)
{
	if (view->value)
		TRY(profile_check_value(profile, view->value));
	if (view->has_time && changes_value(view, profile))
		return error_hint(error_usage("--time cannot be used with --value %.200s", view->value),
				  "a profile has sample times only for its default value");
	if (view->has_time && !profile->samples.len && profile->totals.len)
		return error_hint(error_new("--time needs sample times, and this profile has none"),
				  "folded stacks, pprof and collapsed profiles do not store sample times");
	if ((view->from_clock.is_given || view->to_clock.is_given) && !profile->start_unix_ns)
		return error_hint(error_new("this profile does not say when it was recorded"),
				  "give --time in seconds from its start");
	return NULL;
}

/* Of a range that recurs each day, this is the first that ends after the profile's start. */
struct view view_with_offsets(const struct view *view, const struct profile *profile)
{
	const struct clock_time *from = &view->from_clock, *to = &view->to_clock;
	uint64_t start_ns = profile->start_unix_ns, end_ns = start_ns + profile->duration_ns;
	uint64_t from_ns = from->is_given ? clock_time_near(from, start_ns, end_ns) : 0;
	uint64_t to_ns = to->is_given ? clock_time_near(to, start_ns, end_ns) : 0;
	struct view copy = *view;

	if (from->is_given && to->is_given) {
		to_ns = clock_time_near(to, (from->has_date ? from_ns : start_ns) + 1, UINT64_MAX);
		from_ns = clock_time_near(from, MAX(to_ns, NS_PER_DAY) - NS_PER_DAY, UINT64_MAX);
	}
	if (from->is_given)
		copy.from_ns = MAX(from_ns, start_ns) - start_ns;
	if (to->is_given)
		copy.to_ns = MAX(MAX(to_ns, start_ns) - start_ns, copy.from_ns);
	return copy;
}

static uint8_t match_name(const struct view *view, const char *name)
{
	return IS_MATCHED | (view_matches(&view->focus, name) ? MATCHES_FOCUS : 0) |
	       (view_matches(&view->only, name) ? MATCHES_ONLY : 0) |
	       (view_matches(&view->ignore, name) ? MATCHES_IGNORE : 0) |
	       (view_matches(&view->hide, name) ? MATCHES_HIDE : 0);
}

static void match_stacks(struct filter *filter)
{
	const struct profile *profile = filter->profile;
	AUTO_FREE uint8_t *by_name = xcalloc(profile->strings.strings.len, 1);
	AUTO_FREE uint8_t *matches = xcalloc(profile->functions.len, 1);

	for (function_id id = 0; id < profile->functions.len; id++) {
		const struct profile_function *function = &profile->functions.items[id];

		if (!by_name[function->name])
			by_name[function->name] =
				match_name(filter->view, profile_text(profile, function->name));
		matches[id] = by_name[function->name] |
			      (hides_as_dispatch(filter->view, function) ? MATCHES_HIDE : 0);
	}
	for (stack_id id = 1; id < profile->stacks.len; id++) {
		const struct profile_stack *stack = &profile->stacks.items[id];
		const struct profile_frame *frame = &profile->frames.items[stack->frame];
		uint8_t on_path = filter->matches_on_path[stack->parent] | matches[frame->function];

		filter->matches_on_path[id] = on_path;
		filter->skips_stack[id] = (matches[frame->function] & MATCHES_HIDE) ||
					  (filter->view->no_inline && frame->inline_depth) ||
					  (filter->view->focus.len && !(on_path & MATCHES_FOCUS));
	}
}

static bool is_called(const struct profile *profile, const struct profile_container *container,
		      const char *wanted)
{
	const char *name = profile_text(profile, container->name);
	const char *pod = profile_text(profile, container->pod);
	AUTO_FREE char *full_pod = xasprintf("%s/%s", profile_text(profile, container->pod_namespace), pod);
	AUTO_FREE char *full_name = xasprintf("%s/%s", full_pod, name);

	return !strcmp(name, wanted) || !strcmp(pod, wanted) || !strcmp(full_pod, wanted) ||
	       !strcmp(full_name, wanted);
}

/* A name wins over an id that happens to start with it, as "db" may. */
static void choose_containers(const struct profile *profile, const char *wanted, bool *chosen)
{
	bool has_name = false;

	for (container_id id = 1; id < profile->containers.len; id++) {
		chosen[id] = is_called(profile, &profile->containers.items[id], wanted);
		has_name |= chosen[id];
	}
	for (container_id id = 1; id < profile->containers.len && !has_name; id++)
		chosen[id] =
			text_starts_with(profile_text(profile, profile->containers.items[id].id), wanted);
}

/* As when recording, the command's own name counts too, because the kernel's name is cut after 15 bytes. */
static bool keeps_process(const struct view *view, const struct profile *profile,
			  const struct profile_process *process)
{
	const char *cmdline = profile_text(profile, process->cmdline);
	AUTO_FREE char *program = xstrndup(cmdline, strcspn(cmdline, " "));

	VEC_EACH(name, &view->process_names)
		if (!strcmp(*name, profile_text(profile, process->name)) || !strcmp(*name, basename(program)))
			return true;
	return (!view->pids.len && !view->process_names.len) || number_list_has(&view->pids, process->pid);
}

static void match_threads(struct filter *filter)
{
	const struct profile *profile = filter->profile;
	const struct view *view = filter->view;
	AUTO_FREE bool *chosen = xcalloc(profile->containers.len, sizeof(bool));

	if (view->container)
		choose_containers(profile, view->container, chosen);
	for (thread_id id = 0; id < profile->threads.len; id++) {
		const struct profile_thread *thread = &profile->threads.items[id];
		const struct profile_process *process = &profile->processes.items[thread->process];

		filter->keeps_thread[id] = keeps_process(view, profile, process) &&
					   (!view->tids.len || number_list_has(&view->tids, thread->tid)) &&
					   (!view->container || chosen[process->container]);
	}
}

static bool keeps(const struct filter *filter, struct sample_key key)
{
	uint8_t needed =
		(filter->view->focus.len ? MATCHES_FOCUS : 0) | (filter->view->only.len ? MATCHES_ONLY : 0);

	return filter->keeps_thread[key.thread] &&
	       (filter->matches_on_path[key.stack] & (needed | MATCHES_IGNORE)) == needed;
}

/* Moves the sample into the view's range, and says whether any of it lies there. */
static bool cut_to_range(const struct view *view, struct profile_sample *sample)
{
	double start = (double)sample->time_ns, from = (double)view->from_ns, to = (double)view->to_ns;
	double length = sample->key.state == STATE_RUNNING ? 0 : sample->weight * NS_PER_US / sample->count;

	if (length > 0) {
		double inside = MIN(start + length, to) - MAX(start, from);

		if (inside <= 0)
			return false;
		if (start < from || start + length > to)
			sample->weight = inside * sample->count / NS_PER_US;
	} else if (sample->time_ns < view->from_ns || sample->time_ns >= view->to_ns) {
		return false;
	}
	sample->time_ns -= MIN(sample->time_ns, view->from_ns);
	return true;
}

static void copy_weights(const struct filter *filter, struct copier *copier)
{
	const struct profile *profile = filter->profile;
	const struct view *view = filter->view;

	for (size_t i = 0; i < profile->samples.len; i++) {
		struct profile_sample sample = profile->samples.items[i];

		if (keeps(filter, sample.key) && (!view->has_time || cut_to_range(view, &sample)))
			copier_add_sample(copier, i, sample);
	}
	for (size_t i = profile->samples.len; i < profile_entry_count(profile) && !view->has_time; i++) {
		struct profile_total total = profile_weight_at(profile, i);

		if (keeps(filter, total.key))
			copier_add_total(copier, i, total);
	}
}

/* A spell that the range cuts counts in proportion. */
static void copy_spells(const struct filter *filter, struct profile *filtered)
{
	const struct profile *profile = filter->profile;
	const struct view *view = filter->view;
	uint64_t from_ns = view->has_time ? view->from_ns : 0,
		 to_ns = view->has_time ? view->to_ns : UINT64_MAX;
	bool keeps_all_threads = !view_selects_threads(view);
	CLEANUP(hashmap_free) struct hashmap tids = { 0 };
	uint64_t sum_ns = 0;

	for (thread_id id = 0; id < profile->threads.len; id++)
		if (filter->keeps_thread[id])
			hashmap_put(&tids, profile->threads.items[id].tid, true);
	VEC_EACH(spell, &profile->spells) {
		struct queue_spell part = { spell->tid, MAX(spell->start_ns, from_ns),
					    MIN(spell->end_ns, to_ns), spell->queued_ns };

		if (part.start_ns > part.end_ns || !(keeps_all_threads || hashmap_get(&tids, spell->tid)))
			continue;
		if (part.end_ns - part.start_ns < spell->end_ns - spell->start_ns)
			part.queued_ns = (unsigned __int128)part.queued_ns * (part.end_ns - part.start_ns) /
					 (spell->end_ns - spell->start_ns);
		part.start_ns -= from_ns;
		part.end_ns -= from_ns;
		sum_ns += part.queued_ns;
		profile_add_spell(filtered, part);
	}
	if (view_narrows_target(view))
		filtered->stats.queued_ns = sum_ns;
}

/* The other stats and the containers' figures cannot be cut, so they note the time that they cover. */
static void cut_window(struct profile *profile, const struct view *view)
{
	uint64_t whole_ns = profile_recorded_ns(profile), end_ns = MIN(view->to_ns, profile->duration_ns);
	uint64_t start_ns = MIN(end_ns, view->from_ns);

	profile->duration_ns = end_ns - start_ns;
	if (profile->start_unix_ns)
		profile->start_unix_ns += view->from_ns;
	VEC_EACH(range, &profile->recorded) {
		range->start_ns = MIN(MAX(range->start_ns, start_ns), end_ns) - start_ns;
		range->end_ns = MIN(MAX(range->end_ns, start_ns), end_ns) - start_ns;
	}
	if (profile_recorded_ns(profile) == whole_ns)
		return;
	profile->stats.measured_ns = profile->stats.measured_ns ?: whole_ns;
	for (container_id id = 1; id < profile->containers.len; id++)
		profile->containers.items[id].measured_ns =
			profile->containers.items[id].measured_ns ?: whole_ns;
}

static struct profile *filter_samples(const struct profile *profile, const struct view *view)
{
	const struct view with_offsets = view_with_offsets(view, profile);
	AUTO_FREE uint8_t *matches_on_path = xcalloc(profile->stacks.len, 1);
	AUTO_FREE bool *skips_stack = xcalloc(profile->stacks.len, sizeof(bool));
	AUTO_FREE bool *keeps_thread = xcalloc(profile->threads.len, sizeof(bool));
	struct filter filter = { profile, &with_offsets, matches_on_path, skips_stack, keeps_thread };
	struct profile *filtered = profile_new();
	CLEANUP(copier_free) struct copier copier;

	match_stacks(&filter);
	match_threads(&filter);
	copier_init(&copier, filtered, profile);
	copier.skips_stack = skips_stack;
	copier_facts(&copier);
	copier_all_values(&copier);
	/* The kernel's figures are of the whole target. */
	if (view_narrows_target(view) || view->focus.len || view->only.len || view->ignore.len)
		filtered->memory.has_kernel_figures = false;
	if (view->collapse)
		filtered->max_samples = 0;
	copy_weights(&filter, &copier);
	copy_spells(&filter, filtered);
	if (view->has_time)
		cut_window(filtered, &with_offsets);
	return filtered;
}

struct profile *view_filter(const struct profile *profile, const struct view *view)
{
	CLEANUP(profile_free_indirect) struct profile *weighed = NULL;

	if (changes_value(view, profile))
		error_free(profile_weigh_by(profile, profile_find_value(profile, view->value), &weighed));
	return filter_samples(weighed ?: profile, view);
}
