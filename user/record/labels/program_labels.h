/* From the labels that a runtime has read to those of a sample, within bounds whatever the program does. */
#pragma once

#include "record/window.h"

/* Zero is ready. */
struct program_labels {
	uint64_t window_serial;      /* of the rest */
	struct hashmap pairs;        /* that were seen, by hash */
	struct hashmap value_counts; /* by the hash of a key */
};

/* The list in the window's profile for an ATTACHMENT_LABELS, in order of their keys; 0 if there is none. */
label_id program_labels_add(struct program_labels *labels, struct window *window, struct cursor attachments);

void program_labels_free(struct program_labels *labels);
