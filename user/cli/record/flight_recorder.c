#include "cli/record/flight_recorder.h"

#include "base/clock.h"
#include "profile/merge.h"

#define QUIET_NS (2 * NS_PER_SECOND)
#define MAX_EPISODE_NS (60 * NS_PER_SECOND)
#define MIN_WINDOW_NS (200 * NS_PER_MS)
#define WINDOWS_BEFORE 10

uint64_t flight_recorder_window_ns(uint64_t before_ns)
{
	return MAX(before_ns / WINDOWS_BEFORE, MIN_WINDOW_NS);
}

/* The triggers that have not been quiet. */
static unsigned int recent(const struct flight_recorder *flight, uint64_t now_ns)
{
	unsigned int triggers = 0;

	for (unsigned int i = 0; i < MAX_TRIGGERS; i++)
		if (flight->fired_ns[i] && now_ns < flight->fired_ns[i] + QUIET_NS)
			triggers |= 1U << i;
	return triggers;
}

enum episode_change flight_recorder_judge(struct flight_recorder *flight, unsigned int fired, uint64_t now_ns)
{
	for (unsigned int i = 0; i < MAX_TRIGGERS; i++)
		if (fired & (1U << i))
			flight->fired_ns[i] = MAX(now_ns, 1);
	flight->muted &= recent(flight, now_ns);
	if (flight->phase != PHASE_OPEN && (fired & ~flight->muted)) {
		bool is_new = flight->phase == PHASE_WAITING;

		flight->phase = PHASE_OPEN;
		flight->opened_ns = is_new ? now_ns : flight->opened_ns;
		return is_new ? EPISODE_BEGAN : EPISODE_UNCHANGED;
	}
	if (flight->phase != PHASE_OPEN ||
	    ((recent(flight, now_ns) & ~flight->muted) && now_ns - flight->opened_ns < MAX_EPISODE_NS))
		return EPISODE_UNCHANGED;
	flight->phase = PHASE_CLOSING;
	flight->closed_ns = now_ns;
	flight->muted = recent(flight, now_ns) & ~EVENT_TRIGGER;
	return EPISODE_ENDED;
}

static size_t held_bytes(const struct flight_recorder *flight)
{
	size_t bytes = 0;

	VEC_EACH(window, &flight->windows) {
		bytes += profile_table_bytes(window->profile) +
			 window->profile->samples.capacity * sizeof(struct profile_sample);
		VEC_EACH(string, &window->profile->strings.strings)
			bytes += string->len + 2 * sizeof(*string);
	}
	return bytes;
}

static void drop_oldest(struct flight_recorder *flight)
{
	profile_free(flight->windows.items->profile);
	memmove(flight->windows.items, flight->windows.items + 1,
		--flight->windows.len * sizeof(*flight->windows.items));
}

static struct profile *join(struct flight_recorder *flight)
{
	struct profile *sum = TAKE(flight->windows.items->profile);
	CLEANUP(merger_free) struct merger merger;

	merger_init(&merger, sum);
	/* The windows of one recording measure the same thing, so merging cannot fail. */
	for (drop_oldest(flight); flight->windows.len; drop_oldest(flight))
		error_free(merger_add(&merger, flight->windows.items->profile));
	merger_finish(&merger);
	return sum;
}

struct profile *flight_recorder_add(struct flight_recorder *flight, struct profile *window, bool is_last,
				    size_t max_bytes)
{
	uint64_t event_ns = flight->phase == PHASE_WAITING ? flight->held_until_ns + window->duration_ns
							   : flight->opened_ns;

	flight->held_until_ns += window->duration_ns;
	VEC_PUSH(&flight->windows, (struct held_window){ window, flight->held_until_ns });
	while (flight->windows.len > 1 && flight->windows.items->end_ns + flight->before_ns <= event_ns)
		drop_oldest(flight);

	/* Half of the memory is left for the episode itself. */
	while (flight->phase == PHASE_WAITING && flight->windows.len > 1 &&
	       held_bytes(flight) > max_bytes / 2) {
		flight->has_lacked_memory = true;
		drop_oldest(flight);
	}
	if (flight->phase == PHASE_WAITING)
		return NULL;

	bool has_ended = flight->phase == PHASE_CLOSING && flight->held_until_ns >= flight->closed_ns;
	bool is_full = held_bytes(flight) > max_bytes && flight->held_until_ns >= flight->opened_ns;

	if (!has_ended && !is_full && !is_last)
		return NULL;
	flight->has_lacked_memory |= is_full;
	if (flight->phase == PHASE_OPEN)
		flight->muted = recent(flight, flight->held_until_ns) & ~EVENT_TRIGGER;
	flight->phase = PHASE_WAITING;
	return join(flight);
}

void flight_recorder_free(struct flight_recorder *flight)
{
	while (flight->windows.len)
		drop_oldest(flight);
	VEC_FREE(&flight->windows);
}
