#include "probes/files.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/deadline.h"
#include "object/object.h"
#include "probes/near_names.h"
#include "tasks/proc_maps.h"

#ifdef __aarch64__
#define MULTIARCH "aarch64-linux-gnu"
#else
#define MULTIARCH "x86_64-linux-gnu"
#endif
#define LIBRARY_FOLDERS \
	"/usr/local/lib:/usr/lib/" MULTIARCH ":/lib/" MULTIARCH ":/usr/lib64:/lib64:/usr/lib:/lib"
#define PROGRAM_FOLDERS "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define MAX_SONAME_VERSION 20

static bool add_opened(found_files *files, int fd, const char *path)
{
	if (fd >= 0)
		VEC_PUSH(files, (struct found_file){ .fd = fd, .path = xstrdup(path) });
	return fd >= 0;
}

static bool add_path(const struct file_owner *owner, const char *path, found_files *files)
{
	const struct host *host = owner->host;
	AUTO_CLOSE int root = *path == '/' ? host->open_root(host, owner->pid) : -1;

	return add_opened(files, host->open_path(host, MAX(root, -1), path), path);
}

static bool add_from_folders(const struct file_owner *owner, const char *folders, const char *name,
			     found_files *files)
{
	AUTO_FREE char *list = xstrdup(folders ?: "");

	for (char *rest = list, *folder; (folder = strsep(&rest, ":"));) {
		AUTO_FREE char *path = xasprintf("%s/%s", folder, name);

		if (*folder && add_path(owner, path, files))
			return true;
	}
	return false;
}

static bool add_library(const struct file_owner *owner, const char *name, found_files *files)
{
	if (strchr(name, '/'))
		return add_path(owner, name, files);
	return (owner->command && add_from_folders(owner, getenv("LD_LIBRARY_PATH"), name, files)) ||
	       add_from_folders(owner, LIBRARY_FOLDERS, name, files);
}

static bool add_program(const struct file_owner *owner, const char *name, found_files *files)
{
	if (strchr(name, '/') ? !add_path(owner, name, files)
			      : !add_from_folders(owner, getenv("PATH"), name, files) &&
					!add_from_folders(owner, PROGRAM_FOLDERS, name, files))
		return false;
	VEC_LAST(files).is_program = true;
	return true;
}

/* "libc" stands for libc.so.6 and for libc-2.31.so, but not for libcrypto.so; "python3" for python3.11. */
static bool has_name(const char *path, const char *name)
{
	const char *base = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
	const char *rest = base + strlen(name);

	if (!strcmp(name, "libc") && text_starts_with(base, "ld-musl-"))
		return true;
	return text_starts_with(base, name) &&
	       (!*rest || *rest == '.' || *rest == ' ' || (*rest == '-' && rest[1] >= '0' && rest[1] <= '9'));
}

/* Adds all if `near` is NULL, and otherwise those with its name. */
static void add_mapped(const struct file_owner *owner, struct near_names *near, found_files *files)
{
	const struct host *host = owner->host;
	CLEANUP(buffer_free) struct buffer text = { 0 };
	AUTO_FREE char *program = host->read_task_link(host, owner->pid, "exe");
	maps_lines lines = { 0 };

	if (host->read_task_file(host, owner->pid, "maps", &text))
		proc_maps_parse(text.data, &lines);
	VEC_EACH(line, &lines) {
		const struct mapping_report *mapping = &line->report;

		if (!line->is_executable || !mapping->inode || *mapping->path != '/')
			continue;
		if (near && !has_name(mapping->path, near->typed) &&
		    strcmp(mapping->path, near->typed) != 0) {
			near_names_offer(near, strrchr(mapping->path, '/') + 1);
			continue;
		}

		AUTO_FREE char *link =
			xasprintf("map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
		int fd = host->open_task_link(host, owner->pid, link);

		if (add_opened(files, fd, mapping->path) || add_path(owner, mapping->path, files))
			VEC_LAST(files).is_program = program && !strcmp(program, mapping->path);
		else if (fd != -ENOENT && fd != -ESRCH && fd != -EINVAL) /* unmapped by now, or a device */
			VEC_PUSH(files, (struct found_file){ .fd = fd, .path = xstrdup(mapping->path) });
	}
	VEC_FREE(&lines);
}

static void add_libraries_in(const struct file_owner *owner, struct object *program, const char *section_name,
			     bool (*is_wanted)(const char *library, const char *name), const char *name,
			     found_files *files)
{
	struct object_section strings;

	if (!object_section(program, section_name, &strings))
		return;
	for (const char *at = (const char *)strings.bytes, *end = at + strings.size, *nul;
	     (nul = memchr(at, 0, end - at)); at = nul + 1)
		if (strstr(at, ".so") && is_wanted(at, name))
			add_library(owner, at, files);
}

/*
 * The wanted ones of the libraries that a command is known to load: those that it names, and preloaded ones.
 */
static void add_command_libraries(const struct file_owner *owner,
				  bool (*is_wanted)(const char *library, const char *name), const char *name,
				  found_files *files)
{
	AUTO_FREE char *preloaded = xstrdup(getenv("LD_PRELOAD") ?: "");
	CLEANUP(found_files_free) found_files command = { 0 };
	struct object *program = NULL;

	for (char *rest = preloaded, *library; (library = strsep(&rest, ": "));)
		if (*library && is_wanted(library, name))
			add_library(owner, library, files);
	if (add_program(owner, owner->command, &command))
		error_free(object_open(take_fd(&command.items[0].fd), &program));
	if (!program)
		return;
	add_libraries_in(owner, program, ".interp", is_wanted, name, files);
	add_libraries_in(owner, program, ".dynstr", is_wanted, name, files);
	object_free(program);
}

/* NAME.so alone is often a linker script, so it comes last. */
static bool add_versioned_library(const struct file_owner *owner, const char *name, found_files *files)
{
	for (int version = MAX_SONAME_VERSION; version >= -1; version--) {
		AUTO_FREE char *soname =
			version < 0 ? xasprintf("%s.so", name) : xasprintf("%s.so.%d", name, version);

		if (add_library(owner, soname, files))
			return true;
	}
	return false;
}

struct error *files_find_named(const struct file_owner *owner, const char *name, found_files *files)
{
	CLEANUP(near_names_free) struct near_names near = { .typed = name };

	if (!owner->command)
		add_mapped(owner, &near, files);
	else if (!strchr(name, '/'))
		add_command_libraries(owner, has_name, name, files);
	if (files->len)
		return NULL;
	if (strchr(name, '/')) {
		int fd = add_path(owner, name, files) ? -1 : owner->host->open_path(owner->host, -1, name);

		if (files->len || add_opened(files, fd, name))
			return NULL;
		return error_errno(-fd, "cannot open %s", name);
	}
	if ((owner->command && has_name(owner->command, name) && add_program(owner, owner->command, files)) ||
	    (text_starts_with(name, "lib")
		     ? add_library(owner, name, files) || add_versioned_library(owner, name, files)
		     : add_program(owner, name, files)) ||
	    add_path(owner, name, files))
		return NULL;
	return near_names_hint(&near, error_new("no library or program is named %s", name), "give its path");
}

static bool may_have_allocator(const char *library, const char *name __attribute__((unused)))
{
	return strstr(library, "malloc") || has_name(library, "libc") || strstr(library, "libpython");
}

static bool is_script(int fd)
{
	char start[2];

	return deadline_pread(fd, start, sizeof(start), 0) == sizeof(start) &&
	       !memcmp(start, "#!", sizeof(start));
}

void files_find_all(const struct file_owner *owner, found_files *files)
{
	if (!owner->command) {
		add_mapped(owner, NULL, files);
		return;
	}
	add_program(owner, owner->command, files);
	add_command_libraries(owner, may_have_allocator, NULL, files);
	if (files->len && is_script(files->items[0].fd))
		add_versioned_library(owner, "libc", files);
}

void found_files_free(found_files *files)
{
	VEC_EACH(file, files) {
		deadline_close(&file->fd);
		free(file->path);
	}
	VEC_FREE(files);
}
