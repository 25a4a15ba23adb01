/* perf's records of mappings, forks, execs and exits. */
#pragma once

#include <linux/perf_event.h>

#include "capture/batch.h"

/* Asks for them, in the layout that side_band_read() expects. */
void side_band_request(struct perf_event_attr *attr);

/* Moves the records up to the batch's horizon out of a perf ring. */
void side_band_read(struct perf_event_mmap_page *ring, struct batch *batch);

/* Puts the events of all rings in the order in which they happened. */
void side_band_sort(struct batch *batch);
