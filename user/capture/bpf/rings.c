#include "capture/bpf/rings.h"

#include <bpf/libbpf.h>
#include <errno.h>

/* Records that are later than the horizon by this much mean that the producers keep pace with the drain. */
#define OVERRUN_NS 1000000

/* A scratch slot's pieces, until their sample follows. */
struct staged_pieces {
	uint64_t time_ns;
	struct buffer pieces;
};

struct rings {
	struct programs *programs;
	VEC(struct ring_buffer *) readers;
	VEC(struct staged_pieces) staged;
	struct batch *due;
	struct batch *early; /* what came after the last horizon */
	enum appetite appetite;
	uint64_t counted[COUNTER_COUNT];
};

static struct buffer *pieces_for(struct rings *rings, uint16_t slot, uint64_t time_ns)
{
	if (slot >= rings->staged.len)
		VEC_RESIZE(&rings->staged, slot + 1);

	struct staged_pieces *staged = &rings->staged.items[slot];

	if (staged->time_ns != time_ns)
		buffer_truncate(&staged->pieces, 0);
	staged->time_ns = time_ns;
	return &staged->pieces;
}

static void sort_record(struct rings *rings, const struct sample_record *record, size_t size,
			const struct buffer *pieces)
{
	batch_add(record->time_ns <= rings->due->horizon_ns ? rings->due : rings->early, record, size,
		  pieces);
}

static int take_record(void *context, void *bytes, size_t size)
{
	struct rings *rings = context;
	const struct sample_record *record = bytes;

	if (record->type == RECORD_PIECE) {
		const struct piece_record *piece = bytes;

		if (rings->appetite == TAKE_ALL || piece->kind != PIECE_STACK)
			buffer_append(pieces_for(rings, piece->slot, piece->time_ns), bytes, size);
		return 0;
	}

	struct buffer *pieces = pieces_for(rings, record->slot, record->time_ns);

	if (rings->appetite == TAKE_NOTHING)
		rings->due->lost_to_backlog++;
	else
		sort_record(rings, record, size, pieces);
	if (pieces->len)
		buffer_free(pieces);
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
		buffer_free(&staged->pieces);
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
		const struct buffer pieces = { .data = (char *)sample.pieces.at,
					       .len = cursor_left(&sample.pieces) };
		const char *end = (const char *)(sample.user_frames + sample.record->user_frames);

		sort_record(rings, sample.record, end - (const char *)sample.record, &pieces);
	}
	batch_free(held);
}

struct batch *rings_drain(struct rings *rings, uint64_t horizon_ns, enum appetite appetite)
{
	rings->due = NEW(struct batch);
	rings->due->horizon_ns = horizon_ns;
	rings->appetite = appetite;
	if (rings->early->record_count)
		sort_early_records(rings);
	VEC_EACH(reader, &rings->readers)
		ring_buffer__consume(*reader);
	rings->due->lost_to_full_ring = newly_counted(rings, COUNT_RING_FULL);
	rings->due->lost_to_full_thread_table = newly_counted(rings, COUNT_THREADS_FULL);
	return TAKE(rings->due);
}
