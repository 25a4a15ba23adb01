/* Building a view from what the user typed. */
#include "profile/view.h"

struct error *view_add_pattern(pattern_list *list, const char *text)
{
	AUTO_FREE regex_t *regex = NEW(regex_t);
	int code = regcomp(regex, text, REG_EXTENDED | REG_NOSUB);

	if (code) {
		char cause[128];

		regerror(code, regex, cause, sizeof(cause));
		return error_hint(error_usage("'%s' is not a regular expression: %s", text, cause),
				  "put a backslash before each of ( ) [ { * + ? that stands for itself");
	}
	VEC_PUSH(list, (struct pattern){ xstrdup(text), TAKE(regex) });
	return NULL;
}

/* As an expression, a pasted name such as [libfoo.so+0x1a40] would match nearly everything. */
static bool is_bracketed_name(const char *text)
{
	const char *close = strchr(text, ']');

	return text[0] == '[' && close && !close[1] && close - text > 2;
}

bool view_matches(const pattern_list *list, const char *name)
{
	VEC_EACH(pattern, list) {
		if (strstr(name, pattern->text))
			return true;
		if (!is_bracketed_name(pattern->text) && !regexec(pattern->regex, name, 0, NULL, 0))
			return true;
	}
	return false;
}

static struct error *add_key(struct view *view, const char *name)
{
	static const char *const names[GROUP_KEY_COUNT] = {
		[GROUP_HOST] = "host",       [GROUP_CONTAINER] = "container",
		[GROUP_CGROUP] = "cgroup",   [GROUP_PROCESS] = "process",
		[GROUP_CMDLINE] = "cmdline", [GROUP_PID] = "pid",
		[GROUP_THREAD] = "thread",   [GROUP_TID] = "tid",
		[GROUP_CPU] = "cpu",         [GROUP_STATE] = "state",
		[GROUP_MODULE] = "module",
	};
	CLEANUP(buffer_free) struct buffer known = { 0 };

	for (enum group_key key = 0; key < GROUP_KEY_COUNT; key++) {
		buffer_printf(&known, "%s%s", key ? "," : "", names[key]);
		if (strcmp(name, names[key]) != 0)
			continue;
		for (size_t i = 0; i < view->key_count; i++)
			if (view->keys[i] == key)
				return error_usage("the key '%s' is given twice", name);
		view->keys[view->key_count++] = key;
		return NULL;
	}
	return error_hint(error_usage("unknown key '%s'", name), "use any of %s, or none by itself",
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
		regfree(pattern->regex);
		free(pattern->regex);
		free(pattern->text);
	}
	VEC_FREE(list);
}

void view_free(struct view *view)
{
	VEC_FREE(&view->pids);
	VEC_FREE(&view->tids);
	free_patterns(&view->focus);
	free_patterns(&view->only);
	free_patterns(&view->ignore);
	free_patterns(&view->hide);
}
