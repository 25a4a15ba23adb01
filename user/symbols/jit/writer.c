#include "symbols/jit/writer.h"

/* File times lag by up to two ticks, and by more if the CPU that keeps the time is held up. */
#define USUAL_LAG_TICKS 2
#define MAX_LAG_NS (30 * NS_PER_MS)
#define START_STACK_FIELD 28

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
				    MIN(earliest_ns + rounding_ns(status) + MAX_LAG_NS, now_ns) };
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

void jit_writer_note_alive(struct jit_writer *writer, uint64_t time_ns)
{
	for (uint64_t known_ns = writer->alive_ns; known_ns < time_ns;)
		if (atomic_compare_exchange_weak(&writer->alive_ns, &known_ns, time_ns))
			break;
}

/* An exec gives the process a stack at another address. */
static bool has_same_stack(const struct jit_writer *writer, uint32_t tid)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	if (!writer->host || !writer->host->read_task_file(writer->host, tid, "stat", &text))
		return false;

	const char *before_field = strrchr(buffer_text(&text), ')'); /* the end of field 2 */

	for (int field = 2; before_field && field < START_STACK_FIELD; field++)
		before_field = strchr(before_field + 1, ' ');
	return before_field && strtoull(before_field, NULL, 10) == writer->start_stack;
}

void jit_writer_check_alive(struct jit_writer *writer)
{
	uint64_t now_ns = monotonic_ns();

	if (!writer->replaced_ns &&
	    (has_same_stack(writer, writer->pid) || has_same_stack(writer, writer->sampled_tid)))
		jit_writer_note_alive(writer, now_ns);
}

uint64_t jit_writer_owns_until_ns(const struct jit_writer *writer)
{
	uint64_t ended_ns = writer->ended_ns, replaced_ns = writer->replaced_ns, alive_ns = writer->alive_ns;
	/* A JVM writes its map as it exits. */
	uint64_t until_ns = MAX(alive_ns, ended_ns ? ended_ns + MAX_LAG_NS : 0);

	return replaced_ns ? MIN(until_ns, replaced_ns) : until_ns;
}
