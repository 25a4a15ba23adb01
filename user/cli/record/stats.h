/* A recording's stats for the user: the progress line, the closing line and --stats. */
#pragma once

#include "export/push.h"
#include "record/recorder.h"

/* Rewrites the line in place. For a terminal. */
void progress_show(const struct record_progress *progress, uint64_t duration_ns);
void progress_clear(void);

/* Any warnings, then the closing line. */
/* With `follows_summary`, it leaves out what the summary has just shown. */
void stats_print(const struct stats *stats, const struct record_settings *settings, bool follows_summary);

/* `pushed` is NULL without --push. */
struct error *stats_save(const struct stats *stats, const struct push_counts *pushed, const char *path);
