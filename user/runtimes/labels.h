/*
 * The labels that a program has put on its own work, such as Go's pprof labels. An ATTACHMENT_LABELS is a run
 * of these, and its `address` is nonzero if the program had more than could be read.
 */
#pragma once

#include <linux/types.h>

#define MAX_RUNTIME_LABELS 20
#define LABEL_KEY_BYTES 64
#define LABEL_VALUE_BYTES 128

struct runtime_label {
	__u32 key_size; /* as in the program: a longer text is cut */
	__u32 value_size;
	char key[LABEL_KEY_BYTES];
	char value[LABEL_VALUE_BYTES];
};
