/* Where the user of `top` is, and what the keys do. */
#pragma once

#include "base/buffer.h"
#include "cli/top/rows.h"

/* Zero is the first screen, before any profile has come. */
struct top_state {
	struct profile *profile; /* the profile on the screen, or NULL */
	struct top_query query;
	struct top_rows rows;
	enum top_pane pane;
	size_t cursor;
	bool follows_row; /* the user moved the cursor, so it stays on its row when the order changes */
	struct buffer search;
	bool is_typing;
	bool is_paused;
	char *notice; /* shown in place of the keys until the next key; or NULL */
};

enum top_request {
	TOP_REDRAW,
	TOP_SAVE,
	TOP_QUIT,
};

/* Takes ownership of the profile. */
void top_state_show(struct top_state *state, struct profile *profile);

/* `key` is as getch() gives it; `page` is how many rows the cursor's pane shows. */
enum top_request top_state_press(struct top_state *state, int key, size_t page);
void top_state_free(struct top_state *state);
