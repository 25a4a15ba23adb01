#include "capture/batch.h"

void batch_add(struct batch *batch, const void *record, size_t size, const struct buffer *attachments)
{
	uint64_t attachment_bytes = attachments ? attachments->len : 0;
	char *entry = buffer_extend(&batch->records, size + sizeof(attachment_bytes));

	memcpy(entry, record, size);
	memcpy(entry + size, &attachment_bytes, sizeof(attachment_bytes));
	if (attachment_bytes)
		buffer_append(&batch->records, attachments->data, attachment_bytes);
	batch->urgent_count += record_is_urgent(record);
}

bool sample_parse(struct cursor *bytes, struct sample *sample)
{
	const struct sample_record *record = (const void *)cursor_take(bytes, sizeof(*record));

	if (!record)
		return false;
	sample->record = record;
	sample->kernel_frames = (const void *)cursor_take(bytes, record->kernel_frames * sizeof(__u64));
	sample->user_frames = (const void *)cursor_take(bytes, record->user_frames * sizeof(__u64));
	sample->attachments = cursor_over(NULL, 0);
	return !bytes->failed;
}

bool batch_next(struct cursor *records, struct sample *sample)
{
	if (!sample_parse(records, sample))
		return false;
	sample->attachments = cursor_split(records, cursor_u64(records));
	return !records->failed;
}

const struct attachment_record *attachment_next(struct cursor *attachments, enum attachment_kind kind)
{
	for (;;) {
		const struct attachment_record *attachment =
			(const void *)cursor_take(attachments, sizeof(*attachment));

		if (!attachment || !cursor_take(attachments, attachment->size))
			return NULL;
		if (attachment->kind == kind)
			return attachment;
	}
}

void batch_note_lost_events(struct batch *batch)
{
	VEC_PUSH(&batch->events, (struct task_event){ .type = EVENT_LOST, .until_ns = batch->horizon_ns });
}

void batch_drop_events(struct batch *batch)
{
	struct task_event gap = { .type = EVENT_LOST, .time_ns = UINT64_MAX };

	if (!batch->events.len)
		return;
	VEC_EACH(event, &batch->events) {
		gap.time_ns = MIN(gap.time_ns, event->time_ns);
		gap.until_ns = MAX(gap.until_ns, MAX(event->time_ns, event->until_ns));
	}
	VEC_FREE(&batch->events);
	arena_free(&batch->names);
	batch->name_bytes = 0;
	VEC_PUSH(&batch->events, gap);
}

size_t batch_size(const struct batch *batch)
{
	return batch->records.len + batch->events.len * sizeof(*batch->events.items) + batch->name_bytes;
}

void batch_free(struct batch *batch)
{
	if (!batch)
		return;
	buffer_free(&batch->records);
	VEC_FREE(&batch->events);
	arena_free(&batch->names);
	free(batch->target);
	free(batch);
}
