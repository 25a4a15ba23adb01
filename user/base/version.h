/* The release that this source is. */
#pragma once

#define EBPROF_VERSION "0.1.0"
