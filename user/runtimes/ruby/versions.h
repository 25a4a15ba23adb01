/* The layout of each supported version of CRuby, as data. */
#pragma once

#include "runtimes/ruby/layout.h"

/* NULL if that version is not supported. */
const struct ruby_layout *ruby_version_layout(unsigned int major, unsigned int minor);
