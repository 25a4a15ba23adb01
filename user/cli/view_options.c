/* The View and Selection options. */
#include "cli/view_options.h"

#include "cli/messages.h"
#include "formats/format.h"

static struct error *parse_group_by(void *view, const char *text)
{
	return view_set_group_by(view, text);
}

static struct error *parse_pattern(void *list, const char *text)
{
	return *text ? view_add_pattern(list, text) : error_usage("the pattern is empty");
}

static struct error *parse_moment(const char *text, uint64_t *offset_ns, struct clock_time *clock)
{
	*clock = (struct clock_time){ 0 };
	return !*text              ? NULL
	       : strchr(text, ':') ? clock_time_parse(text, clock)
				   : text_parse_time(text, offset_ns);
}

static struct error *parse_time_range(void *field, const char *text)
{
	struct view *view = field;
	const char *comma = strchr(text, ',');

	if (!comma)
		return error_usage(
			"'%s' is not a time range; examples: '2,5', '1.5,', ',500ms' and '14:03,14:05'",
			text);

	AUTO_FREE char *from = xstrndup(text, comma - text);

	view->has_time = true;
	view->from_ns = 0;
	view->to_ns = UINT64_MAX;
	TRY(parse_moment(from, &view->from_ns, &view->from_clock));
	TRY(parse_moment(comma + 1, &view->to_ns, &view->to_clock));
	if (view->from_ns >= view->to_ns || clock_time_is_reversed(&view->from_clock, &view->to_clock))
		return error_usage("the range '%s' must end after it starts", text);
	return NULL;
}

static struct error *parse_min(void *field, const char *text)
{
	struct view *view = field;

	view->has_min_percent = true;
	TRY(option_percent(&view->min_percent, text));
	return view->min_percent <= 100 ? NULL : error_usage("'%s' is more than 100 percent", text);
}

static struct error *parse_processes(void *field, const char *text)
{
	struct view *view = field;

	if (!option_is_process_name(text))
		return option_numbers(&view->pids, text);
	/* After an empty $(pgrep ...), the profile takes the place of the value. */
	if (format_of_path(text) || text[0] == '/' || text[0] == '.')
		return error_usage("'%s' looks like a file, not like a pid or a process name", text);
	VEC_PUSH(&view->process_names, text);
	return NULL;
}

void view_options_warn(const struct view *view)
{
	const pattern_list *lists[] = { &view->focus, &view->only, &view->ignore, &view->hide, &view->own };

	for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
		VEC_EACH(pattern, lists[i]) {
			if (pattern->undecided)
				message_warning(
					"'%.200s' was too slow to try on %zu name%s, which counted as no match; use a simpler pattern",
					pattern->text, pattern->undecided,
					pattern->undecided == 1 ? "" : "s");
			pattern->undecided = 0;
		}
	}
}

static void warn_of_unused_own(const pattern_list *own)
{
	bool was_tried = false, has_matched = false;

	VEC_EACH(pattern, own) {
		was_tried |= pattern->was_tried;
		has_matched |= pattern->has_matched;
	}
	if (was_tried && !has_matched)
		message_warning("--own matches no function, source file or module");
}

static void release(void *view)
{
	warn_of_unused_own(&((struct view *)view)->own);
	view_options_warn(view);
	view_free(view);
}

#define FIELD(name) .offset = offsetof(struct view, name)

static const struct option_spec view_specs[] = {
	{ "group-by", 0, "KEYS",
	  "start each stack with these, separated by commas: host, container, cgroup, process (the default), cmdline, pid, thread, tid, cpu, state, module, activity, label (all of Go's pprof labels), label:KEY; or none",
	  .parse = parse_group_by },
	{ "focus", 0, "REGEX", "show only matching functions and what they call", parse_pattern, FIELD(focus),
	  .is_common = true },
	{ "only", 0, "REGEX", "keep only stacks that contain a matching function", parse_pattern, FIELD(only),
	  .is_common = true },
	{ "ignore", 0, "REGEX", "drop stacks that contain a matching function", parse_pattern,
	  FIELD(ignore) },
	{ "hide", 0, "REGEX", "remove matching frames; their time goes to the caller", parse_pattern,
	  FIELD(hide), .is_common = true },
	{ "own", 0, "REGEX", "in the summary, the program's own code is that with a matching name or path",
	  parse_pattern, FIELD(own) },
	{ "time", 0, "FROM,TO",
	  "keep only this time range, in seconds from the start or as clock times; FROM or TO may be empty",
	  .parse = parse_time_range },
	{ "value", 0, "NAME", "show this one of a profile's values, such as alloc_space or inuse_objects",
	  option_text, FIELD(value) },
	{ "invert", 0, NULL, "reverse the stacks: each function, then its callers", option_flag,
	  FIELD(invert) },
	{ "lines", 0, NULL, "split functions by source line", option_flag, FIELD(lines) },
	{ "no-inline", 0, NULL, "count inlined calls as part of their callers", option_flag,
	  FIELD(no_inline) },
	{ "keep-dispatch", 0, NULL, "show an interpreter's own frames, such as its evaluation loop",
	  option_flag, FIELD(keep_dispatch) },
	{ "min", 0, "PERCENT", "leave smaller nodes out of trees and graphs (default: 0.5 for tree and dot)",
	  .parse = parse_min },
	{ "collapse", 0, NULL, "add up identical stacks, and drop the sample times", option_flag,
	  FIELD(collapse) },
	{ 0 },
};

static const struct option_spec selection_specs[] = {
	{ "pid", 'p', "PID|NAME", "keep only these processes", .parse = parse_processes, .is_common = true },
	{ "tid", 't', "TID[,TID]", "keep only these threads", option_numbers, FIELD(tids) },
	{ "container", 0, "NAME|ID", "keep only this container or pod", option_text, FIELD(container),
	  .is_common = true },
	{ 0 },
};

const struct option_group view_options = { "View", view_specs, release };
const struct option_group selection_options = { "Selection", selection_specs, release };
