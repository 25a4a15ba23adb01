#include "capture/bpf/rings.h"

#include <bpf/libbpf.h>
#include <errno.h>

/* Records that are later than the horizon by this much mean that the producers keep pace with the drain. */
#define OVERRUN_NS 1000000

/* A scratch slot's attachments, until their sample follows. */
struct staged_attachments {
	uint64_t time_ns;
	struct buffer attachments;
};

struct rings {
	struct programs *programs;
	VEC(struct ring_buffer *) readers;
	VEC(struct staged_attachments) staged;
	struct batch *due;
	struct batch *early; /* what came after the last horizon */
	enum backpressure backpressure;
	uint64_t counted[COUNTER_COUNT];
};

static struct buffer *attachments_for(struct rings *rings, uint16_t slot, uint64_t time_ns)
{
	if (slot >= rings->staged.len)
		VEC_RESIZE(&rings->staged, slot + 1);

	struct staged_attachments *staged = &rings->staged.items[slot];

	if (staged->time_ns != time_ns)
		buffer_truncate(&staged->attachments, 0);
	staged->time_ns = time_ns;
	return &staged->attachments;
}

static void sort_record(struct rings *rings, const struct sample_record *record, size_t size,
			const struct buffer *attachments)
{
	batch_add(record->time_ns <= rings->due->horizon_ns ? rings->due : rings->early, record, size,
		  attachments);
}

static int take_record(void *context, void *bytes, size_t size)
{
	struct rings *rings = context;
	const struct sample_record *record = bytes;

	if (record->type == RECORD_ATTACHMENT) {
		const struct attachment_record *attachment = bytes;

		if (rings->backpressure == BACKPRESSURE_NONE || attachment->kind != ATTACHMENT_STACK)
			buffer_append(attachments_for(rings, attachment->slot, attachment->time_ns), bytes,
				      size);
		return 0;
	}

	struct buffer *attachments = attachments_for(rings, record->slot, record->time_ns);

	if (rings->backpressure == BACKPRESSURE_DROP_ALL)
		rings->due->lost_to_backlog++;
	else
		sort_record(rings, record, size, attachments);
	if (attachments->len)
		buffer_free(attachments);
	return record->time_ns > rings->due->horizon_ns + OVERRUN_NS ? -EAGAIN : 0;
}

struct error *rings_open(struct programs *programs, struct rings **rings)
{
	*rings = NEW(struct rings);
	(*rings)->programs = programs;
	(*rings)->early = NEW(struct batch);
	/* A reader for each, because libbpf gives up on all of a reader's rings when a callback says stop. */
	for (size_t i = 0; i < programs_ring_count(programs); i++) {
		struct ring_buffer *reader =
			ring_buffer__new(programs_ring_fd(programs, i), take_record, *rings, NULL);

		if (!reader) {
			struct error *error = error_errno(errno, "cannot map a BPF ring buffer");

			rings_close(TAKE(*rings));
			return error;
		}
		VEC_PUSH(&(*rings)->readers, reader);
	}
	return NULL;
}

void rings_close(struct rings *rings)
{
	if (!rings)
		return;
	VEC_EACH(reader, &rings->readers)
		ring_buffer__free(*reader);
	VEC_FREE(&rings->readers);
	VEC_EACH(staged, &rings->staged)
		buffer_free(&staged->attachments);
	VEC_FREE(&rings->staged);
	batch_free(rings->early);
	free(rings);
}

static uint64_t newly_counted(struct rings *rings, enum counter counter)
{
	uint64_t before = rings->counted[counter];

	rings->counted[counter] = programs_counter(rings->programs, counter);
	return rings->counted[counter] - before;
}

static void sort_early_records(struct rings *rings)
{
	struct batch *held = rings->early;
	struct cursor records = cursor_over(held->records.data, held->records.len);
	struct sample sample;

	rings->early = NEW(struct batch);
	while (batch_next(&records, &sample)) {
		const struct buffer attachments = { .data = (char *)sample.attachments.at,
						    .len = cursor_left(&sample.attachments) };
		const char *end = (const char *)(sample.user_frames + sample.record->user_frames);

		sort_record(rings, sample.record, end - (const char *)sample.record, &attachments);
	}
	batch_free(held);
}

struct batch *rings_drain(struct rings *rings, uint64_t horizon_ns, enum backpressure backpressure)
{
	rings->due = NEW(struct batch);
	rings->due->horizon_ns = horizon_ns;
	rings->backpressure = backpressure;
	if (rings->early->record_count)
		sort_early_records(rings);
	VEC_EACH(reader, &rings->readers)
		ring_buffer__consume(*reader);
	rings->due->lost_to_full_ring = newly_counted(rings, COUNT_RING_FULL);
	rings->due->lost_to_full_thread_table = newly_counted(rings, COUNT_THREADS_FULL);
	return TAKE(rings->due);
}
