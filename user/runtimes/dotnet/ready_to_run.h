/* What a precompiled (ReadyToRun) image says of a function's origin in IL. */
#pragma once

#include "runtimes/dotnet/il_offsets.h"

/* As il_offsets_read(), for the method at `index` of a mapped image's table of functions. */
void ready_to_run_il_offsets(struct region image, uint64_t header_rva, uint32_t index, step_list *steps);

bool ready_to_run_has_header(struct region image, uint64_t header_rva);
