/* Translates between a cgroup's spellings, and walks the tree. */
#include "host/cgroup/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "host/cgroup/table.h"
#include "host/kernel_file.h"

/* A user with a delegated cgroup can make a tree of any size. */
#define MAX_WALK_DEPTH 32
#define MAX_WALK_VISITS 200000

#define HANDLE_TYPE_KERNFS 0xfe /* FILEID_KERNFS: the handle is the id */

/* What follows `ancestor` in `path`: "" or "/a/b". NULL if the path is not within it. */
static const char *path_below(const char *path, const char *ancestor)
{
	size_t len = strcmp(ancestor, "/") == 0 ? 0 : strlen(ancestor);

	if (strncmp(path, ancestor, len) != 0 || (path[len] != '/' && path[len] != '\0'))
		return NULL;
	return strcmp(path + len, "/") == 0 ? "" : path + len;
}

static char *join(const char *path, const char *below)
{
	return xasprintf("%s%s", *below && strcmp(path, "/") == 0 ? "" : path, below);
}

bool cgroup_path_within(const char *path, const char *ancestor)
{
	return path_below(path, ancestor) != NULL;
}

bool cgroup_path_up(char *path)
{
	char *slash = strrchr(path, '/');

	if (!slash || strcmp(path, "/") == 0)
		return false;
	slash[slash == path ? 1 : 0] = '\0';
	return true;
}

/* A name to use with `top_fd`, or NULL. */
static char *relative_name(const struct cgroup_hierarchy *hierarchy, const char *path, const char *file)
{
	const char *below = hierarchy ? path_below(path, hierarchy->top_path) : NULL;

	return below ? xasprintf(".%s/%s", below, file) : NULL;
}

char *cgroup_path_of_spelled(const struct cgroup_hierarchy *hierarchy, const char *spelled)
{
	if (!hierarchy)
		return NULL;

	const char *below = path_below(spelled, hierarchy->top);

	if (below && cgroup_take_ups(&below) == 0)
		return join(hierarchy->top_path, below);
	if (!hierarchy->namespace_root)
		return NULL;

	AUTO_FREE char *start = xstrdup(hierarchy->namespace_root);

	for (unsigned int ups = cgroup_take_ups(&spelled); ups > 0; ups--) {
		if (!cgroup_path_up(start))
			return NULL;
	}
	return join(start, strcmp(spelled, "/") == 0 ? "" : spelled);
}

char *cgroup_path_of_process(const struct cgroup_hierarchy *hierarchy, pid_t pid)
{
	AUTO_FREE char *table = hierarchy ? kernel_file_read("/proc/%d/cgroup", pid) : NULL;
	struct cgroup_membership membership;

	for (char *rest = table; table && cgroup_next_membership(&rest, &membership);) {
		if (membership.hierarchy == hierarchy->number)
			return cgroup_path_of_spelled(hierarchy, membership.spelled);
	}
	return NULL;
}

uint64_t cgroup_id_of_path(const struct cgroup_hierarchy *hierarchy, const char *path)
{
	AUTO_FREE char *name = relative_name(hierarchy, path, "");
	struct stat status;

	if (!name || fstatat(hierarchy->top_fd, name, &status, 0) != 0 || status.st_dev != hierarchy->device)
		return 0;
	return status.st_ino;
}

int cgroup_open_directory(const struct cgroup_hierarchy *hierarchy, const char *path)
{
	AUTO_FREE char *name = relative_name(hierarchy, path, "");

	return name ? openat(hierarchy->top_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
}

char *cgroup_read(const struct cgroup_hierarchy *hierarchy, const char *path, const char *file)
{
	AUTO_FREE char *name = relative_name(hierarchy, path, file);

	return name ? kernel_file_read_at(hierarchy->top_fd, name) : NULL;
}

struct walk {
	cgroup_visitor *visit;
	void *context;
	struct buffer path;
	size_t visits;
};

static bool walk_from(struct walk *walk, int parent_fd, const char *name, int depth)
{
	struct stat status;

	if (fstatat(parent_fd, name, &status, 0) != 0 || ++walk->visits > MAX_WALK_VISITS)
		return true;
	if (!walk->visit(walk->context, walk->path.len ? walk->path.data : "/", status.st_ino))
		return false;
	/* Two links mean no subdirectory, which spares listing the dozens of files in each leaf. */
	if (status.st_nlink == 2 || depth == MAX_WALK_DEPTH)
		return true;

	int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	size_t len = walk->path.len;
	bool goes_on = true;

	if (!dir) {
		close_indirect(&fd);
		return true;
	}
	for (const struct dirent *entry; goes_on && (entry = readdir(dir));) {
		if (entry->d_type != DT_DIR || strcmp(entry->d_name, ".") == 0 ||
		    strcmp(entry->d_name, "..") == 0)
			continue;
		buffer_printf(&walk->path, "/%s", entry->d_name);
		goes_on = walk_from(walk, fd, entry->d_name, depth + 1);
		buffer_truncate(&walk->path, len);
	}
	closedir(dir);
	return goes_on;
}

bool cgroup_walk(const struct cgroup_hierarchy *hierarchy, const char *path, cgroup_visitor *visit,
		 void *context)
{
	if (!hierarchy)
		return true;
	if (!path)
		path = hierarchy->top_path;

	AUTO_FREE char *name = relative_name(hierarchy, path, "");
	struct walk walk = { .visit = visit, .context = context };

	buffer_puts(&walk.path, path_below(path, "/"));

	bool finished = !name || walk_from(&walk, hierarchy->top_fd, name, 0);

	buffer_free(&walk.path);
	return finished;
}

static bool is_empty(void *hierarchy, const char *path, uint64_t id)
{
	AUTO_FREE char *pids = cgroup_read(hierarchy, path, "cgroup.procs");

	(void)id;
	return !pids || !*pids;
}

bool cgroup_is_populated(const struct cgroup_hierarchy *hierarchy, const char *path)
{
	AUTO_FREE char *events = cgroup_read(hierarchy, path, "cgroup.events");
	uint64_t populated;

	if (kernel_file_number(events, "populated", &populated))
		return populated;
	return !cgroup_walk(hierarchy, path, is_empty, (void *)hierarchy);
}

static int open_by_id(const struct cgroup_hierarchy *hierarchy, uint64_t id)
{
	AUTO_FREE struct file_handle *handle = xmalloc(sizeof(*handle) + sizeof(id));

	handle->handle_bytes = sizeof(id);
	handle->handle_type = HANDLE_TYPE_KERNFS;
	memcpy(handle->f_handle, &id, sizeof(id));
	return open_by_handle_at(hierarchy->top_fd, handle, O_PATH | O_CLOEXEC);
}

static bool name_of_descriptor(int fd, char name[PATH_MAX])
{
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
	ssize_t len = readlink(link, name, PATH_MAX - 1);

	name[MAX(len, 0)] = '\0';
	return len > 0;
}

static char *cgroup_path_of_directory(const struct cgroup_hierarchy *hierarchy, int fd)
{
	char top[PATH_MAX];
	char name[PATH_MAX];

	if (!name_of_descriptor(hierarchy->top_fd, top) || !name_of_descriptor(fd, name))
		return NULL;

	const char *below = path_below(name, top);

	return below ? join(hierarchy->top_path, below) : NULL;
}

struct id_search {
	uint64_t id;
	char *path;
};

static bool is_other_id(void *context, const char *path, uint64_t id)
{
	struct id_search *search = context;

	if (id == search->id)
		search->path = xstrdup(path);
	return !search->path;
}

char *cgroup_path_of_id(const struct cgroup_hierarchy *hierarchy, uint64_t id)
{
	if (!hierarchy || !id)
		return NULL;

	/* A handle leads straight there, but takes CAP_DAC_READ_SEARCH. */
	AUTO_CLOSE int fd = open_by_id(hierarchy, id);
	AUTO_FREE char *path = fd < 0 ? NULL : cgroup_path_of_directory(hierarchy, fd);
	struct id_search search = { .id = id };

	if (path && cgroup_id_of_path(hierarchy, path) == id)
		return TAKE(path);
	cgroup_walk(hierarchy, NULL, is_other_id, &search);
	return search.path;
}
