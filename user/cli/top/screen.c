/* Draws top's panes with curses. */
#include "cli/top/screen.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/classify/task_reasons.h"
#include "profile/values.h"
#include "reports/readable.h"

#define HEADER_ROWS 2
#define FIGURE_COLUMNS 24
#define ESCAPE_DELAY_MS 30

enum colour_pair {
	PAIR_HEADING = 1,
	PAIR_ALARM
};

struct error *top_screen_check(void)
{
	if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))
		return NULL;
	return error_hint(
		error_new("top needs a terminal"),
		"use ssh -t or docker run -it, or print one screen with: ebprof -d 5 -f summary -o -");
}

void top_screen_close(void)
{
	if (stdscr && !isendwin())
		endwin();
}

/* endwin() is not safe in a handler, but the program is dying, and a raw terminal would hide the cause. */
static void restore_and_die(int signal_number)
{
	top_screen_close();
	raise(signal_number);
}

struct error *top_screen_open(void)
{
	static const int fatal[] = { SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL };
	struct sigaction action = { .sa_handler = restore_and_die, .sa_flags = SA_RESETHAND };

	if (!setlocale(LC_CTYPE, "") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
		setlocale(LC_CTYPE, "C.UTF-8");
	/* A server often lacks the description of the user's terminal. */
	if (!newterm(NULL, stdout, stdin) && !newterm("xterm", stdout, stdin))
		return error_hint(error_new("cannot find a description of this terminal"),
				  "install ncurses-base, or set TERM or TERMINFO");
	atexit(top_screen_close);
	for (size_t i = 0; i < ARRAY_LEN(fatal); i++)
		sigaction(fatal[i], &action, NULL);
	cbreak();
	noecho();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	if (has_colors() && !getenv("NO_COLOR") && start_color() == OK && use_default_colors() == OK) {
		init_pair(PAIR_HEADING, COLOR_CYAN, -1);
		init_pair(PAIR_ALARM, COLOR_RED, -1);
	}
	return NULL;
}

void top_screen_resize(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
		resize_term(size.ws_row, size.ws_col);
	clearok(curscr, true);
}

int top_screen_key(void)
{
	return getch();
}

/* Fills row `y` with clean text, cut or padded to the screen's width. */
static void put_row(size_t y, attr_t attributes, const char *text)
{
	size_t columns = COLS;
	size_t bytes = readable_fitting_bytes(text, &columns);

	attrset(attributes);
	mvprintw((int)y, 0, "%.*s%*s", (int)bytes, text, COLS - (int)columns, "");
}

/* Cores in use, threads in a wait, events a second, or live memory. */
static struct figure rate_of(const struct profile *profile, double weight)
{
	double seconds = MAX(profile_recorded_seconds(profile), 1e-3),
	       per_weight = readable_seconds_per_weight(profile);
	struct figure figure;

	if (profile_weight_is_live(profile))
		return readable_weight(profile, weight);
	if (profile_weighs_bytes(profile))
		return readable_bytes(weight / seconds);
	snprintf(figure.text, sizeof(figure.text), "%.*f", per_weight > 0 ? 2 : 0,
		 weight * (per_weight > 0 ? per_weight : 1) / seconds);
	return figure;
}

static const char *rate_title(const struct profile *profile)
{
	if (profile_weight_is_live(profile))
		return "In use";
	if (profile_measures_tasks(profile))
		return "Tasks";
	return profile->unit == UNIT_SAMPLES ? "Cores" : profile->unit == UNIT_EVENTS ? "Per sec" : "Threads";
}

static void draw_header(const struct top_state *state)
{
	const struct profile *profile = state->profile;
	CLEANUP(buffer_free) struct buffer line = { 0 };
	CLEANUP(buffer_free) struct buffer path = { 0 };

	buffer_puts(&line, state->is_paused ? "ebprof top  PAUSED  " : "ebprof top  ");
	if (!profile) {
		buffer_puts(&line, "waiting for the first samples");
		put_row(0, A_BOLD, buffer_text(&line));
		return;
	}
	readable_append_name(&line, profile_text(profile, profile->target), MAX(COLS - 64, 16));
	buffer_printf(&line, "  last %.0f s  %s: %s  %s samples, %s lost", profile_recorded_seconds(profile),
		      rate_title(profile), rate_of(profile, profile_total_weight(profile)).text,
		      readable_count((double)profile->stats.samples).text,
		      readable_count((double)profile->stats.lost).text);
	put_row(0, A_BOLD, buffer_text(&line));

	buffer_puts(&path, "all");
	VEC_EACH(choice, &state->query.choices) {
		buffer_puts(&path, choice->pane == PANE_CALLERS ? " < " : " / ");
		readable_append_name(&path, choice->name, 40);
	}
	buffer_truncate(&line, 0);
	readable_append_name(&line, buffer_text(&path), COLS);
	put_row(1, A_NORMAL, buffer_text(&line));
}

static void draw_footer(const struct top_state *state)
{
	CLEANUP(buffer_free) struct buffer line = { 0 };

	if (state->notice) {
		text_append_clean(&line, state->notice);
	} else if (state->is_typing || state->search.len) {
		buffer_puts(&line, "Search: ");
		text_append_clean(&line, buffer_text(&state->search));
		buffer_puts(&line, state->is_typing ? "_   Enter keep  Esc clear" : "   Esc clear  / change");
	} else {
		buffer_puts(
			&line,
			"q quit  Enter open  Esc back  Tab pane  / find  p pause  s save  t sort  n names");
	}
	put_row(LINES - 1, A_REVERSE, buffer_text(&line));
}

static void draw_cells(size_t y, attr_t attributes, const char *const figures[3], const struct top_row *row,
		       size_t name_columns)
{
	CLEANUP(buffer_free) struct buffer line = { 0 };

	buffer_printf(&line, "%6s %7s %7s  ", figures[0], figures[1], figures[2]);
	readable_append_cell(&line, row->name, name_columns);
	buffer_puts(&line, "  ");
	text_append_clean(&line, row->detail);
	put_row(y, attributes, buffer_text(&line));
}

/* `height` includes the heading. */
static void draw_pane(const struct top_state *state, enum top_pane pane, size_t y, size_t height)
{
	static const struct top_row headings[PANE_COUNT] = {
		[PANE_CONTAINERS] = { .name = "Container", .detail = "" },
		[PANE_PROCESSES] = { .name = "Process", .detail = "Pid" },
		[PANE_FUNCTIONS] = { .name = "Function", .detail = "Module" },
		[PANE_CALLERS] = { .name = "Caller", .detail = "Module" },
	};
	static const struct top_row group_heading = { .name = "Group", .detail = "" };
	bool is_grouped = pane == PANE_PROCESSES && state->query.shape.has_group_by;
	const top_row_list *list = &state->rows.panes[pane];
	size_t room = MAX(COLS - FIGURE_COLUMNS, 24), cursor = pane == state->pane ? state->cursor : 0;
	size_t name_columns =
		pane < PANE_FUNCTIONS && !is_grouped ? MAX(room / 4, 15) : room - MIN(room / 3, 26);
	size_t first = cursor + 2 > height ? cursor + 2 - height : 0;
	bool has_total = pane == PANE_FUNCTIONS;

	draw_cells(y, A_BOLD | COLOR_PAIR(PAIR_HEADING),
		   (const char *[]){ has_total ? "Self" : "Share", rate_title(state->profile),
				     has_total ? "Total" : "" },
		   is_grouped ? &group_heading : &headings[pane], name_columns);
	for (size_t i = first; i < list->len && i - first + 1 < height; i++) {
		const struct top_row *row = &list->items[i];
		struct figure share = readable_share(row->self, state->rows.weight);
		struct figure rate = rate_of(state->profile, row->self);
		struct figure total = readable_share(row->total, state->rows.weight);

		draw_cells(y + 1 + i - first,
			   (pane == state->pane && i == cursor ? A_REVERSE : A_NORMAL) |
				   (row->is_alarming ? COLOR_PAIR(PAIR_ALARM) : 0),
			   (const char *[]){ share.text, rate.text, has_total ? total.text : "" }, row,
			   name_columns);
	}
}

/* The last pane takes what the others leave, and each of those at most a quarter. */
static size_t draw_panes(const struct top_state *state)
{
	size_t y = HEADER_ROWS, end = MAX(LINES - 1, HEADER_ROWS), page = 1;
	enum top_pane last = PANE_COUNT - 1;

	while (last > 0 && !state->rows.panes[last].len)
		last--;
	if (!state->rows.panes[last].len && end > y + 1)
		put_row(y + 1, A_NORMAL,
			state->search.len        ? "Nothing matches."
			: state->rows.weight > 0 ? "No callers."
						 : "No samples.");
	for (enum top_pane pane = 0; pane <= last && y + 2 < end; pane++) {
		size_t len = state->rows.panes[pane].len;
		size_t height = pane == last ? end - y - 1 : MIN(len + 1, MAX((end - HEADER_ROWS) / 4, 2));

		if (!len)
			continue;
		draw_pane(state, pane, y + 1, height);
		page = pane == state->pane ? height - 1 : page;
		y += height + 1;
	}
	return page;
}

size_t top_screen_draw(const struct top_state *state)
{
	attrset(A_NORMAL);
	erase();
	draw_header(state);

	size_t page = state->profile ? draw_panes(state) : 1;

	draw_footer(state);
	refresh();
	return page;
}
