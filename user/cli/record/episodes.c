#include "cli/record/episodes.h"

#include <unistd.h>

#include "base/clock.h"
#include "cli/messages.h"
#include "cli/record/stats.h"
#include "reports/readable.h"

#define DEFAULT_BEFORE_NS (10 * NS_PER_SECOND)

struct error *episodes_prepare(struct episodes *episodes, uint64_t *window_ns)
{
	uint64_t *before_ns = &episodes->flight.before_ns;

	if (!triggers_any(&episodes->triggers))
		return *before_ns ? error_hint(error_usage("--before needs a trigger"),
					       "add one, such as --trigger cpu=1")
				  : NULL;
	*before_ns = *before_ns ?: DEFAULT_BEFORE_NS;
	*window_ns = flight_recorder_window_ns(*before_ns);
	return NULL;
}

struct error *episodes_watch(struct episodes *episodes, struct recorder *recorder)
{
	return triggers_any(&episodes->triggers)
		       ? trigger_watch_open(&episodes->watch, &episodes->triggers, recorder)
		       : NULL;
}

static int ms_until_due(const struct episodes *episodes)
{
	uint64_t passed_ms = (monotonic_ns() - episodes->watch.read_ns) / NS_PER_MS;

	return (int)(TRIGGER_INTERVAL_MS - MIN(passed_ms, TRIGGER_INTERVAL_MS));
}

int episodes_timeout_ms(const struct episodes *episodes, int timeout_ms)
{
	return episodes->watch.recorder ? ms_until_due(episodes) : timeout_ms;
}

static enum episode_change judge(struct episodes *episodes, bool has_signal)
{
	struct flight_recorder *flight = &episodes->flight;
	unsigned int fired = trigger_watch_judge(&episodes->watch), was_muted = flight->muted;
	enum episode_change change =
		flight_recorder_judge(flight, fired | (has_signal ? EVENT_TRIGGER : 0),
				      recorder_progress(episodes->watch.recorder).elapsed_ns);

	if (change != EPISODE_UNCHANGED && isatty(STDERR_FILENO))
		progress_clear();
	if (flight->muted & ~was_muted)
		message_note("a trigger has fired for a minute; it will count again once it has stopped");
	if (change != EPISODE_BEGAN)
		return change;
	fired &= ~flight->muted;

	AUTO_FREE char *seen = fired ? trigger_watch_describe(&episodes->watch, __builtin_ctz(fired)) : NULL;

	episodes->count++;
	message_note("triggered at %s by %s", readable_date(clock_ns(CLOCK_REALTIME)).text,
		     seen ?: "SIGUSR1");
	return change;
}

bool episodes_want_cut(struct episodes *episodes, bool has_signal)
{
	if (!episodes->watch.recorder)
		return has_signal;
	return (has_signal || !ms_until_due(episodes)) && judge(episodes, has_signal) == EPISODE_ENDED;
}

void episodes_take_window(struct episodes *episodes, struct recorded_window *window, size_t max_bytes)
{
	bool had_lacked_memory = episodes->flight.has_lacked_memory;

	if (!episodes->watch.recorder)
		return;
	/* An OOM kill may be what has ended the recording. */
	if (window->is_last)
		judge(episodes, false);
	window->profile = flight_recorder_add(&episodes->flight, window->profile, window->is_last, max_bytes);
	if (episodes->flight.has_lacked_memory && !had_lacked_memory)
		message_warning(
			"episodes will be shorter than asked for, because they may take only %zu MB; lower -F or --before",
			max_bytes >> 20);
	if (window->is_last && !episodes->count)
		message_note("no trigger fired, so no profile was written");
}

void episodes_close(struct episodes *episodes)
{
	trigger_watch_close(&episodes->watch);
	flight_recorder_free(&episodes->flight);
}
