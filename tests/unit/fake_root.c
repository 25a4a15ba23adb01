/* Makes and removes trees of small files. A failure aborts the test. */
#include "fake_root.h"

#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

char *fake_root_new(void)
{
	const char *parent = getenv("TMPDIR");
	char *root = xasprintf("%s/ebprof-root-XXXXXX", parent ? parent : "/tmp");

	if (!mkdtemp(root))
		abort();
	return root;
}

void fake_root_write(const char *root, const char *path, const char *format, ...)
{
	AUTO_FREE char *name = xasprintf("%s%s", root, path);
	va_list args;

	for (char *slash = name + strlen(root); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(name, 0755);
		*slash = '/';
	}

	FILE *file = fopen(name, "we");

	if (!file)
		abort();
	va_start(args, format);
	vfprintf(file, format, args);
	va_end(args);
	fclose(file);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
	(void)status;
	(void)type;
	(void)position;
	return remove(path);
}

void fake_root_remove(const char *root, const char *path)
{
	AUTO_FREE char *name = xasprintf("%s%s", root, path);

	if (nftw(name, remove_entry, 16, FTW_DEPTH | FTW_PHYS) != 0)
		abort();
}

void fake_root_free(char **root)
{
	fake_root_remove(*root, "");
	free(*root);
}
