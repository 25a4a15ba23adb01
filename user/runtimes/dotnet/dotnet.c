/* .NET's CoreCLR: finding it in a file, and what is said when it cannot be read. */
#include <stdio.h>

#include "object/elf_symbols.h"
#include "runtimes/dotnet/methods.h"
#include "runtimes/dotnet/walk.h"

/* The runtime is large and exports next to nothing, which rules out most files before any is read. */
#define MIN_FILE_BYTES (2 << 20)
#define MAX_SYMBOL_NAMES_BYTES (64 << 10)
#define MAX_DATA_BYTES (4 << 20)
#define DAC_TABLE_SYMBOL "g_dacTable"
#define PERF_MAP_FIX "start the program with DOTNET_PerfMapEnabled=1"
#define VERSION_PREFIX "@(#)Version "

/* runtime_file.facts */
struct clr_file {
	struct dotnet_exports exports; /* ELF addresses */
	unsigned int major;            /* 0 if it states none */
	unsigned int minor;
};

struct clr {
	struct dotnet_layout layout;
	struct assemblies assemblies;
	char *problem;
};

static void note_export(void *context, const struct elf_symbol *symbol)
{
	struct dotnet_exports *exports = context;

	if (!strcmp(symbol->name, DAC_TABLE_SYMBOL))
		exports->dac_table = symbol->elf_addr;
	else if (!strcmp(symbol->name, "DotNetRuntimeContractDescriptor"))
		exports->contract = symbol->elf_addr;
}

static void find_version(struct object *object, struct clr_file *file)
{
	const struct section_header *header = object_section_header(object, ".data");

	if (!header || header->size > MAX_DATA_BYTES)
		return;

	AUTO_FREE char *data = xcalloc(header->size + 1, 1);
	size_t size = object_read(object, header->elf_addr, data, header->size);
	char *text = memmem(data, size, VERSION_PREFIX, strlen(VERSION_PREFIX));

	if (text) {
		file->major = strtoul(text + strlen(VERSION_PREFIX), &text, 10);
		file->minor = *text == '.' ? strtoul(text + 1, NULL, 10) : 0;
	}
}

/* An unknown version counts too, because a walk by frame pointers through its code would skip callers. */
static bool recognise(struct object *object, const char *file_name __attribute__((unused)),
		      struct runtime_file *found)
{
	const struct section_header *header = object_section_header(object, ".dynstr");
	struct object_section names;
	struct clr_file file = { 0 };

	if (object_facts(object)->file_size < MIN_FILE_BYTES || !header ||
	    header->size > MAX_SYMBOL_NAMES_BYTES || !object_section(object, ".dynstr", &names) ||
	    !memmem(names.bytes, names.size, DAC_TABLE_SYMBOL, sizeof(DAC_TABLE_SYMBOL)))
		return false;
	elf_symbols_each(object, note_export, &file.exports);
	if (!file.exports.dac_table)
		return false;
	find_version(object, &file);
	found->facts = xmemdup(&file, sizeof(file));
	return true;
}

/*
 * Its code lies in many places, so all generated code is taken for its own. On arm64 its methods keep frame
 * pointers, so it claims none, and the ordinary walk serves.
 */
static void attach(struct runtime_instance *instance)
{
	struct clr *clr = NEW(struct clr);

	clr->assemblies.budget = instance->budget;
	instance->state = clr;
	instance->generated_end = DOTNET_IS_READABLE ? UINT64_MAX : 0;
}

static void detach(struct runtime_instance *instance)
{
	struct clr *clr = instance->state;

	assemblies_free(&clr->assemblies);
	free(clr->problem);
	free(clr);
}

static char *find_problem(const struct clr_file *file, enum dotnet_layout_result result)
{
	char version[32] = "of an unknown version";

	if (file->major)
		snprintf(version, sizeof(version), "%u.%u", file->major, file->minor);
	if (!DOTNET_IS_READABLE)
		return xasprintf(
			"ebprof cannot read the methods of .NET %s on arm64; to name them, " PERF_MAP_FIX,
			version);
	if (result == LAYOUT_UNREADABLE)
		return xstrdup(
			"ebprof could not read a .NET process's memory; unless the process had exited, give ebprof CAP_SYS_PTRACE");
	if (result == LAYOUT_UNKNOWN)
		return xasprintf(
			"ebprof cannot read the frames of .NET %s, so stacks end at the innermost method; it reads .NET %d to %d. To name that method, " PERF_MAP_FIX,
			version, DOTNET_FIRST_VERSION, DOTNET_LAST_VERSION);
	return NULL;
}

static void prepare(struct runtime_instance *instance, struct target_memory *memory,
		    const char *command_line __attribute__((unused)))
{
	const struct clr_file *file = instance->file->facts;
	struct clr *clr = instance->state;
	struct dotnet_exports exports = { instance->bias + file->exports.dac_table,
					  file->exports.contract ? instance->bias + file->exports.contract
								 : 0 };
	enum dotnet_layout_result result =
		DOTNET_IS_READABLE ? dotnet_layout_read(file->major, exports, memory, &clr->layout)
				   : LAYOUT_UNKNOWN;

	/*
	 * A program may load the library long before it starts it. Until then, no generated code is .NET's.
	 */
	if (DOTNET_IS_READABLE)
		instance->generated_end = result == LAYOUT_NOT_STARTED ? 0 : UINT64_MAX;
	if (result == LAYOUT_NOT_STARTED || target_memory_has_stalled(memory))
		return;
	instance->problem = clr->problem = find_problem(file, result);
	memcpy(instance->description.facts, &clr->layout.walk, sizeof(clr->layout.walk));
	instance->is_ready = true;
}

struct naming {
	struct method_reader reader;
	const struct runtime_entry *entry;
	struct runtime_code code;
	bool is_described;
};

static void run_describe(void *argument)
{
	struct naming *naming = argument;

	naming->is_described = dotnet_describe_method(&naming->reader, naming->entry, &naming->code);
}

static bool describe(const struct runtime_instance *instance, const struct runtime_entry *entry,
		     struct cursor sent __attribute__((unused)), struct target_memory *memory,
		     struct runtime_code *code)
{
	struct clr *clr = instance->state;
	struct naming naming = { { &clr->layout, &clr->assemblies, memory },
				 entry,
				 .code.is_compiled = true };

	if (entry->code_kind > DOTNET_PRECOMPILED)
		naming.code.name =
			xstrdup(entry->code_kind == DOTNET_CALL_STUB ? "call_stub" : "helper_stub");
	else if (!target_memory_batch(memory, run_describe, &naming) || !naming.is_described)
		return false;
	*code = naming.code;
	return true;
}

static uint32_t line_at(const struct runtime_code *code, uint32_t position)
{
	return steps_value_at((const struct step *)code->lines, code->lines_size / sizeof(struct step),
			      position);
}

const struct runtime dotnet_runtime = {
	.language = "dotnet",
	.unknown_frame = "[dotnet]",
	.usual_names = { "libcoreclr.so", "dotnet" },
	.recognise = recognise,
	.attach = attach,
	.detach = detach,
	.describe = describe,
	.line_at = line_at,
	.find_rule = dotnet_find_rule,
	.proves_late_reads = true,
	.prepare = prepare,
};
