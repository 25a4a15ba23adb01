#include "reports/annotate/source.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/root_path.h"
#include "base/sudo.h"
#include "base/text.h"

#define MAX_SOURCE_BYTES (64 << 20)

static bool has_source_name(const char *path)
{
	static const char extensions[] =
		".c.h.cc.cpp.cxx.c++.hh.hpp.hxx.h++.inc.inl.ipp.tcc.def.s.asm.m.mm.cu.cuh.y.l.rs.go.d.zig.nim.swift"
		".f.for.f77.f90.f95.f03.f08.adb.ads.pas.ml.hs.py.pyx.pyw.rb.rake.ru.erb.php.phtml.js.mjs.cjs.jsx.ts"
		".mts.cts.tsx.java.kt.scala.clj.groovy.cs.fs.vb.lua.jl.erl.ex.exs.dart.";
	const char *dot = strrchr(basename(path), '.');
	AUTO_FREE char *extension = xasprintf("%s.", dot ?: "?");

	/* The headers of the C++ library have no extension. */
	return strcasestr(extensions, extension) || (!dot && strstr(path, "/include/c++/"));
}

/* By the file's real name, so that a link called x.c proves nothing. */
static bool looks_like_source(int fd)
{
	char link[48], path[PATH_MAX] = { 0 }, start[2];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return (readlink(link, path, sizeof(path) - 1) > 0 && has_source_name(path)) ||
	       (deadline_pread(fd, start, sizeof(start), 0) == sizeof(start) && !memcmp(start, "#!", 2));
}

/* Root can open anything, so for root the mode decides. */
static bool is_private(const struct stat *status)
{
	struct invoking_user user;

	return !geteuid() && !(status->st_mode & S_IROTH) &&
	       !(sudo_invoking_user(&user) && status->st_uid == user.uid);
}

/* Returns the problem, or NULL. */
static const char *read_source(struct source *source, int fd)
{
	struct stat status;

	if (deadline_fstat(fd, &status))
		return "could not be read";
	if (!source->is_in_folder && !looks_like_source(fd))
		return "is not shown, because it does not look like source code";
	if (!source->is_in_folder && is_private(&status))
		return "is not shown, because not everyone may read it";
	if (status.st_size > MAX_SOURCE_BYTES)
		return "is too large to show";
	source->modified_ns = status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
	source->changed_ns = status.st_ctim.tv_sec * NS_PER_SECOND + status.st_ctim.tv_nsec;
	if (deadline_pread(fd, buffer_extend(&source->text.bytes, status.st_size), status.st_size, 0) !=
	    status.st_size)
		return "could not be read";
	return source_text_split(&source->text) ? NULL : "is not text in UTF-8 or Latin-1";
}

static const char *problem_of(int failure)
{
	if (failure == EINVAL)
		return "is not an ordinary file";
	if (failure == EACCES)
		return "could not be opened: permission denied";
	return failure == ETIMEDOUT ? "is on a mount that does not answer" : "was not found";
}

/* False if the folder has no such file. No link or ".." leads out of it. */
static bool search_folder(struct source *source, const char *folder, const char *path)
{
	AUTO_CLOSE int folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

	for (const char *end = path; folder_fd >= 0 && *(end += strspn(end, "/")); end += strcspn(end, "/")) {
		int fd = root_path_open(folder_fd, end);

		if (fd == -ETIMEDOUT)
			break;
		if (fd < 0)
			continue;
		source->is_in_folder = true;
		source->problem = read_source(source, fd);
		if (!source->problem)
			source->path =
				xasprintf("%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", end);
		deadline_close(&fd);
		return true;
	}
	return false;
}

struct source source_find(const char *path, const char *const *folders, size_t folder_count)
{
	struct source source = { 0 };

	for (size_t i = 0; i < folder_count && strlen(path) < PATH_MAX; i++)
		if (search_folder(&source, folders[i], path))
			return source;

	int fd = root_path_open_host(path);

	source.problem = fd < 0 ? problem_of(-fd) : read_source(&source, fd);
	if (!source.problem)
		source.path = xstrdup(path);
	deadline_close(&fd);
	return source;
}

void source_free(struct source *source)
{
	free(TAKE(source->path));
	source_text_free(&source->text);
}
