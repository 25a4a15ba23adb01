/*
 * The static build links these in place of the decoders for zstd's formats from before 2016 (0.5 to 0.7),
 * which no ELF file uses. That saves 90 KB. Such data gets an error.
 */
#include <stddef.h>

#ifdef EBPROF_STATIC

#define GENERIC_ERROR ((size_t)-1)
#define CONTENT_SIZE_ERROR (-2ULL)

#define RETURNS(type, name, value) \
	type name(void)            \
	{                          \
		return value;      \
	}

#define LEAVE_OUT(version)                                                                                 \
	RETURNS(void *, ZSTD##version##_createDCtx, NULL)                                                  \
	RETURNS(void *, ZBUFF##version##_createDCtx, NULL)                                                 \
	RETURNS(size_t, ZSTD##version##_freeDCtx, 0)                                                       \
	RETURNS(size_t, ZBUFF##version##_freeDCtx, 0)                                                      \
	RETURNS(size_t, ZSTD##version##_getFrameParams, GENERIC_ERROR)                                     \
	RETURNS(size_t, ZSTD##version##_decompress_usingDict, GENERIC_ERROR)                               \
	RETURNS(size_t, ZBUFF##version##_decompressInitDictionary, GENERIC_ERROR)                          \
	RETURNS(size_t, ZBUFF##version##_decompressContinue, GENERIC_ERROR)                                \
	void ZSTD##version##_findFrameSizeInfoLegacy(const void *data __attribute__((unused)),             \
						     size_t size __attribute__((unused)),                  \
						     size_t *frame_size, unsigned long long *content_size) \
	{                                                                                                  \
		*frame_size = GENERIC_ERROR;                                                               \
		*content_size = CONTENT_SIZE_ERROR;                                                        \
	}

LEAVE_OUT(v05)
LEAVE_OUT(v06)
LEAVE_OUT(v07)

#endif
