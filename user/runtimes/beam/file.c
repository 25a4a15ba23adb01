#include "runtimes/beam/file.h"

#include <stdio.h>

#include "object/exports.h"
#include "runtimes/beam/idle_loop.h"

#define FIRST_RELEASE 25
#define LAST_RELEASE 29
#define MIN_FILE_BYTES (2 << 20)
#define MAX_DATA_BYTES (4 << 20)
#define BANNER "Erlang/OTP "

static const char *const symbol_names[BEAM_SYMBOL_COUNT] = {
	[BEAM_SYMBOL_CODE_INDEX] = "the_active_code_index",
	[BEAM_SYMBOL_ATOM_TABLE] = "erts_atom_table",
	[BEAM_SYMBOL_NORMAL_EXIT] = "beam_normal_exit",
	[BEAM_SYMBOL_EXIT] = "beam_exit",
	[BEAM_SYMBOL_CODE_PURGER] = "erts_code_purger",
	[BEAM_SYMBOL_SCHEDULERS] = "erts_aligned_scheduler_data",
	[BEAM_SYMBOL_DIRTY_CPU_SCHEDULERS] = "erts_aligned_dirty_cpu_scheduler_data",
	[BEAM_SYMBOL_DIRTY_IO_SCHEDULERS] = "erts_aligned_dirty_io_scheduler_data",
	[BEAM_SYMBOL_DIRTY_CPU_COUNT] = "erts_no_dirty_cpu_schedulers",
	[BEAM_SYMBOL_DIRTY_IO_COUNT] = "erts_no_dirty_io_schedulers",
	[BEAM_SYMBOL_PROCESS_MAIN] = "process_main",
	[BEAM_SYMBOL_DIRTY_MAIN] = "erts_dirty_process_main",
	[BEAM_SYMBOL_CALL_NIF] =
		"_Z17beam_jit_call_nifP7processPKvPmPFmP18enif_environment_tiS3_EP14erl_module_nif",
	[BEAM_SYMBOL_CALL_DIRTY_NIF] = "erts_call_dirty_nif",
	[BEAM_SYMBOL_CALL_DIRTY_BIF] = "erts_call_dirty_bif",
	[BEAM_SYMBOL_DIRTY_TASK] = "erts_execute_dirty_system_task",
	[BEAM_SYMBOL_FRAME_LAYOUT] = "erts_frame_layout",
	[BEAM_SYMBOL_RECEIVE] = "erts_proc_sig_receive_helper",
};

static void note_symbol(void *context, const struct elf_symbol *symbol)
{
	struct beam_file *file = context;

	for (size_t i = 0; i < BEAM_SYMBOL_COUNT; i++)
		if (!strcmp(symbol->name, symbol_names[i]))
			file->symbols[i] = (struct beam_extent){ symbol->elf_addr, symbol->size };
}

static bool has_all_symbols(const struct beam_file *file)
{
	for (size_t i = 0; i < BEAM_SYMBOL_FRAME_LAYOUT; i++)
		if (!file->symbols[i].size)
			return false;
	return true;
}

/* Until OTP 28, the emulator exports them all. */
static bool find_symbols(struct object *object, struct beam_file *file)
{
	struct elf_symbol symbol;

	for (size_t i = 0; i < BEAM_SYMBOL_COUNT; i++)
		if (exports_find(object, symbol_names[i], &symbol))
			note_symbol(file, &symbol);
	if (!has_all_symbols(file))
		elf_symbols_each(object, note_symbol, file);
	return has_all_symbols(file);
}

/* The line that the shell prints first, which the caller frees; or NULL. */
static char *find_banner(struct object *object)
{
	const struct section_header *header = object_section_header(object, ".data");

	if (!header || header->size > MAX_DATA_BYTES)
		return NULL;

	AUTO_FREE char *text = xcalloc(header->size + 1, 1);
	const char *end = text + object_read(object, header->elf_addr, text, header->size);

	for (const char *at = text; (at = memmem(at, end - at, BANNER, strlen(BANNER))); at++)
		if (memmem(at, strnlen(at, 64), "[erts-", strlen("[erts-")))
			return xstrdup(at);
	return NULL;
}

/* It has no bytes in the file, so it cannot be asked for by name. */
static const struct section_header *find_bss(const struct object *object)
{
	const struct section_header *header;

	for (size_t i = 0; (header = object_section_header_at(object, i)); i++)
		if (!strcmp(header->name, ".bss"))
			break;
	return header;
}

static void refuse(struct beam_file *file, const char *variant, const char *fix)
{
	snprintf(file->problem, sizeof(file->problem), "ebprof cannot read the frames of Erlang/OTP %u%s; %s",
		 file->release, variant, fix);
}

/* One that cannot be read counts too, because a walk by frame pointers through its code would go astray. */
bool beam_recognise(struct object *object, const char *file_name __attribute__((unused)),
		    struct runtime_file *found)
{
	struct elf_symbol symbol;

	/* A part of the interface for drivers, which every version exports. */
	if (object_facts(object)->file_size < MIN_FILE_BYTES ||
	    !exports_find(object, "erl_drv_thread_create", &symbol))
		return false;

	AUTO_FREE char *banner = find_banner(object);
	const struct section_header *bss = find_bss(object);

	if (!banner || !bss)
		return false;

	struct beam_file *file = found->facts = NEW(struct beam_file);

	file->release = strtoul(banner + strlen(BANNER), NULL, 10);
	file->bss = (struct beam_extent){ bss->elf_addr, bss->size };
	if (!strstr(banner, "[jit"))
		refuse(file, " without the JIT", "use a build that has it");
	else if (file->release < FIRST_RELEASE || file->release > LAST_RELEASE)
		refuse(file, "", "it reads OTP 25 to 29. " BEAM_PERF_MAP_FIX);
	else if (!find_symbols(object, file))
		refuse(file, " without symbols", "use a beam.smp that was not stripped");
	if (*file->problem)
		return true;
	found->loop_elf_addr = file->symbols[BEAM_SYMBOL_DIRTY_MAIN].elf_addr;
	found->loop_size = file->symbols[BEAM_SYMBOL_DIRTY_MAIN].size;
	if (!object_section_header(object, ".symtab") && beam_find_idle_loop(object, &file->idle_loop))
		found->embedded = (struct embedded_code){ &file->idle_loop, .len = 1 };
	return true;
}
