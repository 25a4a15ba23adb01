/*
 * The static build links these in place of zstd's compressor (ld --wrap). Newer libelf refers to it, ebprof
 * never compresses a section, and it would add half a megabyte.
 */
#include <stddef.h>

void *__wrap_ZSTD_createCCtx(void)
{
	return NULL;
}

size_t __wrap_ZSTD_freeCCtx(void)
{
	return 0;
}

/* zstd's generic error. */
size_t __wrap_ZSTD_compressStream2(void)
{
	return (size_t)-1;
}
