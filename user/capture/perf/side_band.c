#include "capture/perf/side_band.h"

#include <time.h>

#include "capture/perf/ring.h"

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

void side_band_add(const struct perf_event_header *header, uint64_t time_ns, struct batch *batch)
{
	struct cursor body = cursor_over(header + 1, header->size - sizeof(*header));
	struct task_event event = { .time_ns = time_ns, .order = batch->events.len };

	if (parse(header, &body, batch, &event) && !body.failed)
		VEC_PUSH(&batch->events, event);
}

void side_band_read(struct perf_event_mmap_page *ring, struct batch *batch)
{
	CLEANUP(buffer_free) struct buffer spare = { 0 };
	struct ring_pass pass = ring_begin(ring);

	while (pass.position < pass.head) {
		size_t size = ring_header_at(ring, pass.position)->size;
		uint64_t time_ns;

		ring_copy(ring, pass.position + size - sizeof(time_ns), &time_ns, sizeof(time_ns));
		if (time_ns > batch->horizon_ns)
			break;
		side_band_add(ring_bytes_at(ring, pass.position, size, &spare), time_ns, batch);
		ring_step(&pass, time_ns);
	}
	ring_end(&pass, batch);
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
