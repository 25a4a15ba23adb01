/* The functions that runtimes have named lately, and their frames in the current window's profile. */
#pragma once

#include "record/window.h"

typedef VEC(frame_id) frame_id_list;

/* Zero is empty. */
struct runtime_codes {
	struct hashmap by_key;
	size_t position_count; /* summed over all known functions */
	size_t lines_bytes;    /* the size of all their line tables */
	uint64_t pruned_ns;
	struct hashmap sent;       /* the current sample's ATTACHMENT_CODE records, by id */
	struct cursor attachments; /* the entries in these show the moment of that sample */
	uint64_t process_key;
	uint64_t time_ns;
	frame_id_list plain; /* the answer for a frame without inlined calls */
};

struct known_code;

/* Call for each sample. `attachments` must stay as they are while its entries are looked up. */
void runtime_codes_begin(struct runtime_codes *codes, const struct sample_record *record,
			 struct cursor attachments);

/* The function of one of that sample's entries; NULL if its runtime cannot name it. */
struct known_code *runtime_codes_find(struct runtime_codes *codes, const struct runtime_instance *instance,
				      const struct runtime_entry *entry, struct target_memory *memory);

enum generated_code runtime_code_generated(const struct known_code *known);

/* False for a function whose frames are left out. */
bool runtime_code_frame(struct known_code *known, uint32_t position, struct window *window, frame_id *frame);

/* The frames of a stepped entry whose function is `known`: the calls that are inlined at its position,
 * innermost first, and last its own. Empty for a function whose frames are left out. Valid until the next
 * call. */
const frame_id_list *runtime_code_expand(struct runtime_codes *codes, struct known_code *known,
					 const struct runtime_instance *instance,
					 const struct runtime_entry *entry, struct target_memory *memory,
					 struct window *window);

/* The frame that stands for heap frames which could not be read. */
frame_id runtime_unknown_frame(const struct runtime *runtime, struct window *window);
void runtime_codes_free(struct runtime_codes *codes);
