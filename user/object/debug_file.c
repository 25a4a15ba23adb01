#include "object/debug_file.h"

#include <errno.h>
#include <lzma.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/root_path.h"
#include "object/build_id.h"
#include "object/debug_match.h"

#define XZ_PIECE (256u << 10)
#define MAX_MINI (64u << 20)
#define MAX_XZ_MEMORY (128u << 20)

struct lookup {
	struct debug_search *search;
	bool (*accept)(void *context, struct object *candidate);
	void *context;
	struct object *found;
	struct object **keep_in; /* `accept` sets it to keep a candidate while the search goes on */
};

enum place {
	IN_TARGET,
	ON_HOST
};

static PRINTF_LIKE(3, 4) void try_path(struct lookup *lookup, enum place place, const char *format, ...)
{
	struct debug_search *search = lookup->search;
	CLEANUP(buffer_free) struct buffer path = { 0 };
	struct object *candidate;
	va_list args;

	if (lookup->found || (place == IN_TARGET && (search->has_stalled || search->is_host_only)))
		return;
	va_start(args, format);
	buffer_vprintf(&path, format, args);
	va_end(args);
	int fd = place == IN_TARGET && search->root_fd >= 0 ? root_path_open(search->root_fd, path.data)
							    : root_path_open_host(path.data);

	search->has_stalled |= fd == -ETIMEDOUT;
	search->lacks_descriptors |= fd == -EMFILE || fd == -ENFILE;
	if (fd < 0)
		return;
	struct error *error = object_open(fd, &candidate);

	if (error) {
		search->has_stalled |= error->code == ETIMEDOUT;
		search->lacks_descriptors |= error->code == EMFILE;
		error_free(error);
	} else if (lookup->accept(lookup->context, candidate)) {
		lookup->found = candidate;
	} else if (lookup->keep_in) {
		*TAKE(lookup->keep_in) = candidate;
	} else {
		search->has_stalled |= object_has_stalled(candidate);
		object_free(candidate);
	}
}

static bool climbs(const char *path)
{
	return strstr(path, "../");
}

/* Tries `name` below each debug folder. */
static void try_debug_dirs(struct lookup *lookup, const char *name)
{
	const struct debug_search *search = lookup->search;

	if (climbs(name))
		return;
	for (size_t i = 0; i < search->debug_dir_count; i++)
		try_path(lookup, ON_HOST, "%s/%s", search->debug_dirs[i], name);
	if (search->root_fd >= 0)
		try_path(lookup, IN_TARGET, SYSTEM_DEBUG_DIR "/%s", name);
	try_path(lookup, ON_HOST, SYSTEM_DEBUG_DIR "/%s", name);
}

static void try_build_id(struct lookup *lookup, const char *build_id)
{
	if (strlen(build_id) <= 2)
		return;
	AUTO_FREE char *name = xasprintf(".build-id/%.2s/%s.debug", build_id, build_id + 2);

	try_debug_dirs(lookup, name);
}

/* With its closing slash. */
static char *folder_of(const char *path)
{
	return xstrndup(path, basename(path) - path);
}

/* Tries a bare file name in the places where gdb looks for a debuglink, and directly in the debug folders. */
static void try_name(struct lookup *lookup, const char *name)
{
	AUTO_FREE char *folder = folder_of(lookup->search->path);
	AUTO_FREE char *mirrored = xasprintf("%s%s", folder, name);

	if (*folder == '/') {
		try_path(lookup, IN_TARGET, "%s", mirrored);
		try_path(lookup, IN_TARGET, "%s.debug/%s", folder, name);
		try_debug_dirs(lookup, mirrored);
	}
	try_debug_dirs(lookup, name);
}

struct wanted_debug_file {
	struct object *object;
	struct lookup *lookup;
	struct object *likely;
	struct object *unchecked;
};

static bool is_copy_of(const struct object *object, const struct object *other)
{
	return other && object_facts(object)->identity == object_facts(other)->identity;
}

static bool is_useful(const struct object *candidate, const struct debug_search *search)
{
	if (search->needed_section)
		return object_section_header(candidate, search->needed_section);
	return object_section_header(candidate, ".symtab") || object_section_header(candidate, ".debug_info");
}

static bool is_debug_file(void *context, struct object *candidate)
{
	struct wanted_debug_file *wanted = context;
	struct lookup *lookup = wanted->lookup;

	if (is_copy_of(candidate, wanted->object) || is_copy_of(candidate, wanted->likely) ||
	    !is_useful(candidate, lookup->search))
		return false;

	enum debug_match match = debug_match(wanted->object, candidate, wanted->likely);
	bool is_large = object_facts(candidate)->file_size > MAX_QUICK_CHECKSUM;

	if (object_fault(candidate))
		return false;
	lookup->search->saw_mismatch |= match == DEBUG_OTHER_BUILD;
	if (match == DEBUG_LIKELY && !wanted->likely)
		lookup->keep_in = &wanted->likely;
	else if ((match == DEBUG_LIKELY || match == DEBUG_UNCHECKED) && is_large && !wanted->unchecked)
		lookup->keep_in = &wanted->unchecked;
	return match == DEBUG_CERTAIN;
}

static struct cursor section_cursor(struct object *object, const char *name)
{
	struct object_section section = { 0 };

	object_section(object, name, &section);
	return cursor_over(section.bytes, section.size);
}

struct object *debug_file_find(struct object *object, struct debug_search *search, struct object **unchecked)
{
	struct lookup lookup = { .search = search, .accept = is_debug_file };
	struct wanted_debug_file wanted = { .object = object, .lookup = &lookup };
	const char *build_id = object_facts(object)->build_id;
	const char *name = debug_link_of(object).name;

	lookup.context = &wanted;
	try_build_id(&lookup, build_id);
	if (name && *name && !strchr(name, '/'))
		try_name(&lookup, name);
	/* An unstripped copy that the user has put into a debug folder. */
	for (size_t i = 0; i < search->debug_dir_count && *build_id; i++) {
		try_path(&lookup, ON_HOST, "%s/%s.debug", search->debug_dirs[i], basename(search->path));
		try_path(&lookup, ON_HOST, "%s/%s", search->debug_dirs[i], basename(search->path));
	}
	if (lookup.found) {
		object_free(TAKE(wanted.likely));
		object_free(TAKE(wanted.unchecked));
	}
	*unchecked = wanted.unchecked;
	return lookup.found ?: wanted.likely;
}

/* Returns the id in hex, or NULL. The shared file itself has a .debug_sup too, with the same id. */
static char *read_shared_link(struct object *object, const char **path)
{
	struct cursor link = section_cursor(object, ".gnu_debugaltlink");

	if (cursor_left(&link)) {
		*path = cursor_string(&link);
	} else {
		link = section_cursor(object, ".debug_sup");
		cursor_take(&link, 3); /* the version, and which of the two files this is */
		*path = cursor_string(&link);
		link = cursor_split(&link, cursor_uleb(&link));
	}
	return build_id_from_bytes(link);
}

char *debug_file_shared_id(struct object *debug)
{
	const char *path;

	return read_shared_link(debug, &path);
}

static bool is_shared_file(void *wanted_id, struct object *candidate)
{
	const char *path;
	AUTO_FREE char *id = read_shared_link(candidate, &path);

	return !strcmp(id && !*path ? id : object_facts(candidate)->build_id, wanted_id);
}

struct object *debug_file_find_shared(struct object *debug, struct debug_search *search)
{
	const char *path;
	AUTO_FREE char *id = read_shared_link(debug, &path);
	AUTO_FREE char *folder = folder_of(search->path);
	struct lookup lookup = { .search = search, .accept = is_shared_file, .context = id };

	if (!id)
		return NULL;
	/* Distributions keep them in .dwz at the top of the debug folder, and link there in several ways. */
	const char *below_debug_dir = strstr(path, ".dwz/");

	if (below_debug_dir)
		try_debug_dirs(&lookup, below_debug_dir);
	try_build_id(&lookup, id);
	try_path(&lookup, IN_TARGET, "%s%s", *path == '/' ? "" : folder, path);
	try_name(&lookup, basename(path));
	return lookup.found;
}

struct object *debug_file_find_split(const char *path, struct debug_search *search,
				     bool (*accept)(void *context, struct object *candidate), void *context)
{
	struct lookup lookup = { .search = search, .accept = accept, .context = context };

	if (*path == '/')
		try_path(&lookup, IN_TARGET, "%s", path);
	try_name(&lookup, basename(path));
	return lookup.found;
}

struct object *debug_file_unpack_mini(struct object *object)
{
	struct cursor packed = section_cursor(object, ".gnu_debugdata");
	CLEANUP(buffer_free) struct buffer image = { 0 };
	lzma_stream stream = LZMA_STREAM_INIT;
	struct object *mini = NULL;

	if (!cursor_left(&packed))
		return NULL;
	lzma_ret status = lzma_stream_decoder(&stream, MAX_XZ_MEMORY, 0);

	stream.next_in = packed.at;
	stream.avail_in = cursor_left(&packed);
	while (status == LZMA_OK && image.len < MAX_MINI) {
		stream.next_out = buffer_extend(&image, XZ_PIECE);
		stream.avail_out = XZ_PIECE;
		status = lzma_code(&stream, LZMA_FINISH);
		buffer_truncate(&image, stream.total_out);
	}
	lzma_end(&stream);
	if (status == LZMA_STREAM_END)
		error_free(object_open_image(image.data, image.len, &mini));
	return mini;
}
