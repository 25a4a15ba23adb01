/* When a module's file is closed, and when the module is freed. */
#pragma once

#include "base/clock.h"
#include "record/tracker/module_cache.h"

/* How often to ask whether a file is still mapped. An open one keeps its mount busy. */
#define PROBE_INTERVAL_NS (400 * NS_PER_MS)

/* Releases the files of finished processes, and frees what no window before `window_serial`'s still needs. */
void modules_retire(struct module_cache *modules, uint64_t now_ns, uint64_t window_serial);
