/* The text of /proc/PID/maps. */
#pragma once

#include "tasks/address_space.h"

/*
 * Fills the gaps of `space` with the executable mappings of `text`, which it changes. Adds nothing, and
 * returns false, unless some mapping holds `stack_addr`: the process has then run another program since. 0
 * checks nothing.
 */
bool proc_maps_fill(struct address_space *space, char *text, uint64_t stack_addr);
