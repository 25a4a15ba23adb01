/* --push and --otlp: their options, and pushing a recording's windows. Without them, every call here does
 * nothing. */
#pragma once

#include "cli/options.h"
#include "export/otlp.h"
#include "export/push.h"
#include "export/pyroscope.h"
#include "profile/view.h"

struct push_settings {
	const char *url;      /* NULL without --push */
	const char *otlp_url; /* NULL without --otlp */
	push_labels labels;
	const char *token_file;
	const char *user;
	const char *password_file;
	const char *tenant;
	const char *ca_file;

	struct otlp_settings otlp;
	struct pusher *pusher;
	bool has_left_out_labels;
};

/* For a struct push_settings. */
extern const struct option_group push_options;

static inline bool pushing_is_wanted(const struct push_settings *push)
{
	return push->url || push->otlp_url;
}

/*
 * Refuses windows that will be too old for the server when they end, and says so if they may be. Each length
 * is 0 if it has no limit.
 */
struct error *pushing_check_window(const struct push_settings *push, uint64_t window_ns,
				   uint64_t duration_ns);

/* Call before sampling, and before a command is launched: it takes the secrets out of the environment. */
struct error *pushing_start(struct push_settings *push);

/* Queues a window under the view's filters, and warns of any new problem with a server. Never blocks. */
void pushing_submit(struct push_settings *push, const struct profile *profile, const struct view *view);

/* Sends what is still queued, then prints and returns how many windows were sent and dropped. */
struct push_counts pushing_finish(struct push_settings *push);
