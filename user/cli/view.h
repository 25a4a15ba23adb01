/* ebprof view. */
#pragma once

#include "cli/command.h"

extern const struct command view_command;
