#include "capture/batcher.h"

#include "base/clock.h"

#define OVERRUN_NS NS_PER_MS

static struct buffer *attachments_for(struct batcher *batcher, uint16_t slot, uint64_t time_ns)
{
	if (slot >= batcher->staged.len)
		VEC_RESIZE(&batcher->staged, slot + 1);

	struct staged_attachments *staged = &batcher->staged.items[slot];

	if (staged->time_ns != time_ns)
		buffer_truncate(&staged->attachments, 0);
	staged->time_ns = time_ns;
	return &staged->attachments;
}

static void add_sample(struct batcher *batcher, const struct sample_record *record, size_t size,
		       const struct buffer *attachments)
{
	bool is_due = record->time_ns <= batcher->current->horizon_ns;

	if (!is_due && !batcher->next)
		batcher->next = NEW(struct batch);
	batch_add(is_due ? batcher->current : batcher->next, record, size, attachments);
}

void batcher_begin(struct batcher *batcher, uint64_t horizon_ns, enum backpressure backpressure)
{
	struct batch *held = TAKE(batcher->next);

	batcher->current = NEW(struct batch);
	batcher->current->horizon_ns = horizon_ns;
	batcher->backpressure = backpressure;
	if (!held)
		return;

	struct cursor records = cursor_over(held->records.data, held->records.len);

	for (struct sample sample; batch_next(&records, &sample);) {
		const struct buffer attachments = { .data = (char *)sample.attachments.at,
						    .len = cursor_left(&sample.attachments) };

		add_sample(batcher, sample.record, sample_size(&sample), &attachments);
	}
	batch_free(held);
}

bool batcher_add(struct batcher *batcher, const void *bytes, size_t size)
{
	const struct attachment_record *attachment = bytes;

	if (attachment->type == RECORD_ATTACHMENT) {
		/* With its registers left, a dropped copy would pass for one that was too short. */
		bool is_copy =
			attachment->kind == ATTACHMENT_REGISTERS || attachment->kind == ATTACHMENT_STACK;

		if (batcher->backpressure == BACKPRESSURE_NONE || !is_copy)
			buffer_append(attachments_for(batcher, attachment->slot, attachment->time_ns), bytes,
				      size);
		return true;
	}

	const struct sample_record *record = bytes;
	struct buffer *attachments = attachments_for(batcher, record->slot, record->time_ns);

	/* Records of waits depend on each other, and a lost free would pass for a leak. */
	if (batcher->backpressure == BACKPRESSURE_DROP_ALL &&
	    (record->type == RECORD_SAMPLE || record->type == RECORD_ALLOCATION))
		batcher->current->lost_to_backlog++;
	else
		add_sample(batcher, record, size, attachments);
	if (attachments->len)
		buffer_free(attachments);
	return record->time_ns <= batcher->current->horizon_ns + OVERRUN_NS;
}

struct batch *batcher_finish(struct batcher *batcher)
{
	return TAKE(batcher->current);
}

void batcher_free(struct batcher *batcher)
{
	VEC_EACH(staged, &batcher->staged)
		buffer_free(&staged->attachments);
	VEC_FREE(&batcher->staged);
	batch_free(TAKE(batcher->next));
}
