/* The machine that ebprof runs on, behind the host interface. */
#pragma once

#include "host/host.h"

extern const struct host live_host;
