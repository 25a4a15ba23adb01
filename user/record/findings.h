/* Problems that a window had in single modules. They add up over windows, so a hint can speak for all. */
#pragma once

#include "base/buffer.h"

#define MAX_FINDINGS 12
#define NOTABLE_UNNAMED 0.05 /* a smaller share of frames without names gets no hint */

enum finding_kind {
	FINDING_STOPS, /* the first four count samples */
	FINDING_HIDDEN_INLINES,
	FINDING_HIDDEN_TASKS, /* --async would show them */
	FINDING_UNSEEN_TASKS,
	FINDING_UNNAMED,     /* the rest count frames */
	FINDING_HIDDEN_CODE, /* the user's own functions are missing, though they are few of the frames */
	FINDING_MISSING_DETAIL,
};

struct finding {
	enum finding_kind kind;
	uint64_t count; /* 0 for an empty place */
	char text[340]; /* with its fix */
};

/* The largest findings. Zero is empty. */
struct findings {
	struct finding items[MAX_FINDINGS];
};

/* `fix` may be NULL. */
PRINTF_LIKE(5, 6)
void findings_note(struct findings *findings, enum finding_kind kind, uint64_t count, const char *fix,
		   const char *format, ...);

void findings_add(struct findings *sum, const struct findings *window);
