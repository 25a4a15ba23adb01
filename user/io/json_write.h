/* Writing JSON text to an output. */
#pragma once

#include "io/output.h"

/* A quoted string that holds no control byte. A byte of broken UTF-8 becomes the text \xNN. */
void json_write_string(struct output *out, const char *text);

/* Each writes a comma, then a member. */
void json_write_text_member(struct output *out, const char *key, const char *text);
void json_write_number_member(struct output *out, const char *key, uint64_t number);
void json_write_real_member(struct output *out, const char *key, double number); /* null if not finite */

/* A comma, then a member that is an array of `count` times the JSON text `value`. */
void json_write_repeated(struct output *out, const char *key, const char *value, size_t count);

/* A comma, then a member that is an array: `write_item` is run for each `index` below `count`. */
#define JSON_WRITE_ARRAY(out, key, index, count, write_item)       \
	do {                                                       \
		output_printf(out, ",\"%s\":[", key);              \
		for (size_t index = 0; index < (count); index++) { \
			if (index)                                 \
				output_putc(out, ',');             \
			write_item;                                \
		}                                                  \
		output_putc(out, ']');                             \
	} while (0)
