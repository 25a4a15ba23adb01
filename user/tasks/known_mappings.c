#include "tasks/known_mappings.h"

#include "base/hash.h"
#include "tasks/copied_text.h"

/* Unmapping is never reported, so a process that maps without end would fill our memory. */
#define MAX_MAPPINGS 8192
#define MAX_UNSAMPLED_MAPPINGS 512
/* With more mappings than this, the holes between generated code count as generated code. */
#define MAX_SEPARATE_MAPPINGS 256

static size_t count_of(const struct process *process)
{
	return process->space.live.len + process->space.dead.len;
}

/* Until /proc has been read, a hole may hold a file. */
static void join_if_crowded(struct process *process)
{
	if (!process->is_fully_known ||
	    process->space.live.len < MAX_SEPARATE_MAPPINGS + 2 * process->joined_count)
		return;
	address_space_join_anonymous(&process->space);
	process->joined_count = process->space.live.len;
}

/* First goes what no sample has needed. What stays is still exact, since no event was lost. */
void known_mappings_make_room(struct process *process, uint64_t time_ns)
{
	size_t limit = process->start_stack ? MAX_MAPPINGS + 2 * process->read_count : MAX_UNSAMPLED_MAPPINGS;

	if (count_of(process) < limit)
		return;
	address_space_drop_unsampled(&process->space);
	process->is_fully_known = false;
	process->known_since_ns = MAX(process->known_since_ns, time_ns);
	if (count_of(process) >= limit / 2)
		known_mappings_distrust(process, time_ns + 1, false);
}

void known_mappings_add(struct process *process, struct mapping_report report, uint64_t time_ns)
{
	uint64_t file_key = hash_bytes(report.path, strlen(report.path), report.inode);

	if (process->awaits_program)
		process->program_key = file_key;
	process->awaits_program = false;
	report.is_program = file_key == process->program_key;
	address_space_map(&process->space, &report, time_ns);
	join_if_crowded(process);
}

void known_mappings_distrust(struct process *process, uint64_t time_ns, bool keeps_permanent)
{
	address_space_distrust(&process->space, time_ns, keeps_permanent);
	process->is_fully_known = false;
	process->joined_count = 0;
	process->known_since_ns = MAX(process->known_since_ns, time_ns);
	process->lost_ns = MAX(process->lost_ns, time_ns);
}

void known_mappings_check(struct process *process, const event_gaps *gaps, uint64_t time_ns,
			  uint64_t layout_mark, bool is_same_program)
{
	if (time_ns <= process->checked_ns)
		return;

	uint64_t gap_end_ns = event_gaps_end_before(gaps, time_ns);
	bool may_have_changed =
		gap_end_ns > process->checked_ns && (!layout_mark || layout_mark != process->layout_mark);

	process->layout_mark = layout_mark;
	process->checked_ns = time_ns;
	/* Permanent mappings that were kept inside a gap still depend on there being no lost exec. */
	if (!may_have_changed || (is_same_program && gap_end_ns <= process->distrusted_ns))
		return;
	known_mappings_distrust(process, gap_end_ns, is_same_program);
	process->distrusted_ns = gap_end_ns;
	process->lost_ns = MAX(process->lost_ns, time_ns);
}

void known_mappings_fill(struct process *process, const event_gaps *gaps, struct maps_snapshot *snapshot)
{
	uint64_t gap_end_ns = event_gaps_end_before(gaps, UINT64_MAX);
	uint64_t since_ns = MAX(process->known_since_ns, gap_end_ns);
	/* An exec may be among the lost events, and without ASLR the stack would not show it. */
	uint64_t permanent_since_ns = snapshot->has_same_name ? 0 : gap_end_ns;

	copied_text_suspect(&snapshot->lines, snapshot->program);
	VEC_EACH(line, &snapshot->lines) {
		line->report.is_program = snapshot->program && !strcmp(line->report.path, snapshot->program);
		if (line->is_executable)
			address_space_fill(&process->space, &line->report,
					   mapping_report_is_permanent(&line->report) ? permanent_since_ns
										      : since_ns);
	}
	process->is_fully_known = true;
	process->lost_ns = MAX(process->lost_ns, gap_end_ns);
	join_if_crowded(process);
	process->read_count = process->space.live.len;
}
