/* The terminal of `top`. */
#pragma once

#include "base/error.h"
#include "cli/top/state.h"

/* Fails without touching the terminal if it cannot hold a full-screen program. */
struct error *top_screen_check(void);

/* From here on the terminal is restored even if the program crashes or runs out of memory. */
struct error *top_screen_open(void);
void top_screen_close(void);

/* Takes the terminal's present size. */
void top_screen_resize(void);

/* Returns how many rows the cursor's pane shows. */
size_t top_screen_draw(const struct top_state *state);

/* The next key, or -1 if none is waiting. */
int top_screen_key(void);
