/*
 * A view of a profile is applied in two steps. view_filter() chooses samples and frames, and returns another
 * profile. branches.h turns a profile into the weighted paths that most writers print.
 */
#pragma once

#include "base/text.h"
#include "profile/profile.h"
#include "profile/time/clock_time.h"

enum group_key {
	GROUP_HOST,
	GROUP_CONTAINER,
	GROUP_CGROUP,
	GROUP_PROCESS,
	GROUP_CMDLINE,
	GROUP_PID,
	GROUP_THREAD,
	GROUP_TID,
	GROUP_CPU,
	GROUP_STATE,
	GROUP_MODULE,
	GROUP_ACTIVITY,
	GROUP_LABEL,
	GROUP_KEY_COUNT,
};

#define MAX_LABEL_KEY_BYTES 80

/* A name matches if any pattern is found in it, as an extended regular expression or as plain text. */
struct pattern {
	char *text;
	struct regex *regex; /* NULL if only the text counts */
	size_t undecided;    /* names on which the expression was too slow, and so did not match */
	bool was_tried;
	bool has_matched;
};

typedef VEC(struct pattern) pattern_list;

/* Zero is the default view. */
struct view {
	/* Filters. */
	const char *value; /* the type of the value that becomes the weight; or NULL */
	number_list pids;  /* a process may have one of these, or one of the names; both are empty for all */
	VEC(const char *) process_names;
	number_list tids;
	const char *container; /* a name, a pod, or the start of an id */
	pattern_list focus;
	pattern_list only;
	pattern_list ignore;
	pattern_list hide;
	bool has_time;
	uint64_t from_ns;
	uint64_t to_ns;
	struct clock_time from_clock; /* if given, in place of `from_ns` */
	struct clock_time to_clock;
	bool no_inline;
	bool keep_dispatch;
	bool collapse;

	/* Shape. */
	bool has_group_by; /* if not, the one key is GROUP_PROCESS */
	size_t key_count;
	enum group_key keys[GROUP_KEY_COUNT];
	char label_keys[GROUP_KEY_COUNT]
		       [MAX_LABEL_KEY_BYTES]; /* beside each GROUP_LABEL; "" for all labels */
	bool invert;
	bool lines;
	bool has_min_percent; /* if not, each writer has its own default */
	double min_percent;
	pattern_list own; /* what the summary takes for the program's own code; empty for the usual rules */
};

struct error *view_add_pattern(pattern_list *list, const char *text);
bool view_matches(const pattern_list *list, const char *name);

/* Parses "process,tid" or "none". */
struct error *view_set_group_by(struct view *view, const char *keys);
bool view_groups_by(const struct view *view, enum group_key key); /* by an explicit key */
void view_free(struct view *view);

/* An error if the view has a time range or a value that cannot be applied to the profile. */
struct error *view_check(const struct view *view, const struct profile *profile);

/* A shallow copy, in which `from_ns` and `to_ns` stand for the clock times too. */
struct view view_with_offsets(const struct view *view, const struct profile *profile);

static inline bool view_selects_threads(const struct view *view)
{
	return view->pids.len || view->process_names.len || view->tids.len || view->container;
}

/* Whether it keeps only some threads, or only some of the time. */
static inline bool view_narrows_target(const struct view *view)
{
	return view_selects_threads(view) || view->has_time;
}

/* Whether view_filter() could change anything. If not, the copy can be saved. */
bool view_has_filters(const struct view *view, const struct profile *profile);

/*
 * A new profile, which holds only what its samples use. Hiding frames never changes a total, so a stack may
 * become empty. A time range drops the samples that have no times, cuts waits to fit, and becomes the new
 * profile's window. A value that the profile lacks is ignored.
 */
NEVER_NULL struct profile *view_filter(const struct profile *profile, const struct view *view);

/*
 * For a viewer that knows nothing of views: a copy whose stacks have the shape that the view asks for. Only
 * explicit keys add leading frames. NULL if there is nothing to change.
 */
struct profile *view_reshape(const struct profile *profile, const struct view *view);

/* Appends the cleaned name of a frame of `names`: "parse", or with a line "parse (json.c:120)". */
void view_append_frame_name(struct buffer *buffer, const struct profile *names, frame_id id);

/* Appends "web", "shop/cart-7d9f/app" for one in a pod, the short id of a nameless one, or "[host]" for 0. */
void view_append_container_name(struct buffer *label, const struct profile *profile, container_id id);
