/* Lists the instructions of a section, under the source lines that they come from. */
#include "reports/annotate/listing.h"

#include <inttypes.h>

#include "base/search.h"
#include "base/text.h"
#include "reports/annotate/objdump.h"
#include "reports/readable.h"
#include "symbols/saved/naming.h"

#define MAX_INSTRUCTION_BYTES 15
#define MAX_WHOLE_FUNCTION 60 /* instructions; of a longer one, only those near samples are shown */
#define CONTEXT_INSTRUCTIONS 5
#define MAX_EXTENTS 20
#define MAX_SOURCES 32
#define NAME_COLUMNS 60

/* A sampled address, and the contiguous code around it. */
struct hit {
	uint64_t start; /* UINT64_MAX if unknown */
	uint64_t end;
	uint64_t elf_addr;
	double total;
	double self;
};

struct extent {
	const struct hit *hits;
	size_t count;
	double total;
};

struct weights {
	double total;
	double self;
};

struct known_source {
	char *path;
	struct source source;
};

struct disassembly {
	const struct listing *listing;
	const struct section *section;
	struct saved_file *file;
	struct buffer rows; /* held back, so that the notes on source files come first */
	VEC(struct known_source) sources;
	char *last_heading;
};

/* Decoding must start where an instruction does, and a caller's address lies inside one. */
static struct hit locate(struct saved_file *file, const struct profile *profile, const struct cost *cost)
{
	const struct profile_frame *frame = &profile->frames.items[cost->frame];
	const struct profile_function *function = &profile->functions.items[frame->function];
	const char *offset = strrchr(profile_text(profile, function->name), '+');
	uint64_t elf_addr = frame->address + file->base_elf_addr, start = UINT64_MAX, size = 0;
	struct symbol_chain chain;

	if (frame->address == NO_ADDRESS || !saved_frame_fits(file, profile, frame)) {
		start = UINT64_MAX;
	} else if (frame->symbol_size) {
		start = elf_addr - frame->symbol_offset;
		size = frame->symbol_size;
	} else if (saved_file_lookup(file, elf_addr, &chain)) {
		start = chain.function_elf_addr;
		size = chain.function_size;
	} else if ((function->flags & FUNCTION_UNNAMED) && offset) {
		/* A stand-in has the function's start, or else the address itself. */
		start = strtoull(offset + 1, NULL, 16);
		if (start > elf_addr || (start == elf_addr && cost->in_place == 0))
			start = UINT64_MAX;
	}
	return (struct hit){ start, size ? start + size : 0, elf_addr, cost->weight, cost->in_place };
}

static int by_place(const void *left, const void *right)
{
	const struct hit *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->elf_addr, b->elf_addr);
}

static int by_total(const void *left, const void *right)
{
	const struct extent *a = left, *b = right;

	return COMPARE(b->total, a->total) ?: COMPARE(a->hits->start, b->hits->start);
}

static const struct source *source_of(struct disassembly *disassembly, const struct source_frame *frame)
{
	const struct annotate_options *options = disassembly->listing->options;
	const char *own_path = profile_text(disassembly->listing->profile, disassembly->section->file);

	VEC_EACH(known, &disassembly->sources)
		if (!strcmp(known->path, frame->file))
			return &known->source;
	if (disassembly->sources.len == MAX_SOURCES)
		return NULL;

	struct source source = source_find(frame->file, options->source_dirs, options->source_dir_count);

	/* A missing file of some inlined library call is not worth a note. */
	if (source.path || !strcmp(own_path, frame->file)) {
		source_free(&source);
		source = listing_source(disassembly->listing, disassembly->section, frame->file, frame->line);
	}
	VEC_PUSH(&disassembly->sources, (struct known_source){ xstrdup(frame->file), source });
	return &VEC_LAST(&disassembly->sources).source;
}

/* Writes the source line of an instruction, unless the one above has the same. */
static void write_heading(struct disassembly *disassembly, const struct listing *rows, uint64_t elf_addr)
{
	CLEANUP(buffer_free) struct buffer heading = { 0 };
	CLEANUP(buffer_free) struct buffer line = { 0 };
	struct symbol_chain chain;

	if (!saved_file_lookup(disassembly->file, elf_addr, &chain) ||
	    (!*chain.frames[chain.count - 1].file && !disassembly->last_heading))
		return;

	const struct source_frame *frame = &chain.frames[chain.count - 1];
	const struct source *source = frame->line && *frame->file ? source_of(disassembly, frame) : NULL;

	text_append_clean(&heading, basename(frame->file));
	buffer_printf(&heading, frame->line ? ":%u" : " (no line is known)", frame->line);
	if (chain.count > 1) {
		buffer_puts(&heading, " (inlined ");
		readable_append_name(&heading, frame->name, NAME_COLUMNS);
		buffer_putc(&heading, ')');
	}
	if (source)
		source_text_append_line(&source->text, frame->line, &line);
	buffer_printf(&heading, "  %s", buffer_text(&line) + strspn(buffer_text(&line), " "));
	if (disassembly->last_heading && !strcmp(disassembly->last_heading, heading.data))
		return;
	listing_row(rows, 0, 0, heading.data);
	free(disassembly->last_heading);
	disassembly->last_heading = buffer_take(&heading);
}

/* objdump has no symbols, so this names the function at an address that ends the instruction. */
static void append_target(struct saved_file *file, const char *text, struct buffer *row)
{
	const char *last_word = strrchr(text, ' ');
	struct symbol_chain chain;
	char *end;

	if (!last_word || !text_starts_with(last_word, " 0x"))
		return;

	uint64_t target = strtoull(last_word, &end, 16);

	if (*end || !saved_file_lookup(file, target, &chain) || chain.function_elf_addr != target)
		return;
	buffer_puts(row, " <");
	readable_append_name(row, chain.frames[0].name, NAME_COLUMNS);
	buffer_putc(row, '>');
}

static bool is_near_samples(const struct weights *weights, size_t count, size_t index)
{
	for (size_t i = index - MIN(index, CONTEXT_INSTRUCTIONS); i <= index + CONTEXT_INSTRUCTIONS; i++)
		if (i < count && weights[i].total > 0)
			return true;
	return false;
}

static void write_instructions(struct disassembly *disassembly, const instruction_list *list, size_t count,
			       const struct weights *weights)
{
	struct listing rows = *disassembly->listing;
	bool is_in_gap = false;

	rows.text = &disassembly->rows;
	for (size_t i = 0; i < count; i++) {
		CLEANUP(buffer_free) struct buffer row = { 0 };
		bool is_shown = count <= MAX_WHOLE_FUNCTION || is_near_samples(weights, count, i);

		if (!is_shown && !is_in_gap)
			listing_row(&rows, 0, 0, "     ...");
		is_in_gap = !is_shown;
		if (!is_shown)
			continue;
		write_heading(disassembly, &rows, list->items[i].elf_addr);
		buffer_printf(&row, "%8" PRIx64 "  %s", list->items[i].elf_addr, list->items[i].text);
		append_target(disassembly->file, list->items[i].text, &row);
		listing_row(&rows, weights[i].total, weights[i].self, row.data);
	}
}

static struct error *write_extent(struct disassembly *disassembly, const struct extent *extent)
{
	const struct hit *last = &extent->hits[extent->count - 1];
	bool has_end = last->end > last->elf_addr;
	uint64_t end = has_end ? last->end : last->elf_addr + MAX_INSTRUCTION_BYTES;
	CLEANUP(instructions_free) instruction_list list = { 0 };

	TRY(objdump_disassemble(disassembly->file->code, last->start, end - last->start, &list));

	AUTO_FREE struct weights *weights = xcalloc(list.len, sizeof(*weights));

	for (const struct hit *hit = extent->hits; hit <= last; hit++) {
		size_t index = MAX(COUNT_UP_TO(&list, hit->elf_addr), 1) - 1;

		weights[index].total += hit->total;
		weights[index].self += hit->self;
	}
	buffer_puts(&disassembly->rows, disassembly->rows.len ? "\n" : "");
	free(TAKE(disassembly->last_heading));
	/* Without an end, whatever follows the last sample may be another function. */
	write_instructions(disassembly, &list, has_end ? list.len : COUNT_UP_TO(&list, last->elf_addr),
			   weights);
	return NULL;
}

/* A function has several extents if it has a cold part or clones, or was inlined in several places. */
static struct error *write_extents(struct disassembly *disassembly, const struct hit *hits, size_t count)
{
	const struct listing *listing = disassembly->listing;
	VEC(struct extent) extents = { 0 };
	struct error *error = NULL;
	double left_out = 0;
	size_t shown = 0;

	for (size_t i = 0; i < count; i++) {
		if (!i || hits[i].start != hits[i - 1].start)
			VEC_PUSH(&extents, (struct extent){ .hits = &hits[i] });
		VEC_LAST(&extents).count++;
		VEC_LAST(&extents).total += hits[i].total;
	}
	VEC_SORT(&extents, by_total);
	VEC_EACH(extent, &extents) {
		if (extent->hits->start == UINT64_MAX || shown == MAX_EXTENTS) {
			left_out += extent->total;
		} else if (!error) {
			error = write_extent(disassembly, extent);
			shown++;
		}
	}
	VEC_FREE(&extents);
	if (!error && !shown)
		return error_new("the profile does not say where in the file its code starts");
	if (left_out > 0)
		listing_note(listing, "Other pieces of its code, with %s, are left out.",
			     readable_share(left_out, listing->whole).text);
	return error;
}

static struct error *check_file(const struct profile *profile, const struct section *section,
				const struct saved_file *file)
{
	const struct profile_module *module = &profile->modules.items[section->module];

	if (!module->build_id)
		return error_hint(
			error_new("the profile has no build id for it, so no file can be proven right"),
			"link the program with -Wl,--build-id, and save the profile as .json.gz");
	if (!file->code || file->is_misfit)
		return error_hint(
			error_new("%.4096s is missing, or is not the build that was recorded",
				  profile_text(profile, module->path)),
			"put a copy with the build id %.128s in a folder, and name that with --debug-dir",
			profile_text(profile, module->build_id));
	return NULL;
}

struct error *listing_instructions(const struct listing *listing, const struct section *section)
{
	const struct profile *profile = listing->profile;

	if (section->kind != KIND_NATIVE)
		return error_hint(
			error_new("it is %s code, whose instructions are in no file that ebprof reads",
				  readable_kind(section->kind)),
			"leave out --asm");

	struct disassembly disassembly = {
		listing, section, .file = saved_module_file(listing->options->files, profile, section->module)
	};
	AUTO_FREE struct hit *hits = xcalloc(section->costs.len, sizeof(*hits));

	TRY(check_file(profile, section, disassembly.file));
	for (size_t i = 0; i < section->costs.len; i++)
		hits[i] = locate(disassembly.file, profile, &section->costs.items[i]);
	qsort(hits, section->costs.len, sizeof(*hits), by_place);

	struct error *error = write_extents(&disassembly, hits, section->costs.len);

	if (!error)
		buffer_printf(listing->text, " Total   Self   Address\n%s", buffer_text(&disassembly.rows));
	VEC_EACH(known, &disassembly.sources) {
		free(known->path);
		source_free(&known->source);
	}
	VEC_FREE(&disassembly.sources);
	buffer_free(&disassembly.rows);
	free(disassembly.last_heading);
	return error;
}
