/*
 * Which of a HotSpot JVM's generated code keeps a frame pointer. By default its compiled methods do not, and
 * a walk through them would skip to some older frame that does.
 */
#pragma once

#include "object/object.h"

/* Zero stands for a process in which all generated code is trusted. */
struct hotspot {
	bool omits_frame_pointers;

	/* Runtime addresses of the JVM's variables, and offsets in its queue of interpreter code. */
	uint64_t call_stub_variable;
	uint64_t queue_variable;
	uint64_t queue_start_offset;
	uint64_t queue_used_offset;
	uint64_t queue_capacity_offset;

	uint64_t call_stub_return;
	uint64_t interpreter_start;
	uint64_t interpreter_size;
	uint64_t interpreter_capacity; /* 0 until it is made */
};

/*
 * Asks the JVM behind `memory_fd`, through the tables that `library` exports for debuggers. If its memory
 * cannot be read, `command_line` (or NULL) decides. Leaves `*jvm` alone if `library` is not HotSpot.
 */
void hotspot_inspect(struct hotspot *jvm, struct object *library, uint64_t bias, int memory_fd,
		     const char *command_line);

/* Whether hotspot_refresh() could change the answer for this address. */
bool hotspot_is_stale(const struct hotspot *jvm, uint64_t runtime_addr);
void hotspot_refresh(struct hotspot *jvm, int memory_fd);

/* `runtime_addr` is a frame's lookup address in generated code. */
bool hotspot_keeps_frame_pointer(const struct hotspot *jvm, uint64_t runtime_addr);
