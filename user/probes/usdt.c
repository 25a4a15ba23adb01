/* Reads the notes by which SystemTap's <sys/sdt.h> describes a file's static probes. */
#include "base/cursor.h"
#include "probes/code.h"
#include "probes/near_names.h"

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3

struct usdt_note {
	uint64_t elf_addr;
	/* of .stapsdt.base when the file was linked; prelink may have moved it since */
	uint64_t base_elf_addr;
	uint64_t semaphore_elf_addr;
	const char *provider;
	const char *name;
};

static struct cursor take_padded(struct cursor *notes, uint64_t size)
{
	struct cursor part = cursor_split(notes, size);

	cursor_take(notes, MIN(-size % 4, cursor_left(notes)));
	return part;
}

static bool next_note(struct cursor *notes, struct usdt_note *note)
{
	while (cursor_left(notes) && !notes->failed) {
		uint32_t owner_size = cursor_u32(notes), size = cursor_u32(notes), type = cursor_u32(notes);
		struct cursor owner = take_padded(notes, owner_size), body = take_padded(notes, size);

		note->elf_addr = cursor_u64(&body);
		note->base_elf_addr = cursor_u64(&body);
		note->semaphore_elf_addr = cursor_u64(&body);
		note->provider = cursor_string(&body);
		note->name = cursor_string(&body);
		if (!body.failed && type == NOTE_TYPE && cursor_left(&owner) == sizeof(NOTE_OWNER) &&
		    !memcmp(owner.at, NOTE_OWNER, sizeof(NOTE_OWNER)))
			return true;
	}
	return false;
}

static struct error *add_site(struct object *object, const struct usdt_note *note, probe_sites *sites)
{
	const struct section_header *base = object_section_header(object, ".stapsdt.base");
	uint64_t shift = base && note->base_elf_addr ? base->elf_addr - note->base_elf_addr : 0;
	uint64_t semaphore_offset = 0;

	if (note->semaphore_elf_addr &&
	    (!code_file_offset(object, note->semaphore_elf_addr + shift, false, &semaphore_offset) ||
	     semaphore_offset > UINT32_MAX))
		return error_hint(error_new("the probe's semaphore is not in the file's data"),
				  "the kernel can only set a semaphore in the section .probes");
	code_add_site(object, note->elf_addr + shift, ROLE_EVENT, semaphore_offset, sites);
	return NULL;
}

struct error *sites_of_usdt(struct object *object, const char *provider, const char *name, probe_sites *sites)
{
	AUTO_FREE char *wanted = xasprintf("%s:%s", provider, name);
	CLEANUP(near_names_free) struct near_names near = { .typed = wanted };
	struct object_section section;
	struct usdt_note note;

	if (!object_section(object, ".note.stapsdt", &section))
		return error_hint(
			error_new("it has no USDT probes"),
			"many programs have them only if built with --with-dtrace or --enable-dtrace");
	for (struct cursor notes = cursor_over(section.bytes, section.size); next_note(&notes, &note);) {
		AUTO_FREE char *found = xasprintf("%s:%s", note.provider, note.name);

		if (!strcmp(found, wanted))
			TRY(add_site(object, &note, sites));
		near_names_offer(&near, found);
	}
	if (sites->len == MAX_PROBE_SITES)
		return error_new("the probe %s is in more than %d places", wanted, MAX_PROBE_SITES - 1);
	if (sites->len)
		return NULL;
	return near_names_hint(&near, error_new("no USDT probe is named %s", wanted),
			       "list the probes with: readelf -n FILE");
}
