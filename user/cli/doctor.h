/* ebprof doctor: what works on this host, and how to mend the rest. */
#pragma once

#include "cli/command.h"

extern const struct command doctor_command;
