/*
 * Builds batches from records in the order in which rings deliver them: joins each sample with its
 * attachments, holds back what is later than the horizon, and applies backpressure. For one thread.
 */
#pragma once

#include "capture/batch.h"

/* A scratch slot's attachments, until their sample follows. */
struct staged_attachments {
	uint64_t time_ns;
	struct buffer attachments;
};

/* Zero is ready. */
struct batcher {
	VEC(struct staged_attachments) staged; /* by slot */
	struct batch *current;
	struct batch *next; /* the records that are later than the current batch's horizon */
	enum backpressure backpressure;
};

void batcher_begin(struct batcher *batcher, uint64_t horizon_ns, enum backpressure backpressure);

/*
 * Takes one record of include/records.h. Returns false if it is well past the horizon: the producers then
 * keep pace with the reader, who should leave the rest of that ring for the next batch.
 */
bool batcher_add(struct batcher *batcher, const void *bytes, size_t size);

NEVER_NULL struct batch *batcher_finish(struct batcher *batcher);
void batcher_free(struct batcher *batcher);
