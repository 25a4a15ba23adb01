#include "symbols/jit/writer.h"

#define USUAL_LAG_TICKS 2

/* Some file systems keep whole seconds. */
static uint64_t rounding_ns(const struct stat *status)
{
	return status->st_mtim.tv_nsec ? 0 : NS_PER_SECOND;
}

struct write_time write_time_of(const struct stat *status)
{
	uint64_t unix_now_ns = clock_ns(CLOCK_REALTIME), now_ns = monotonic_ns();
	uint64_t age_ns = unix_now_ns - MIN(timespec_to_ns(status->st_mtim), unix_now_ns);
	uint64_t earliest_ns = now_ns - MIN(age_ns, now_ns);

	return (struct write_time){ earliest_ns,
				    MIN(earliest_ns + rounding_ns(status) + MAX_FILE_TIME_LAG_NS, now_ns) };
}

/* A write in the program's first tick looks like one just before it. That matters only after another JIT. */
bool jit_writer_came_after(const struct jit_writer *writer, const struct stat *status)
{
	uint64_t written_ns = write_time_of(status).earliest_ns;
	struct timespec tick;

	clock_getres(CLOCK_REALTIME_COARSE, &tick);
	return written_ns + rounding_ns(status) + USUAL_LAG_TICKS * timespec_to_ns(tick) + NS_PER_MS <
		       writer->start_ns ||
	       written_ns < writer->earlier_jit_ns;
}

uint64_t jit_writer_owns_until_ns(const struct jit_writer *writer)
{
	uint64_t ended_ns = writer->ended_ns, replaced_ns = writer->replaced_ns, alive_ns = writer->alive_ns;
	/* A JVM writes its map as it exits. */
	uint64_t until_ns = MAX(alive_ns, ended_ns ? ended_ns + MAX_FILE_TIME_LAG_NS : 0);

	return replaced_ns ? MIN(until_ns, replaced_ns) : until_ns;
}
