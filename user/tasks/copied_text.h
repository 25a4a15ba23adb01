/*
 * Code that was copied out of its file to the same address, as loaders do to get huge pages. Its mapping is
 * then anonymous, or of a scratch file, and would pass for generated code.
 */
#pragma once

#include "host/host.h"
#include "tasks/proc_maps.h"

/*
 * Sets `may_be_copied_text` in the lines that lie where a file's code could have been. `program` may be NULL.
 */
void copied_text_suspect(maps_lines *lines, const char *program);

/*
 * If the memory at `runtime_addr` holds the bytes of a file's code, and lies where that code belongs,
 * describes it in `*original` as a mapping of that file. The path points into `lines` or `program`.
 */
bool copied_text_find(const struct host *host, uint32_t tid, const maps_lines *lines, const char *program,
		      uint64_t runtime_addr, struct mapping_report *original);
