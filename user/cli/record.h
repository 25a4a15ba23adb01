/* ebprof record, the default command: sample, then write. */
#pragma once

#include "cli/command.h"

extern const struct command record_command;
