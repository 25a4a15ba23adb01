/* The name of a Ruby frame, as Ruby 3.4 writes it in a backtrace: `block in Shop::Cart#total`. */
#pragma once

#include "runtimes/runtime.h"

/* From the texts of an ATTACHMENT_CODE. `code_kind` is an enum ruby_code_kind. */
bool ruby_name_code(unsigned int code_kind, struct cursor sent, struct runtime_code *code);
