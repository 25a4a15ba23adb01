/* CPython. */
#pragma once

#include "runtimes/runtime.h"

extern const struct runtime python_runtime;
