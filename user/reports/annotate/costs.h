/* Where in a function its weight lies. */
#pragma once

#include "profile/profile.h"

/* The weight of one frame of the function: by itself, or with one function that it calls. */
struct cost {
	frame_id frame;
	frame_id callee; /* plus one; 0 if the frame is the leaf */
	double weight;
	double in_place; /* the part with the CPU at the frame's own address, even if in an inlined call */
};

/* One name can belong to several functions, so it has a section for each module and source file. */
struct section {
	module_id module;
	string_id file;
	enum code_kind kind;
	double total;
	double self;
	process_id process; /* one that ran it */
	VEC(struct cost) costs;
};

typedef VEC(struct section) section_list;

/* The heaviest first. In a recursion, a sample counts only for the innermost call, so totals add up. */
section_list costs_find(const struct profile *profile, string_id name);
void sections_free(section_list *sections);
