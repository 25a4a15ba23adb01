#include "reports/annotate/listing.h"

#include <sys/utsname.h>

#include "base/cursor.h"
#include "reports/readable.h"
#include "symbols/saved/naming.h"

#define NOTE_WIDTH 100
#define MAX_NOTE_BYTES 8192

/* libiberty has it, but distributions leave out its header. */
void *md5_buffer(const char *bytes, size_t size, void *digest);

void listing_note(const struct listing *listing, const char *format, ...)
{
	CLEANUP(buffer_free) struct buffer note = { 0 };
	va_list args;

	va_start(args, format);
	buffer_vprintf(&note, format, args);
	va_end(args);
	buffer_truncate(&note, MIN(note.len, MAX_NOTE_BYTES));
	readable_append_paragraph(listing->text, buffer_text(&note), listing->options->width ?: NOTE_WIDTH,
				  2);
}

void listing_row(const struct listing *listing, double total, double self, const char *rest)
{
	CLEANUP(buffer_free) struct buffer row = { 0 };
	size_t columns = listing->options->width;

	buffer_printf(&row, "%6s %6s  %s", total > 0 ? readable_share(total, listing->whole).text : "",
		      self > 0 ? readable_share(self, listing->whole).text : "", rest);
	while (row.len && row.data[row.len - 1] == ' ')
		buffer_truncate(&row, row.len - 1);
	if (columns && readable_width(row.data) > columns) {
		columns -= strlen("...");
		buffer_truncate(&row, readable_fitting_bytes(row.data, &columns));
		buffer_puts(&row, "...");
	}
	buffer_printf(listing->text, "%s\n", row.data);
}

/* What the section's debug information has for the file at `path`, or 0. */
static uint64_t compiled_checksum(const struct listing *listing, const struct section *section,
				  const char *path)
{
	const struct profile_frame *frame = &listing->profile->frames.items[section->costs.items->frame];
	struct symbol_chain chain;

	if (section->kind != KIND_NATIVE || frame->address == NO_ADDRESS)
		return 0;

	struct saved_file *file =
		saved_module_file(listing->options->files, listing->profile, section->module);
	uint64_t elf_addr = frame->address + file->base_elf_addr;

	return saved_file_lookup(file, elf_addr, &chain)
		       ? symbolizer_source_checksum(file->symbolizer, elf_addr, path)
		       : 0;
}

static uint64_t checksum_of(const struct source *source)
{
	uint32_t digest[4];
	struct cursor start = cursor_over(
		md5_buffer(buffer_text(&source->text.bytes), source->text.bytes.len, digest), sizeof(digest));

	return cursor_u64(&start);
}

/* Without a checksum, only times and places can tell. */
static void note_doubts(const struct listing *listing, const struct section *section,
			const struct source *source)
{
	const struct profile *profile = listing->profile;
	const struct profile_process *process = &profile->processes.items[section->process];
	uint64_t recorded_ns = profile->start_unix_ns ?: UINT64_MAX, built_ns = 0;
	struct utsname system;

	if (section->kind == KIND_NATIVE)
		built_ns =
			saved_module_file(listing->options->files, profile, section->module)->built_unix_ns;
	if (source->modified_ns > recorded_ns || (!source->is_in_folder && source->changed_ns > recorded_ns))
		listing_note(listing,
			     "Warning: %s changed after the recording began, so its lines may have moved.",
			     source->path);
	else if (built_ns && source->modified_ns > built_ns)
		listing_note(listing,
			     "Warning: %s changed after the program was built, so its lines may have moved.",
			     source->path);
	if (source->is_in_folder)
		return;
	if (process->container)
		listing_note(
			listing,
			"Warning: the program ran in a container, where %s may be another file. Give its source with --source-dir.",
			source->path);
	else if (process->host && !uname(&system) &&
		 strcmp(system.nodename, profile_text(profile, process->host)) != 0)
		listing_note(
			listing,
			"Warning: the program ran on the host %s, where %s may be another file. Give its source with --source-dir.",
			profile_text(profile, process->host), source->path);
}

struct source listing_source(const struct listing *listing, const struct section *section, const char *path,
			     uint32_t last_line)
{
	struct source source =
		source_find(path, listing->options->source_dirs, listing->options->source_dir_count);

	if (source.path && last_line > source.text.starts.len) {
		listing_note(
			listing,
			"Warning: %s is not the file that ran, because it has no line %u. Give the right version with --source-dir.",
			source.path, last_line);
		source_free(&source);
	} else if (source.path) {
		uint64_t checksum = compiled_checksum(listing, section, path);

		if (!checksum)
			note_doubts(listing, section, &source);
		else if (checksum != checksum_of(&source))
			listing_note(
				listing,
				"Warning: %s is not the version that was compiled, so its lines may have moved. Give that version with --source-dir.",
				source.path);
	} else {
		listing_note(listing, "%s %s.%s", path, source.problem,
			     source.is_in_folder ? "" : " Name the folder of the source with --source-dir.");
	}
	return source;
}
