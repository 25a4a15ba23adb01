/* The ways in which URLs, headers and JSON hold arbitrary bytes. */
#pragma once

#include "base/buffer.h"

/* Replaces each %XX but %00. */
NEVER_NULL char *percent_decode(const char *text, size_t len);
void base64_append(struct buffer *text, const void *bytes, size_t size);
