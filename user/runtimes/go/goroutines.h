/* Reads the goroutines of a process that goes on running. */
#pragma once

#include "runtimes/async.h"

extern const struct task_reader goroutine_reader;
