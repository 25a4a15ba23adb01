/*
 * A file's .eh_frame. A large one takes megabytes, and is needed whole only to list its functions and to
 * build a table. At other times only the entries that lookups ask for are in memory. Thread-safe once it is
 * open.
 */
#pragma once

#include <pthread.h>

#include "unwind/cfi_entry.h"

/* Zero is closed. */
struct eh_frame {
	struct cfi_section cfi; /* its bytes are zero, except for what is held */
	struct lazy_section *section;
	pthread_mutex_t lock;
	size_t holders;
	bool has_all; /* it was read whole, so the last holder trims it. Single entries are kept */
};

/* Reads nothing. A file without the section gets an empty one. */
void eh_frame_open(struct eh_frame *eh_frame, struct object *object);
void eh_frame_close(struct eh_frame *eh_frame);

/* These keep bytes in memory until eh_frame_let_go(), which must follow even a failure. */
bool eh_frame_hold_all(struct eh_frame *eh_frame);
bool eh_frame_hold_fde(struct eh_frame *eh_frame, uint64_t offset);
void eh_frame_let_go(struct eh_frame *eh_frame);
