/* A Python code object, as an ATTACHMENT_CODE describes it: its names and its line table. */
#pragma once

#include "runtimes/runtime.h"

/* As in struct runtime. */
bool python_parse_code(const void *attachment, size_t size, struct runtime_code *code);
uint32_t python_line_at(const struct runtime_code *code, uint32_t position);
