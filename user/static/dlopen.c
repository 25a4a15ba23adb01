/*
 * The static build links this in place of dlopen (ld --wrap), so that each optional library is simply absent.
 * The real one would load the host's C library beside ours, which crashes unless their versions are equal.
 */
#include <stddef.h>

void *__wrap_dlopen(const char *path, int flags)
{
	(void)path;
	(void)flags;
	return NULL;
}
