/* Building a view from what the user typed. */
#include "profile/view.h"

#include "regex/regex.h"

/* As an expression, a pasted name such as [libfoo.so+0x1a40] would match nearly everything. */
static bool is_bracketed_name(const char *text)
{
	const char *close = strchr(text, ']');

	return text[0] == '[' && close && !close[1] && close - text > 2;
}

struct error *view_add_pattern(pattern_list *list, const char *text)
{
	struct regex *regex;

	TRY(regex_compile(text, &regex));
	if (is_bracketed_name(text))
		regex_free(TAKE(regex));
	VEC_PUSH(list, (struct pattern){ xstrdup(text), .regex = regex });
	return NULL;
}

bool view_matches(const pattern_list *list, const char *name)
{
	VEC_EACH(pattern, list) {
		enum regex_result result = strstr(name, pattern->text) ? REGEX_MATCH
					   : pattern->regex            ? regex_search(pattern->regex, name)
								       : REGEX_NO_MATCH;

		pattern->was_tried = true;
		pattern->has_matched |= result == REGEX_MATCH;
		if (result == REGEX_MATCH)
			return true;
		pattern->undecided += result == REGEX_TOO_SLOW;
	}
	return false;
}

static struct error *push_key(struct view *view, enum group_key key, const char *label_key, const char *name)
{
	for (size_t i = 0; i < view->key_count; i++)
		if (view->keys[i] == key && !strcmp(view->label_keys[i], label_key))
			return error_usage("the key '%s' is given twice", name);
	if (view->key_count == GROUP_KEY_COUNT)
		return error_usage("at most %d keys are allowed", GROUP_KEY_COUNT);
	if (strlen(label_key) >= MAX_LABEL_KEY_BYTES)
		return error_usage("a label's key may have at most %d bytes", MAX_LABEL_KEY_BYTES - 1);
	memcpy(view->label_keys[view->key_count], label_key, strlen(label_key) + 1);
	view->keys[view->key_count++] = key;
	return NULL;
}

static struct error *add_key(struct view *view, const char *name)
{
	static const char *const names[GROUP_KEY_COUNT] = {
		[GROUP_HOST] = "host",       [GROUP_CONTAINER] = "container",
		[GROUP_CGROUP] = "cgroup",   [GROUP_PROCESS] = "process",
		[GROUP_CMDLINE] = "cmdline", [GROUP_PID] = "pid",
		[GROUP_THREAD] = "thread",   [GROUP_TID] = "tid",
		[GROUP_CPU] = "cpu",         [GROUP_STATE] = "state",
		[GROUP_MODULE] = "module",   [GROUP_ACTIVITY] = "activity",
		[GROUP_LABEL] = "label",
	};
	CLEANUP(buffer_free) struct buffer known = { 0 };

	for (enum group_key key = 0; key < GROUP_KEY_COUNT; key++) {
		buffer_printf(&known, "%s%s", key ? "," : "", names[key]);
		if (!strcmp(name, names[key]))
			return push_key(view, key, "", name);
	}
	if (text_starts_with(name, "label:") && name[strlen("label:")])
		return push_key(view, GROUP_LABEL, name + strlen("label:"), name);
	return error_hint(error_usage("unknown key '%s'", name), "use any of %s,label:KEY, or none by itself",
			  buffer_text(&known));
}

struct error *view_set_group_by(struct view *view, const char *keys)
{
	AUTO_FREE char *copy = xstrdup(keys);

	view->has_group_by = true;
	view->key_count = 0;
	if (!strcmp(keys, "none"))
		return NULL;
	for (char *rest = copy; rest;) {
		const char *name = strsep(&rest, ",");

		TRY(add_key(view, name + strspn(name, " ")));
	}
	return NULL;
}

static void free_patterns(pattern_list *list)
{
	VEC_EACH(pattern, list) {
		if (pattern->regex)
			regex_free(pattern->regex);
		free(pattern->text);
	}
	VEC_FREE(list);
}

void view_free(struct view *view)
{
	VEC_FREE(&view->pids);
	VEC_FREE(&view->process_names);
	VEC_FREE(&view->tids);
	free_patterns(&view->focus);
	free_patterns(&view->only);
	free_patterns(&view->ignore);
	free_patterns(&view->hide);
	free_patterns(&view->own);
}
