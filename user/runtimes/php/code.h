/* A PHP function, as an ATTACHMENT_CODE describes it. */
#pragma once

#include "runtimes/runtime.h"

/* As describe() in struct runtime. */
bool php_parse_code(const void *attachment, size_t size, struct runtime_code *code);
