#include "capture/perf/side_band.h"

#include <limits.h>
#include <time.h>

#include "base/clock.h"

/* With less room, the kernel may have dropped a record: one of the largest, beside one that it is writing. */
#define MIN_ROOM (2ULL * (PATH_MAX + 128))

void side_band_request(struct perf_event_attr *attr)
{
	attr->sample_type = PERF_SAMPLE_TIME;
	attr->sample_id_all = 1;
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
	attr->mmap = 1;
	attr->mmap2 = 1;
	attr->comm = 1;
	attr->comm_exec = 1;
	attr->task = 1;
	attr->ksymbol = 1;
}

static const char *keep_name(struct batch *batch, struct cursor *body)
{
	const char *name = cursor_string(body);

	batch->name_bytes += strlen(name);
	return arena_copy(&batch->names, name, strlen(name));
}

static bool parse_mapping(struct cursor *body, struct batch *batch, struct task_event *event)
{
	event->type = EVENT_MAP;
	event->pid = cursor_u32(body);
	cursor_u32(body);
	event->start = cursor_u64(body);
	event->size = cursor_u64(body);
	event->file_offset = cursor_u64(body);
	/* The device number is of no use: on overlayfs and btrfs it matches nothing that stat gives. */
	cursor_u64(body);
	event->inode = cursor_u64(body);
	event->inode_generation = cursor_u64(body);
	cursor_take(body, 2 * sizeof(uint32_t));
	event->name = keep_name(batch, body);
	return event->pid;
}

/* False for a record that is of no interest: a thread's, or one from outside our pid namespace. */
static bool parse(const struct perf_event_header *header, struct cursor *body, struct batch *batch,
		  struct task_event *event)
{
	switch (header->type) {
	case PERF_RECORD_MMAP2:
		return parse_mapping(body, batch, event);
	case PERF_RECORD_COMM:
		event->type = EVENT_EXEC;
		event->pid = cursor_u32(body);
		return event->pid && (header->misc & PERF_RECORD_MISC_COMM_EXEC);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		event->type = header->type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
		event->pid = cursor_u32(body);
		event->parent_pid = cursor_u32(body);
		return event->pid && cursor_u32(body) == event->pid;
	case PERF_RECORD_KSYMBOL:
		event->type = EVENT_KERNEL_SYMBOL;
		event->start = cursor_u64(body);
		event->size = cursor_u32(body);
		cursor_u16(body);
		if (cursor_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
			return false;
		event->name = keep_name(batch, body);
		return true;
	case PERF_RECORD_THROTTLE:
		batch->throttles++;
		return false;
	default:
		return false;
	}
}

/* The record at `position`, in contiguous memory: in `spare` if it wraps around the end of the ring. */
static const struct perf_event_header *record_at(const struct perf_event_mmap_page *ring, uint64_t position,
						 struct buffer *spare)
{
	const char *data = (const char *)ring + ring->data_offset;
	size_t offset = position % ring->data_size;
	const struct perf_event_header *header = (const void *)(data + offset);
	size_t before_end = ring->data_size - offset;

	if (header->size <= before_end)
		return header;
	buffer_truncate(spare, 0);
	buffer_append(spare, header, before_end);
	buffer_append(spare, data, header->size - before_end);
	return (const void *)spare->data;
}

/*
 * The kernel reports an overflow only with this CPU's next event, which may come much later. So a ring that
 * was nearly full counts as one that lost events, from when it became so until it had room again.
 */
void side_band_read(struct perf_event_mmap_page *ring, struct batch *batch)
{
	CLEANUP(buffer_free) struct buffer spare = { 0 };
	uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->data_tail;
	uint64_t crowded_from = tail + ring->data_size - MIN_ROOM;
	struct task_event gap = { .type = EVENT_LOST };

	while (tail < head) {
		const struct perf_event_header *header = record_at(ring, tail, &spare);
		struct cursor body = cursor_over(header + 1, header->size - sizeof(*header));
		struct task_event event = { .order = batch->events.len };

		memcpy(&event.time_ns, body.end - sizeof(event.time_ns), sizeof(event.time_ns));
		if (event.time_ns > batch->horizon_ns)
			break;
		if (parse(header, &body, batch, &event) && !body.failed)
			VEC_PUSH(&batch->events, event);
		if (tail <= crowded_from)
			gap.time_ns = event.time_ns;
		tail += header->size;
	}
	if (tail <= crowded_from)
		gap.time_ns = batch->horizon_ns;
	__atomic_store_n(&ring->data_tail, tail, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&ring->data_head, __ATOMIC_SEQ_CST) > crowded_from) {
		gap.until_ns = monotonic_ns();
		VEC_PUSH(&batch->events, gap);
	}
}

static int by_time(const void *a, const void *b)
{
	const struct task_event *first = a;
	const struct task_event *second = b;

	return COMPARE(first->time_ns, second->time_ns) ?: COMPARE(first->order, second->order);
}

void side_band_sort(struct batch *batch)
{
	VEC_SORT(&batch->events, by_time);
}
