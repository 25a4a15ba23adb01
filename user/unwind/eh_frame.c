#include "unwind/eh_frame.h"

#define MAX_SIZE (256u << 20)
#define MAX_KEPT_BYTES (256u << 10)
#define MAX_ENTRY_HEAD 20 /* a length and the distance to the CIE, both in their long forms */

void eh_frame_open(struct eh_frame *eh_frame, struct object *object)
{
	struct lazy_section *section = object_open_section(object, ".eh_frame");

	*eh_frame = (struct eh_frame){ .section = section, .lock = PTHREAD_MUTEX_INITIALIZER };
	if (section && lazy_section_size(section) <= MAX_SIZE)
		eh_frame->cfi.data = (struct object_section){
			.bytes = lazy_section_bytes(section),
			.size = lazy_section_size(section),
			.elf_addr = object_section_header(object, ".eh_frame")->elf_addr
		};
}

void eh_frame_close(struct eh_frame *eh_frame)
{
	lazy_section_free(eh_frame->section);
	*eh_frame = (struct eh_frame){ 0 };
}

bool eh_frame_hold_all(struct eh_frame *eh_frame)
{
	size_t size = eh_frame->cfi.data.size;

	pthread_mutex_lock(&eh_frame->lock);
	eh_frame->holders++;
	eh_frame->has_all = true;

	bool is_read = !size || lazy_section_load(eh_frame->section, 0, size);

	pthread_mutex_unlock(&eh_frame->lock);
	return is_read;
}

static bool load_entry(struct eh_frame *eh_frame, uint64_t offset, uint64_t *cie_offset)
{
	uint64_t end;

	return lazy_section_load(eh_frame->section, offset, MAX_ENTRY_HEAD) &&
	       cfi_locate_entry(&eh_frame->cfi, offset, &end, cie_offset) &&
	       lazy_section_load(eh_frame->section, offset, end - offset);
}

bool eh_frame_hold_fde(struct eh_frame *eh_frame, uint64_t offset)
{
	uint64_t cie_offset;

	pthread_mutex_lock(&eh_frame->lock);
	eh_frame->holders++;

	bool is_read =
		load_entry(eh_frame, offset, &cie_offset) && load_entry(eh_frame, cie_offset, &cie_offset);

	pthread_mutex_unlock(&eh_frame->lock);
	return is_read;
}

void eh_frame_let_go(struct eh_frame *eh_frame)
{
	pthread_mutex_lock(&eh_frame->lock);
	if (!--eh_frame->holders && eh_frame->has_all) {
		lazy_section_trim(eh_frame->section, MAX_KEPT_BYTES);
		eh_frame->has_all = false;
	}
	pthread_mutex_unlock(&eh_frame->lock);
}
