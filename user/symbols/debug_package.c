#include "symbols/debug_package.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/deadline.h"
#include "base/root_path.h"
#include "base/text.h"
#include "object/debug_match.h"

#define DPKG_LISTS "/var/lib/dpkg/info"
#define APK_DATABASE "/lib/apk/db/installed"
#define PACKAGE_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789+-._"
#define MAX_PACKAGE_LEN 60
#define MAX_FILE_BYTES (16u << 20)
#define MAX_FOLDER_ENTRIES 100000
#define LIKELY_PREFIX_LEN 5

/* It runs under a deadline, so it owns all that it uses. */
struct search {
	int root_fd;
	char *path;
	char *build_id;
	bool has_debug_link;
	size_t max_lists;
	uint64_t until_ns;
	char *advice;
};

/* With a newline in front, so that each line starts after one. Empty if the file cannot be read. */
static char *read_lines(const struct search *search, const char *path)
{
	AUTO_CLOSE int place = root_path_locate(search->root_fd, path);
	AUTO_CLOSE int fd = place < 0 ? -1 : root_path_open_located(place);
	struct buffer text = { 0 };

	buffer_putc(&text, '\n');
	if (fd >= 0 && buffer_read_fd(&text, fd, MAX_FILE_BYTES))
		buffer_truncate(&text, 1);
	return buffer_take(&text);
}

/* The text goes into a command that root may paste. NULL unless it is a plain name that `ends` follows. */
static char *take_package_name(const char *text, const char *ends)
{
	size_t len = strspn(text, PACKAGE_LETTERS);

	return len && len <= MAX_PACKAGE_LEN && *text != '-' && strchr(ends, text[len]) ? xstrndup(text, len)
											: NULL;
}

/* Whether os-release has the word in ID or ID_LIKE. */
static bool is_like(const char *release, const char *word)
{
	static const char *const keys[] = { "\nID=", "\nID_LIKE=" };

	for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
		const char *line = strstr(release, keys[i]);

		if (line && memmem(line, 1 + strcspn(line + 1, "\n"), word, strlen(word)))
			return true;
	}
	return false;
}

/* A package may list /lib/x, which a process sees as /usr/lib/x. */
static const char *without_usr(const char *path)
{
	return text_starts_with(path, "/usr/") ? path + strlen("/usr") : path;
}

static bool dpkg_lists(struct search *search, const char *list_name)
{
	AUTO_FREE char *list_path = xasprintf(DPKG_LISTS "/%s", list_name);
	AUTO_FREE char *list = read_lines(search, list_path);
	AUTO_FREE char *line = xasprintf("\n%s\n", search->path);
	AUTO_FREE char *old_line = xasprintf("\n%s\n", without_usr(search->path));

	search->max_lists--;
	return strstr(list, line) || strstr(list, old_line);
}

/* There is a list for each package. The first pass reads only those that are named like the file. */
static char *dpkg_owner(struct search *search)
{
	AUTO_CLOSE int place = root_path_locate(search->root_fd, DPKG_LISTS);
	int fd = place < 0 ? -1 : openat(place, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	const char *name = basename(search->path);
	size_t prefix_len = MIN(strcspn(name, "."), LIKELY_PREFIX_LEN);
	char *owner = NULL;

	if (!folder) {
		close_indirect(&fd);
		return NULL;
	}
	for (int pass = 0; pass < 2; pass++) {
		const struct dirent *entry;

		rewinddir(folder);
		for (size_t seen = 0; !owner && search->max_lists && seen < MAX_FOLDER_ENTRIES &&
				      monotonic_ns() < search->until_ns && (entry = readdir(folder));
		     seen++) {
			bool is_likely = !strncmp(entry->d_name, name, prefix_len);

			if (!text_ends_with(entry->d_name, ".list") || is_likely == pass ||
			    !dpkg_lists(search, entry->d_name))
				continue;

			AUTO_FREE char *package =
				xstrndup(entry->d_name, strlen(entry->d_name) - strlen(".list"));

			owner = take_package_name(package, ":");
		}
	}
	closedir(folder);
	return owner;
}

static char *dpkg_advice(struct search *search, const char *release)
{
	AUTO_FREE char *owner = dpkg_owner(search);

	if (!owner)
		return NULL;
	/* These few are in the main archive, under names from before -dbgsym. */
	if (!strcmp(owner, "libc6"))
		return xstrdup("libc6-dbg");
	if (!fnmatch("python3.[0-9]*", owner, 0) || !fnmatch("libpython3.[0-9]*", owner, 0))
		return xasprintf("%.*s-dbg", (int)strcspn(owner, "-"), owner);
	if (!fnmatch("openjdk-*-j*", owner, 0))
		return xasprintf("%.*s-dbg", (int)(strstr(owner, "-j") - owner), owner);
	return xasprintf("%s-dbgsym from %s", owner,
			 is_like(release, "ubuntu") ? "ddebs.ubuntu.com" : "the debian-debug archive");
}

/*
 * A package's record has "o:SOURCE", then each "F:FOLDER" with its "R:FILE" lines. Not every one has a -dbg.
 */
static char *apk_advice(const struct search *search)
{
	AUTO_FREE char *database = read_lines(search, APK_DATABASE);
	const char *name = basename(search->path), *origin = "";
	AUTO_FREE char *folder = xstrndup(search->path + 1, MAX(name - search->path - 2, 0));
	bool is_in_folder = false;

	for (char *rest = database, *line; (line = strsep(&rest, "\n"));) {
		if (!*line || text_starts_with(line, "o:"))
			origin = *line ? line + 2 : "";
		if (text_starts_with(line, "F:"))
			is_in_folder = !strcmp(line + 2, folder);
		if (is_in_folder && text_starts_with(line, "R:") && !strcmp(line + 2, name)) {
			AUTO_FREE char *package = take_package_name(origin, "");

			return package ? xasprintf("%s-dbg, if Alpine has it", package) : NULL;
		}
	}
	return NULL;
}

/* rpm's database is not text. But rpm links each file to a debug file, whose package is found by build id. */
static char *rpm_advice(const struct search *search, const char *release)
{
	const char *id = search->build_id;

	if (!search->has_debug_link || strlen(id) <= 2 || strlen(id) > 64)
		return NULL;
	if (is_like(release, "suse"))
		return xasprintf("zypper install -C 'debuginfo(build-id)=%s'", id);
	if (is_like(release, "fedora") || is_like(release, "rhel"))
		return xasprintf("dnf --enablerepo='*debug*' install /usr/lib/debug/.build-id/%.2s/%s.debug",
				 id, id + 2);
	return NULL;
}

static bool is_own_root(int root_fd)
{
	struct stat own, other;

	return root_fd < 0 || (!stat("/", &own) && !fstat(root_fd, &other) && own.st_dev == other.st_dev &&
			       own.st_ino == other.st_ino);
}

static void run_search(void *context)
{
	struct search *search = context;
	AUTO_FREE char *release = read_lines(search, "/etc/os-release");
	AUTO_FREE char *package = is_like(release, "debian") || is_like(release, "ubuntu")
					  ? dpkg_advice(search, release)
				  : is_like(release, "alpine") ? apk_advice(search)
							       : rpm_advice(search, release);

	if (package)
		search->advice = xasprintf(DEBUG_PACKAGE_FIX "%s (%s)",
					   is_own_root(search->root_fd) ? "" : " in its container", package);
	close_indirect(&search->root_fd);
}

static void discard_search(void *context)
{
	struct search *search = context;

	free(search->path);
	free(search->build_id);
	free(search->advice);
	free(search);
}

static bool is_packaged_path(const char *path)
{
	return !fnmatch("/@(usr|lib*|bin|sbin)/*", path, FNM_EXTMATCH | FNM_PATHNAME | FNM_LEADING_DIR) &&
	       !text_starts_with(path, "/usr/local/") && !strchr(path, '\n');
}

/* After an upgrade, the package's debug file is of no use for the program that still runs. */
static bool is_installed(int root_fd, const char *path, const char *build_id, bool *has_debug_link)
{
	int fd = root_fd < 0 ? root_path_open_host(path) : root_path_open(root_fd, path);
	struct object *object = NULL;

	if (fd >= 0)
		error_free(object_open(fd, &object));

	bool is_same = object && !strcmp(object_facts(object)->build_id, build_id);

	*has_debug_link = is_same && debug_link_of(object).name;
	object_free(object);
	return is_same;
}

char *debug_package_advice(int root_fd, const char *path, const char *build_id, size_t *max_lists)
{
	uint64_t timeout_ns = deadline_file_timeout_ns();
	bool has_debug_link;

	if (!*max_lists || !*build_id || !is_packaged_path(path) ||
	    !is_installed(root_fd, path, build_id, &has_debug_link))
		return NULL;

	int own_root_fd = root_fd < 0 ? -1 : fcntl(root_fd, F_DUPFD_CLOEXEC, 0);

	if (root_fd >= 0 && own_root_fd < 0)
		return NULL;

	struct search *search = NEW(struct search);

	/* Each search costs something, even one that reads no list. It gives up well before the deadline. */
	*search = (struct search){
		own_root_fd,    xstrdup(path),  xstrdup(build_id),
		has_debug_link, *max_lists - 1, .until_ns = monotonic_ns() + timeout_ns / 2
	};
	if (!deadline_run(run_search, discard_search, search, timeout_ns)) {
		*max_lists = 0;
		return NULL;
	}

	char *advice = TAKE(search->advice);

	*max_lists = search->max_lists;
	discard_search(search);
	return advice;
}
