/* Real files for the unwinder's tests, whole or with a section hidden. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>
#include <glob.h>

#include "unwind/cfi_entry.h"
#include "unwind/table.h"
#include "unwind/unwinder.h"

#define HOST_LIBC "/lib/[ax]*-linux-gnu/libc.so.6"
#define HOST_LIBSTDCXX "/usr/lib/*-linux-gnu/libstdc++.so.6"
#define ARM64_LIBC "/usr/aarch64-linux-gnu/lib/libc.so.6"

/* Reads the first file that matches, or skips the test. */
static inline struct buffer read_fixture(const char *pattern)
{
	struct buffer image = { 0 };
	glob_t found = { 0 };

	if (!glob(pattern, 0, NULL, &found))
		assert_int_equal(buffer_read_path(&image, found.gl_pathv[0], 1 << 30), 0);
	globfree(&found);
	if (!image.len) {
		print_message("%s is not installed\n", pattern);
		skip();
	}
	return image;
}

static inline struct object *open_fixture(const struct buffer *image)
{
	struct object *object = NULL;

	assert_null(object_open_image(image->data, image->len, &object));
	return object;
}

static inline void hide_section(struct buffer *image, const char *name)
{
	struct object *object = open_fixture(image);
	const struct section_header *names = object_section_header(object, ".shstrtab");
	char *found = memmem(image->data + names->file_offset, names->size, name, strlen(name) + 1);

	assert_non_null(found);
	*found = '_';
	object_free(object);
}

static inline struct buffer build_table_of(struct object *object)
{
	struct unwinder *unwinder = unwinder_new(object);
	struct buffer table = { 0 };

	assert_true(unwinder_build_table(unwinder, &table));
	unwinder_free(unwinder);
	return table;
}
