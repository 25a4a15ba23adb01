/* When a module's file is closed, and when the module is freed. */
#pragma once

#include "base/clock.h"
#include "record/tracker/module_cache.h"

/* Releases the files of finished processes, and frees unused modules and what idle ones have read. `window`
 * is the open one: of a freed module it keeps only the frames that were sampled. */
void modules_retire(struct module_cache *modules, uint64_t now_ns, struct window *window);
