/*
 * The archives of elfutils 0.192, as in Debian 13, call these wrappers of <search.h> and do not contain them,
 * so no static build would link. Their tree begins with its root. No thread of ours shares a tree, so none is
 * locked.
 */
#include <elfutils/version.h>
#include <search.h>
#include <stddef.h>

#if _ELFUTILS_VERSION == 192

#define UNLESS_IN_LIBRARY __attribute__((weak))

typedef int (*comparison)(const void *, const void *);

UNLESS_IN_LIBRARY void eu_search_tree_init(void **root)
{
	*root = NULL;
}

UNLESS_IN_LIBRARY void eu_search_tree_fini(void **root, void (*free_node)(void *))
{
	tdestroy(*root, free_node);
	*root = NULL;
}

UNLESS_IN_LIBRARY void *eu_tsearch(const void *key, void **root, comparison compare)
{
	return tsearch(key, root, compare);
}

UNLESS_IN_LIBRARY void *eu_tfind(const void *key, void **root, comparison compare)
{
	return tfind(key, root, compare);
}

#endif
