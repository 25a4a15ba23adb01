#pragma once

#include "base/vec.h"

typedef VEC(char *) verdict_list;

static inline void verdict_list_free(verdict_list *verdicts)
{
	VEC_EACH(verdict, verdicts)
		free(*verdict);
	VEC_FREE(verdicts);
}
