#include "symbols/jit/jit.h"

#include <fcntl.h>

#include "symbols/jit/file.h"

#define POLL_INTERVAL_NS (20 * NS_PER_MS)

/*
 * A jitdump has exact times, so its slots stay short. Each slot costs a copy of the stacks that are sampled
 * in it, and most code is generated early. So without a jitdump, the slots double in length, run by run.
 */
#define FIRST_SLOT_NS (50 * NS_PER_MS)
#define SLOTS_PER_RUN 8
#define MAX_DOUBLINGS 7

struct jit_symbols {
	struct jit_source source;
	struct jit_file map;
	struct jit_file dump;
	struct interner strings;
	struct demangler demangler;
	uint64_t first_sample_ns;
	unsigned int doublings;
	uint64_t refreshed_ns;
	bool saw_ambiguity;
};

struct jit_symbols *jit_symbols_new(const struct jit_writer *writer, const struct jit_settings *settings)
{
	struct jit_symbols *symbols = NEW(struct jit_symbols);
	AUTO_FREE char *map_path = xasprintf("/tmp/perf-%u.map", writer->inner_pid);

	symbols->source = (struct jit_source){ .writer = *writer,
					       .memory = settings->memory,
					       .root_fd = fcntl(settings->root_fd, F_DUPFD_CLOEXEC, 0) };
	symbols->demangler = (struct demangler){ .strings = &symbols->strings,
						 .keeps_parameters = settings->keeps_parameters };
	symbols->first_sample_ns = settings->first_sample_ns;
	symbols->doublings = settings->dump_path ? 0 : MAX_DOUBLINGS;
	if (symbols->source.root_fd < 0)
		return symbols;
	jit_file_start(&symbols->map, &symbols->source, map_path);
	if (settings->dump_path && *settings->dump_path == '/') {
		jit_file_start(&symbols->dump, &symbols->source, settings->dump_path);
		symbols->dump.is_dump = true;
		symbols->dump.is_inherited = settings->is_dump_inherited;
		symbols->dump.dump.reader =
			(struct jitdump_reader){ writer->inner_pid,
						 settings->is_dump_inherited ? writer->start_ns : 0,
						 writer->clock_offset_ns };
	}
	return symbols;
}

void jit_symbols_free(struct jit_symbols *symbols)
{
	if (!symbols)
		return;
	jit_file_free(&symbols->map);
	jit_file_free(&symbols->dump);
	close_indirect(&symbols->source.root_fd);
	interner_free(&symbols->strings);
	free(symbols);
}

struct jit_writer *jit_symbols_writer(struct jit_symbols *symbols)
{
	return &symbols->source.writer;
}

uint32_t jit_dump_path_pid(const char *path)
{
	const char *name = strrchr(path, '/');

	if (!name || strncmp(name, "/jit-", 5) != 0)
		return 0;
	size_t digits = strspn(name + 5, "0123456789");

	return strcmp(name + 5 + digits, ".dump") ? 0 : strtoul(name + 5, NULL, 10);
}

bool jit_symbols_refresh(struct jit_symbols *symbols)
{
	bool has_changed = jit_file_refresh(&symbols->dump, &symbols->source);

	has_changed |= jit_file_refresh(&symbols->map, &symbols->source);
	symbols->refreshed_ns = monotonic_ns();
	return has_changed;
}

void jit_symbols_poll(struct jit_symbols *symbols)
{
	if (monotonic_ns() - symbols->refreshed_ns > POLL_INTERVAL_NS)
		jit_symbols_refresh(symbols);
}

void jit_symbols_release(struct jit_symbols *symbols)
{
	jit_symbols_refresh(symbols);
	jit_file_close(&symbols->map);
	jit_file_close(&symbols->dump);
	close_indirect(&symbols->source.root_fd);
}

/* Slot 0 is all that comes before the first sample: a wait's stack may be reported late. */
uint32_t jit_symbols_time_slot(const struct jit_symbols *symbols, uint64_t time_ns)
{
	if (time_ns < symbols->first_sample_ns)
		return 0;

	uint64_t units = (time_ns - symbols->first_sample_ns) / FIRST_SLOT_NS;
	uint32_t slot = 1;

	for (unsigned int run = 0; run < symbols->doublings && units >= SLOTS_PER_RUN; run++) {
		units = (units - SLOTS_PER_RUN) / 2;
		slot += SLOTS_PER_RUN;
	}
	return slot + units;
}

uint64_t jit_symbols_slot_start_ns(const struct jit_symbols *symbols, uint32_t slot)
{
	if (!slot--)
		return symbols->first_sample_ns - MIN(symbols->first_sample_ns, NS_PER_SECOND);

	unsigned int run = MIN(slot / SLOTS_PER_RUN, symbols->doublings);
	uint64_t units = ((uint64_t)(slot - run * SLOTS_PER_RUN + SLOTS_PER_RUN) << run) - SLOTS_PER_RUN;

	return symbols->first_sample_ns + units * FIRST_SLOT_NS;
}

static struct jit_symbol describe(struct jit_symbols *symbols, const struct jit_codes *codes,
				  const struct jit_code *code, uint64_t runtime_addr)
{
	const struct jit_line *line = jit_codes_line(codes, code, runtime_addr - code->runtime_addr);
	const char *raw = interner_text(&codes->strings, code->name);
	struct jit_symbol symbol = { 0 };

	jit_name_tidy(raw, &symbols->demangler, &symbol);
	if (line && line->line) {
		const char *file = interner_text(&codes->strings, line->file);

		symbol.frame.line = line->line;
		symbol.frame.file = *file ? file : symbol.frame.file;
	}
	return symbol;
}

enum finding {
	NOTHING,
	FOUND,
	AMBIGUOUS
};

/* Whether the code was there for sure at `time_ns`, unless a later entry took its place. */
static bool was_announced_by(const struct jit_code *code, uint64_t time_ns)
{
	return (code->is_timed ? code->from_ns : code->written_ns) <= time_ns;
}

/* Goes back through the entries that may have held in the span, to one that held at its start. */
static enum finding find(struct jit_symbols *symbols, const struct jit_codes *codes, uint64_t runtime_addr,
			 uint64_t from_ns, uint64_t to_ns, struct jit_symbol *symbol)
{
	uint64_t owned_ns = jit_writer_owns_until_ns(&symbols->source.writer);
	const struct jit_code *code, *found = NULL;
	bool has_ended = symbols->source.writer.ended_ns || symbols->source.writer.replaced_ns;
	bool is_doubted = false;
	uint32_t position = 0;

	while (!codes->is_full && (code = jit_codes_next(codes, runtime_addr, &position))) {
		if (code->from_ns > to_ns)
			continue;
		if (code->written_ns > owned_ns) {
			is_doubted = true;
			continue;
		}
		/* An unproven entry may be this program's too, unless the file was written anew after its
		 * end. */
		if (is_doubted && !(has_ended && code->is_withdrawn))
			return AMBIGUOUS;
		if (code->is_withdrawn && code->until_ns < (found ? found->from_ns : to_ns))
			return found ? FOUND : AMBIGUOUS;
		if (code->is_withdrawn || code->until_ns > from_ns) {
			struct jit_symbol older = describe(symbols, codes, code, runtime_addr);

			if (found && strcmp(older.frame.name, symbol->frame.name) != 0)
				return AMBIGUOUS;
			if (!found)
				*symbol = older;
			found = code;
		}
		if (was_announced_by(code, from_ns))
			return found ? FOUND : NOTHING;
	}
	if (found && found->from_ns && from_ns < codes->forgotten_ns)
		return AMBIGUOUS;
	return found ? FOUND : NOTHING;
}

bool jit_symbols_lookup(struct jit_symbols *symbols, uint64_t runtime_addr, uint64_t from_ns, uint64_t to_ns,
			struct jit_symbol *symbol)
{
	/* No sample is later than the last sign of life. */
	uint64_t last_ns = MAX(from_ns, MIN(to_ns, jit_writer_owns_until_ns(&symbols->source.writer)));
	enum finding finding = find(symbols, &symbols->dump.codes, runtime_addr, from_ns, last_ns, symbol);

	if (finding == NOTHING)
		finding = find(symbols, &symbols->map.codes, runtime_addr, from_ns, last_ns, symbol);
	symbols->saw_ambiguity |= finding == AMBIGUOUS;
	return finding == FOUND;
}

static const char *fix_for(const char *program)
{
	if (!strncmp(program, "node", 4))
		return "start it with --perf-basic-prof --interpreted-frames-native-stack";
	if (!strcmp(program, "java"))
		return "start it with -XX:+PreserveFramePointer, and run jcmd PID Compiler.perfmap before the recording ends (or add -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit)";
	if (!strcmp(program, "dotnet"))
		return "start it with DOTNET_PerfMapEnabled=1";
	return "have its runtime write /tmp/perf-PID.map or a jitdump";
}

struct symbol_note jit_symbols_note(const struct jit_symbols *symbols, const char *program)
{
	struct symbol_note note = { "runs generated code that its perf map does not list", fix_for(program),
				    true };

	if (symbols->source.stalled_ns)
		return (struct symbol_note){ "has its perf map on a mount that does not answer",
					     "check its network and FUSE mounts", true };
	if (symbols->source.lacks_memory)
		return (struct symbol_note){
			"has a perf map or jitdump that does not fit in ebprof's memory limit",
			"raise --max-memory", true
		};
	if (symbols->map.codes.is_full || symbols->dump.codes.is_full)
		return (struct symbol_note){ "has a perf map or jitdump that is too large to read",
					     "restart it, so that it writes a new file", true };
	if (symbols->saw_ambiguity && !symbols->dump.is_dump)
		return (struct symbol_note){
			"changed its generated code, and a perf map does not say when",
			"have its runtime write a jitdump, or record once it has warmed up", true
		};
	if (symbols->map.codes.all.len || symbols->dump.codes.all.len)
		return note;
	if (symbols->source.saw_foreign_file)
		return (struct symbol_note){ "has a perf map that belongs to another user",
					     "remove the file, or give it to the user who runs the program",
					     true };
	note.problem = symbols->source.saw_stale_file
			       ? "runs generated code, and its perf map is an earlier process's"
			       : "runs generated code without a perf map";
	return note;
}

bool jit_symbols_lacks_memory(const struct jit_symbols *symbols)
{
	return symbols->source.lacks_memory;
}
