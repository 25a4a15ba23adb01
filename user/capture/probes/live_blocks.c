#include "capture/probes/live_blocks.h"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_LIMIT (MAX_LIVE_BLOCKS / 2)
#define LIMIT_STEP (MAX_LIVE_BLOCKS / 32)

static bool map_call(enum bpf_cmd command, int fd, const struct live_block *key, struct live_block *next)
{
	union bpf_attr request;

	memset(&request, 0, sizeof(request));
	request.map_fd = fd;
	request.key = (uintptr_t)key;
	request.next_key = (uintptr_t)next;
	return !syscall(SYS_bpf, command, &request, sizeof(request));
}

static void drop_blocks_of_ended(const struct live_table *table, const struct uprobe_set *set)
{
	VEC(struct live_block) ended = { 0 };
	struct live_block block;

	/* The listing starts again whenever the target frees the block that it has reached. */
	for (size_t i = 0;
	     i < MAX_LIVE_BLOCKS && map_call(BPF_MAP_GET_NEXT_KEY, table->fd, i ? &block : NULL, &block); i++)
		if (!uprobes_find(set, block.pid))
			VEC_PUSH(&ended, block);
	VEC_EACH(key, &ended)
		if (map_call(BPF_MAP_DELETE_ELEM, table->fd, key, NULL))
			__atomic_fetch_sub(&set->control->live_blocks, 1, __ATOMIC_RELAXED);
	VEC_FREE(&ended);
}

void live_table_make_room(struct live_table *table, struct uprobe_set *set)
{
	uint64_t limit = FIRST_LIMIT + (uint64_t)table->doublings * LIMIT_STEP;

	if (set->control->live_blocks < limit)
		return;
	if (set->has_lost_process)
		drop_blocks_of_ended(table, set);
	set->has_lost_process = false;
	if (set->control->live_blocks < limit - LIMIT_STEP)
		return;
	table->doublings++;
	set->control->period = MIN(set->control->period * 2, MAX_PROBE_PERIOD);
}
