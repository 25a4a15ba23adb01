/* A Python code object, as an ATTACHMENT_CODE describes it: its names and its line table. */
#pragma once

#include "runtimes/python/layout.h"
#include "runtimes/runtime.h"

/* False if the attachment is too short for what it says it holds. */
bool python_take_attachment(struct cursor sent, struct python_code *code);

/* For Python 3.`minor`. False if it has no name. */
bool python_parse_code(const struct python_code *sent, unsigned int minor, struct runtime_code *code);

/* As in struct runtime. */
uint32_t python_line_at(const struct runtime_code *code, uint32_t position);
