/* perf's records of mappings, forks, execs and exits. */
#pragma once

#include <linux/perf_event.h>

#include "capture/batch.h"

/* Asks for them, in the layout that side_band_read() expects. */
void side_band_request(struct perf_event_attr *attr);

/* Adds the event of one record to the batch, if it is of any interest. */
void side_band_add(const struct perf_event_header *header, uint64_t time_ns, struct batch *batch);

/* Moves the records up to the batch's horizon out of a perf ring. */
void side_band_read(struct perf_event_mmap_page *ring, struct batch *batch);

/* Puts the events of all rings in the order in which they happened. */
void side_band_sort(struct batch *batch);
