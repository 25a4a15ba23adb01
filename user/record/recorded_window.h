/* What the recorder delivers for each window. */
#pragma once

#include "profile/profile.h"
#include "record/stats.h"

struct recorded_window {
	struct profile *profile; /* the receiver frees it */
	struct stats stats;
	bool is_last;
};
