/* A name or a path in an ATTACHMENT_CODE. text_walk.h puts it there, and describe() decodes it. */
#pragma once

#include <linux/types.h>

#define RUNTIME_TEXT_SIZE 256
#define MAX_RUNTIME_TEXTS 4

/* An attachment begins with its texts. */
struct runtime_text {
	__u32 size;  /* in bytes */
	__u32 width; /* of a character: 1 (Latin-1), 2 or 4; 0 for bytes that are meant as UTF-8 */
	__u64 words[RUNTIME_TEXT_SIZE / 8];
};

#ifndef __bpf__
/* As UTF-8, which the caller frees. NULL if its size or width is impossible. */
char *runtime_text_decode(const struct runtime_text *text);
#endif
