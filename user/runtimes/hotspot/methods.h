/* What a Method says of itself: its name, its source file and its lines. */
#pragma once

#include "runtimes/hotspot/reader.h"

/* The addresses on the way from a Method to its name. */
struct java_method {
	uint64_t const_method;
	uint64_t pool;
	uint64_t klass;
	uint64_t class_symbol;
	uint64_t name_symbol;
};

struct java_method java_method_locate(const struct jvm_reader *reader, uint64_t method);

/* Sets "java.lang.String.hashCode", and "java/lang/String.java" or NULL. False, and sets neither, if the name
 * cannot be read. */
bool java_method_names(const struct jvm_reader *reader, const struct java_method *method, char **name,
		       char **file);

/* A copy of the method's line table, for java_line_at(). NULL if it has none. */
uint8_t *java_method_lines(const struct jvm_reader *reader, const struct java_method *method, size_t *size);

/* 0 if unknown. */
uint32_t java_line_at(const struct jvm_layout *layout, const uint8_t *lines, size_t size,
		      uint32_t bytecode_index);
