/* Parses the headers of CIEs and FDEs. */
#include "unwind/cfi_entry.h"

#include <dwarf.h>

/* A CIE is read again for each FDE in the worst case, so a long one would make the work quadratic. */
#define MAX_CIE_SIZE 256

struct entry {
	struct cursor body;
	bool is_cie;
	uint64_t cie_offset;
};

static uint64_t read_encoded_number(struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_u32(cursor);
	case DW_EH_PE_udata4:
		return cursor_u32(cursor);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(cursor);
	case DW_EH_PE_sdata2:
		return (int16_t)cursor_u16(cursor);
	case DW_EH_PE_udata2:
		return cursor_u16(cursor);
	case DW_EH_PE_uleb128:
		return cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return cursor_sleb(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

uint64_t cfi_read_address(const struct object_section *data, struct cursor *cursor, uint8_t encoding)
{
	uint64_t here = data->elf_addr + (cursor->at - data->bytes);
	uint64_t number = read_encoded_number(cursor, encoding);

	if ((encoding & 0xf0) == DW_EH_PE_pcrel)
		return here + number;
	if (encoding & 0xf0)
		cursor_fail(cursor);
	return number;
}

static bool read_entry(const struct cfi_section *section, uint64_t offset, struct entry *entry,
		       uint64_t *next)
{
	struct cursor cursor = cursor_over(section->data.bytes, section->data.size);

	cursor_take(&cursor, offset);
	uint64_t length = cursor_u32(&cursor);
	bool is_wide = length == UINT32_MAX;

	if (is_wide)
		length = cursor_u64(&cursor);
	uint64_t id_offset = section->data.size - cursor_left(&cursor);

	entry->body = cursor_split(&cursor, length);
	*next = section->data.size - cursor_left(&cursor);

	uint64_t id = is_wide ? cursor_u64(&entry->body) : cursor_u32(&entry->body);

	entry->is_cie = id == (!section->is_debug_frame ? 0 : is_wide ? UINT64_MAX : UINT32_MAX);
	entry->cie_offset = section->is_debug_frame ? id : id_offset - id;
	return !entry->body.failed;
}

bool cfi_locate_entry(const struct cfi_section *section, uint64_t offset, uint64_t *end, uint64_t *cie_offset)
{
	struct entry entry;
	bool is_sound = read_entry(section, offset, &entry, end);

	*cie_offset = entry.cie_offset;
	return is_sound;
}

static bool read_augmentation(struct cie *cie, const char *letters, struct cursor *body)
{
	if (*letters != 'z')
		return !*letters;
	cie->has_augmentation_data = true;
	struct cursor data = cursor_split(body, cursor_uleb(body));

	for (letters++; *letters; letters++) {
		if (*letters == 'R')
			cie->address_encoding = cursor_u8(&data);
		else if (*letters == 'P')
			read_encoded_number(&data, cursor_u8(&data));
		else if (*letters == 'L')
			cursor_u8(&data);
		else if (*letters == 'S')
			cie->is_signal_frame = true;
		else if (*letters != 'B' &&
			 *letters != 'G') /* arm64's second signing key and tagged stacks */
			return false;
	}
	return !data.failed;
}

static bool read_cie(const struct cfi_section *section, uint64_t offset, struct cie *cie)
{
	struct entry entry;
	struct cursor *body = &entry.body;
	uint64_t next;

	*cie = (struct cie){ .offset = offset };
	if (!read_entry(section, offset, &entry, &next) || !entry.is_cie || cursor_left(body) > MAX_CIE_SIZE)
		return false;
	uint8_t version = cursor_u8(body);
	const char *augmentation = cursor_string(body);

	if (version != 1 && version != 3 && version != 4)
		return false;
	/* A byte each for the sizes of an address and of a segment selector. */
	if (version == 4 && cursor_u16(body) != sizeof(uint64_t))
		return false;
	cie->code_alignment = cursor_uleb(body);
	cie->data_alignment = cursor_sleb(body);
	cie->return_register = version == 1 ? cursor_u8(body) : cursor_uleb(body);
	cie->is_valid = read_augmentation(cie, augmentation, body) && !body->failed;
	cie->instructions = *body;
	return cie->is_valid;
}

bool cfi_read_fde(const struct cfi_section *section, uint64_t offset, struct cie *cie, struct fde *fde,
		  uint64_t *next)
{
	struct entry entry;

	if (!read_entry(section, offset, &entry, next) || entry.is_cie)
		return false;
	if ((!cie->is_valid || cie->offset != entry.cie_offset) && !read_cie(section, entry.cie_offset, cie))
		return false;
	fde->start = cfi_read_address(&section->data, &entry.body, cie->address_encoding);
	fde->size = read_encoded_number(&entry.body, cie->address_encoding);
	if (cie->has_augmentation_data)
		cursor_take(&entry.body, cursor_uleb(&entry.body));
	fde->instructions = entry.body;
	return !entry.body.failed && fde->start + fde->size > fde->start;
}
