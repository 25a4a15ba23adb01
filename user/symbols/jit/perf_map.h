/* Reads perf-PID.map: a line "START SIZE NAME" for each piece of generated code, the numbers in hex. */
#pragma once

#include "base/cursor.h"
#include "symbols/jit/code.h"

/* Adds the whole lines, and skips malformed ones. Returns how many bytes it has used. */
size_t perf_map_parse(struct jit_codes *codes, struct cursor in);
