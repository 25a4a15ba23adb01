/* The text of /proc/PID/maps. */
#pragma once

#include "tasks/address_space.h"

struct maps_line {
	struct mapping_report report;
	bool is_writable;
	bool is_executable;
};

typedef VEC(struct maps_line) maps_lines;

/* Appends the lines of `text`, which it changes, and which their paths point into. */
void proc_maps_parse(char *text, maps_lines *lines);

/* The line that holds `runtime_addr`, or NULL. */
const struct maps_line *proc_maps_find(const maps_lines *lines, uint64_t runtime_addr);
