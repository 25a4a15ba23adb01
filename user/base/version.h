/* The version of ebprof. */
#pragma once

#define EBPROF_VERSION "0.1.0"
