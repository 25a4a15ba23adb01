/* Turns what BPF says of a wait's file or socket into the labels of profile/wait_files.h. */
#pragma once

#include "base/hashmap.h"
#include "include/wait_file.h"
#include "profile/profile.h"

#define MAX_WAIT_FILES 1000 /* in one profile */

/* The labels that one profile has so far. Zero is empty. */
struct file_labels {
	struct hashmap by_hash;
};

/* Past MAX_WAIT_FILES, or with `is_full`, new files share one label. */
label_id file_labels_add(struct file_labels *labels, struct profile *profile, const struct wait_file *file,
			 bool is_full);

/* They may then be used for another profile. */
void file_labels_free(struct file_labels *labels);
