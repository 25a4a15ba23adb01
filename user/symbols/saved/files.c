#include "symbols/saved/files.h"

#include <dirent.h>

#include "base/hashmap.h"
#include "base/interner.h"
#include "base/root_path.h"
#include "object/debug_file.h"
#include "object/debug_match.h"
#include "symbols/debuginfod.h"

#define MAX_BUILD_ID_DIGITS 128

/* A file that lies directly in a debug folder, under any name. */
struct loose_file {
	char *path;
	char *build_id;
};

struct entry {
	struct saved_file file;
	struct object *debug; /* may be `file.code` */
};

struct saved_files {
	const struct symbol_settings *settings;
	struct interner build_ids;
	VEC(struct entry *) entries; /* by id in `build_ids` */
	VEC(struct loose_file) loose;
};

/* Takes `fd`, which may be negative. */
static struct object *open_object(int fd)
{
	struct object *object = NULL;

	if (fd >= 0)
		error_free(object_open(fd, &object));
	return object;
}

static void list_loose_files(struct saved_files *files, const char *folder)
{
	DIR *listing = opendir(folder);

	if (!listing)
		return;
	for (const struct dirent *item; (item = readdir(listing));) {
		AUTO_FREE char *path = xasprintf("%s/%s", folder, item->d_name);
		struct object *object = open_object(root_path_open_host(path));

		if (object)
			VEC_PUSH(&files->loose,
				 (struct loose_file){ TAKE(path), xstrdup(object_facts(object)->build_id) });
		object_free(object);
	}
	closedir(listing);
}

struct saved_files *saved_files_new(const struct symbol_settings *settings)
{
	struct saved_files *files = NEW(struct saved_files);

	files->settings = settings;
	for (size_t i = 0; i < settings->debug_dir_count; i++)
		list_loose_files(files, settings->debug_dirs[i]);
	return files;
}

void saved_files_free(struct saved_files *files)
{
	if (!files)
		return;
	VEC_EACH(slot, &files->entries) {
		struct entry *entry = *slot;

		symbolizer_free(entry->file.symbolizer);
		if (entry->debug != entry->file.code)
			object_free(entry->debug);
		object_free(entry->file.code);
		free(entry);
	}
	VEC_EACH(loose, &files->loose) {
		free(loose->path);
		free(loose->build_id);
	}
	VEC_FREE(&files->entries);
	VEC_FREE(&files->loose);
	interner_free(&files->build_ids);
	free(files);
}

/* 2 for DWARF, 1 for a symbol table. */
static int detail_of(const struct object *object)
{
	if (object && object_section_header(object, ".debug_info"))
		return 2;
	return object && object_section_header(object, ".symtab");
}

/* Keeps the file if it has the first code, or the most detail so far. Takes `fd`. */
static void consider(struct entry *entry, const char *build_id, int fd)
{
	struct object *object = open_object(fd), *code = entry->file.code;

	if (object && !strcmp(object_facts(object)->build_id, build_id) &&
	    (!code || debug_match(code, object, false) != DEBUG_OTHER_BUILD)) {
		if (!code && object_section_header(object, ".text"))
			entry->file.code = object;
		if (detail_of(object) > detail_of(entry->debug)) {
			if (entry->debug != code)
				object_free(entry->debug);
			entry->debug = object;
		}
	}
	if (object != entry->file.code && object != entry->debug)
		object_free(object);
}

static void search_folder(struct entry *entry, const char *folder, const char *build_id, const char *path)
{
	static const char *const endings[] = { ".debug", "" };

	for (size_t i = 0; i < ARRAY_LEN(endings); i++) {
		AUTO_FREE char *by_id =
			xasprintf("%s/.build-id/%.2s/%s%s", folder, build_id, build_id + 2, endings[i]);
		AUTO_FREE char *mirrored = xasprintf("%s/%s%s", folder, path, endings[i]);

		consider(entry, build_id, root_path_open_host(by_id));
		consider(entry, build_id, root_path_open_host(mirrored));
	}
}

static void search_recorded_path(struct entry *entry, const char *build_id, const char *path)
{
	int fd = *path == '/' ? root_path_open_host(path) : -1;
	struct file_status status = { 0 };

	if (fd >= 0)
		file_status_read(fd, &status);
	consider(entry, build_id, fd);
	entry->file.built_unix_ns = entry->file.code ? status.modified_ns : 0;
}

static void search(const struct saved_files *files, struct entry *entry, const char *build_id,
		   const char *path)
{
	const struct symbol_settings *settings = files->settings;

	search_recorded_path(entry, build_id, path);
	VEC_EACH(loose, &files->loose)
		if (!strcmp(loose->build_id, build_id))
			consider(entry, build_id, root_path_open_host(loose->path));
	for (size_t i = 0; i < settings->debug_dir_count; i++)
		search_folder(entry, settings->debug_dirs[i], build_id, path);
	search_folder(entry, SYSTEM_DEBUG_DIR, build_id, path);
	if (settings->debuginfod && detail_of(entry->debug) < 2) {
		struct background *download = debuginfod_start(settings->debuginfod, build_id, path);

		consider(entry, build_id, debuginfod_collect(&download, UINT64_MAX));
	}
}

/* It becomes part of paths and URLs. */
static bool is_build_id(const char *text)
{
	size_t digits = strspn(text, "0123456789abcdef");

	return !text[digits] && digits > 2 && digits <= MAX_BUILD_ID_DIGITS && digits % 2 == 0;
}

struct saved_file *saved_files_find(struct saved_files *files, const char *build_id, const char *path)
{
	uint32_t id = interner_add(&files->build_ids, build_id);

	if (id < files->entries.len)
		return &files->entries.items[id]->file;

	struct entry *entry = NEW(struct entry);
	struct saved_file *file = &entry->file;

	VEC_PUSH(&files->entries, entry);
	if (is_build_id(build_id))
		search(files, entry, build_id, path);

	struct object *named = entry->debug ?: file->code;

	if (!named)
		return file;

	const struct object_facts *facts = object_facts(file->code ?: named);

	if (facts->segment_count)
		file->base_elf_addr = facts->segments[0].elf_addr - facts->segments[0].file_offset;
	file->named = named;
	file->has_symbols = entry->debug;
	file->symbolizer = symbolizer_new(files->settings, named, -1, path);
	return file;
}

bool saved_file_lookup(struct saved_file *file, uint64_t elf_addr, struct symbol_chain *chain)
{
	if (!file->symbolizer || file->is_misfit)
		return false;

	bool is_named = symbolizer_lookup(file->symbolizer, elf_addr, chain);

	while (symbolizer_wait(file->symbolizer, UINT64_MAX) && symbolizer_has_news(file->symbolizer))
		is_named = symbolizer_lookup(file->symbolizer, elf_addr, chain);
	return is_named;
}
