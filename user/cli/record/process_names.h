/* The value of -p: pids, or the name of running processes. */
#pragma once

#include "cli/options.h"

/* For a number_list, which each use extends. */
option_parser option_processes;
