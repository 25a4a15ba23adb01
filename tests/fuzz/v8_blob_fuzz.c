/* A damaged library with V8's builtins. It is too large for a seed, so the input only has the damage. */
#include <assert.h>
#include <stdio.h>

#include "runtimes/v8/blob.h"
#include "tests/fuzz/target_support.h"

enum {
	BUILTINS = 1024,
	USUAL_SIZE = 1024, /* of a builtin with its padding */
	PADDING = 0xcc,
};

/* Its ELF addresses are its offsets. */
struct library {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	Elf64_Shdr sections[6];
	char section_names[64];
	int32_t frame_index[3 + 2];
	struct {
		char names[2][32];
		uint8_t bytecode_sizes[sizeof(v8_bytecode_sizes)];
		struct {
			uint64_t header[3];
			uint32_t builtins[4096][3]; /* each starts with an offset and a size */
		} blob_data;
		uint32_t blob_sizes[2];
	} constants;
	uint64_t metadata[BUILTINS][3];
	_Alignas(64) uint8_t text[8 << 20];
};

#define AT(field) offsetof(struct library, field)
#define CODE_AT AT(text[4096])

static void add_sections(struct library *library)
{
	static const struct {
		const char *name;
		size_t start, end;
	} parts[] = {
		{ ".shstrtab", AT(section_names), AT(frame_index) },
		{ ".eh_frame_hdr", AT(frame_index), AT(constants) },
		{ ".rodata", AT(constants), AT(metadata) },
		{ ".data.rel.ro", AT(metadata), AT(text) },
		{ ".text", AT(text), sizeof(*library) },
	};
	char *name = library->section_names + 1;

	for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
		library->sections[i + 1] = (Elf64_Shdr){ .sh_name = name - library->section_names,
							 .sh_type = i ? SHT_PROGBITS : SHT_STRTAB,
							 .sh_flags = i ? SHF_ALLOC : 0,
							 .sh_addr = parts[i].start,
							 .sh_offset = parts[i].start,
							 .sh_size = parts[i].end - parts[i].start };
		name += sprintf(name, "%s", parts[i].name) + 1;
	}
}

/* Each two builtins fill twice the usual size, and no run of sizes repeats. */
static void add_builtins(struct library *library)
{
	for (uint32_t i = 0, offset = 0; i < BUILTINS; i++) {
		uint32_t difference = hash_word(i / 2) % 16 * 32;
		uint32_t padded = i % 2 ? USUAL_SIZE - difference : USUAL_SIZE + difference;

		library->constants.blob_data.builtins[i][0] = offset;
		library->constants.blob_data.builtins[i][1] = padded - 1;
		offset += padded;
		((uint8_t *)library)[CODE_AT + offset - 1] = PADDING;
		library->metadata[i][0] = i ? AT(constants.names[1]) : AT(constants.names[0]);
	}
	library->constants.blob_sizes[0] = BUILTINS * USUAL_SIZE;
	library->constants.blob_sizes[1] = sizeof(library->constants.blob_data);
	strcpy(library->constants.names[0], "DeoptimizationEntry_Eager");
	strcpy(library->constants.names[1], "DeoptimizationEntry_Lazy");
	memcpy(library->constants.bytecode_sizes, "\1\1\1\1\1\2\3\4\5\5\6\1\1\1\1\1\3\5\7\11\7\11", 23);
}

static void build(struct library *library)
{
	library->header =
		(Elf64_Ehdr){ { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
			      .e_type = ET_DYN,
			      .e_machine = EM_X86_64,
			      .e_version = EV_CURRENT,
			      .e_phoff = AT(segment),
			      .e_shoff = AT(sections),
			      .e_ehsize = sizeof(Elf64_Ehdr),
			      .e_phentsize = sizeof(Elf64_Phdr),
			      .e_phnum = 1,
			      .e_shentsize = sizeof(Elf64_Shdr),
			      .e_shnum = ARRAY_LEN(library->sections),
			      .e_shstrndx = 1 };
	library->segment = (Elf64_Phdr){ PT_LOAD, PF_R | PF_X, .p_filesz = sizeof(*library),
					 .p_memsz = sizeof(*library) };
	library->frame_index[0] = 0x3b031b01;
	library->frame_index[3] = AT(text) - AT(frame_index);
	add_sections(library);
	add_builtins(library);
}

/* Returns whether the builtins and their names were found in their true place. */
static bool search(const struct library *library)
{
	struct object *object = NULL;

	error_free(object_open_image(library, sizeof(*library), &object));
	if (!object)
		return false;

	AUTO_FREE struct v8_blob *blob = v8_blob_find(object, 0);

	object_free(object);
	for (size_t i = 0; blob && i < blob->count; i++) {
		const struct embedded_function *builtin = &blob->builtins[i];

		assert(builtin->size && (!i || builtin->elf_addr >= builtin[-1].elf_addr));
		assert(blob->has_names ? strlen(builtin->name) > strlen("Builtins_") : !builtin->name);
	}
	return blob && blob->count == BUILTINS && blob->has_names && blob->builtins[0].elf_addr == CODE_AT &&
	       blob->bytecode_sizes[1][5] == 3;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const size_t starts[] = { AT(segment),
					 AT(sections[2]),
					 AT(frame_index),
					 AT(constants),
					 AT(constants.blob_data),
					 AT(constants.blob_sizes),
					 AT(metadata),
					 CODE_AT };
	static struct library library;

	if (!library.header.e_type) {
		build(&library);
		assert(search(&library));
	}
	damage(&library, sizeof(library), starts, ARRAY_LEN(starts), bytes, size);
	search(&library);
	damage(&library, sizeof(library), starts, ARRAY_LEN(starts), bytes, size);
	return 0;
}
