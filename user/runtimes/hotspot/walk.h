/* The rule for one frame in HotSpot's generated code. */
#pragma once

#include "include/unwind_state.h"
#include "runtimes/hotspot/layout.h"
#include "runtimes/walk.h"

RUNTIME_TYPES_FIT(struct hotspot_facts, struct hotspot_walk);

#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
#define HOTSPOT_KNOWS_FRAMES true
#include "runtimes/hotspot/frames_x86_64.h"
#else
#define HOTSPOT_KNOWS_FRAMES false
#endif

WALK_FUNCTION(hotspot_find_rule, host)
{
	const struct hotspot_facts *facts = RUNTIME_FACTS(host, struct hotspot_facts);

#if HOTSPOT_KNOWS_FRAMES
	if (facts->is_steppable)
		return hotspot_frame_rule(host) ? STOP_NOT_YET : STOP_RUNTIME_FRAME;
#endif
	host->runtime.rule = (struct unwind_rule){ .kind = UNWIND_FRAME_POINTER };
	return hotspot_keeps_frame_pointer(facts, unwind_lookup_addr(&host->state)) ? STOP_NOT_YET
										    : STOP_NO_FRAME_POINTER;
}
