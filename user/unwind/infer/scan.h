/* What one pass over a stretch of code shows before any path is followed. */
#pragma once

#include "unwind/infer/flow.h"

/* Marks the targets of calls as entries, and the calls that seem never to return. */
void scan_code(struct flow_graph *graph);
