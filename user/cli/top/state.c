/* Moves the cursor, drills in and out, and keeps the rows up to date with both. */
#include "cli/top/state.h"

#include <curses.h>

#define KEY_ESCAPE 27
#define KEY_RUBOUT 127
#define MAX_SEARCH_BYTES 200

static const struct top_row *row_at_cursor(const struct top_state *state)
{
	const top_row_list *list = &state->rows.panes[state->pane];

	return state->cursor < list->len ? &list->items[state->cursor] : NULL;
}

/* To the next pane that has rows, if there is one. */
static void switch_pane(struct top_state *state, size_t step)
{
	for (size_t tries = 0; tries < PANE_COUNT; tries++) {
		state->pane = (state->pane + step) % PANE_COUNT;
		if (state->rows.panes[state->pane].len)
			break;
	}
	state->cursor = 0;
	state->follows_row = false;
}

/* Puts the cursor on the row of `key`, if that is given and still there. */
static void rebuild(struct top_state *state, const char *key)
{
	AUTO_FREE char *wanted = key ? xstrdup(key) : NULL;
	const top_row_list *list = &state->rows.panes[state->pane];

	if (!state->profile)
		return;
	state->query.search = buffer_text(&state->search);
	top_rows_build(&state->rows, state->profile, &state->query);
	if (!list->len) {
		switch_pane(state, 1);
		return;
	}
	state->cursor = MIN(state->cursor, list->len - 1);
	for (size_t i = 0; wanted && i < list->len; i++) {
		if (strcmp(list->items[i].key, wanted) == 0)
			state->cursor = i;
	}
}

static void update_rows(struct top_state *state)
{
	const struct top_row *row = row_at_cursor(state);

	rebuild(state, row && state->follows_row ? row->key : NULL);
}

void top_state_show(struct top_state *state, struct profile *profile)
{
	profile_free(state->profile);
	state->profile = profile;
	update_rows(state);
}

static void move_cursor(struct top_state *state, ptrdiff_t rows)
{
	ptrdiff_t last = (ptrdiff_t)state->rows.panes[state->pane].len - 1;

	state->cursor = MAX(MIN((ptrdiff_t)state->cursor + rows, last), 0);
	state->follows_row = true;
}

static void drill_in(struct top_state *state)
{
	const struct top_row *row = row_at_cursor(state);

	if (!row)
		return;
	VEC_PUSH(&state->query.choices,
		 (struct top_choice){ state->pane, xstrdup(row->key), xstrdup(row->name) });
	buffer_truncate(&state->search, 0);
	state->pane = MIN(state->pane + 1, PANE_CALLERS);
	state->cursor = 0;
	state->follows_row = false;
	rebuild(state, NULL);
}

static void go_back(struct top_state *state)
{
	if (state->search.len) {
		buffer_truncate(&state->search, 0);
		update_rows(state);
	} else if (state->query.choices.len) {
		struct top_choice choice = state->query.choices.items[--state->query.choices.len];

		state->pane = choice.pane;
		state->follows_row = true;
		rebuild(state, choice.key);
		free(choice.key);
		free(choice.name);
	}
}

static bool is_enter(int key)
{
	return key == '\n' || key == '\r' || key == KEY_ENTER;
}

static bool is_backspace(int key)
{
	return key == KEY_BACKSPACE || key == KEY_RUBOUT || key == '\b';
}

static void type(struct top_state *state, int key)
{
	size_t len = state->search.len;

	state->is_typing = !is_enter(key) && key != KEY_ESCAPE;
	if (key == KEY_ESCAPE) {
		buffer_truncate(&state->search, 0);
	} else if (is_backspace(key)) {
		while (len && (state->search.data[--len] & 0xc0) == 0x80)
			;
		buffer_truncate(&state->search, len);
	} else if (key >= ' ' && key <= UINT8_MAX && len < MAX_SEARCH_BYTES) {
		buffer_putc(&state->search, (char)key);
	}
	update_rows(state);
}

static void navigate(struct top_state *state, int key, ptrdiff_t page)
{
	if (is_enter(key) || key == KEY_RIGHT || key == 'l')
		drill_in(state);
	else if (is_backspace(key) || key == KEY_ESCAPE || key == KEY_LEFT || key == 'h')
		go_back(state);
	else if (key == '\t' || key == KEY_BTAB)
		switch_pane(state, key == '\t' ? 1 : PANE_COUNT - 1);
	else if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE)
		move_cursor(state, key == KEY_NPAGE ? page : 1);
	else if (key == KEY_UP || key == 'k' || key == KEY_PPAGE)
		move_cursor(state, key == KEY_PPAGE ? -page : -1);
	else if (key == KEY_HOME || key == KEY_END)
		move_cursor(state, key == KEY_HOME ? -INT32_MAX : INT32_MAX);
}

enum top_request top_state_press(struct top_state *state, int key, size_t page)
{
	free(TAKE(state->notice));
	if (state->is_typing) {
		type(state, key);
		return TOP_REDRAW;
	}
	switch (key) {
	case 'q':
		return TOP_QUIT;
	case 's':
		return TOP_SAVE;
	case '/':
		state->is_typing = true;
		break;
	case 'p':
	case ' ':
		state->is_paused = !state->is_paused;
		break;
	case 'n':
	case 't':
		*(key == 'n' ? &state->query.by_name : &state->query.by_total) ^= true;
		update_rows(state);
		break;
	default:
		navigate(state, key, (ptrdiff_t)page);
	}
	return TOP_REDRAW;
}

void top_state_free(struct top_state *state)
{
	VEC_EACH(choice, &state->query.choices) {
		free(choice->key);
		free(choice->name);
	}
	VEC_FREE(&state->query.choices);
	top_rows_free(&state->rows);
	profile_free(state->profile);
	buffer_free(&state->search);
	free(state->notice);
}
