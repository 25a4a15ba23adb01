/* Reading Ruby's objects: strings, arrays, symbols, and the names of classes. */
#pragma once

#include "runtimes/ruby/layout.h"
#include "runtimes/text_walk.h"

RUNTIME_TYPES_FIT(struct ruby_facts, struct ruby_walk);

#define RUBY_TYPE_BIT(type) (1U << (type))
#define RUBY_NAMESPACES (RUBY_TYPE_BIT(RB_CLASS) | RUBY_TYPE_BIT(RB_MODULE))
#define RUBY_MAX_CLASS_VARIABLES 64
#define RUBY_SYMBOLS_PER_CHUNK 512

RUNTIME_INLINE const struct ruby_facts *ruby_facts(const runtime_host *host)
{
	return RUNTIME_FACTS(host, struct ruby_facts);
}

RUNTIME_INLINE const struct ruby_layout *ruby_layout(const runtime_host *host)
{
	return &ruby_facts(host)->layout;
}

RUNTIME_INLINE struct ruby_walk *ruby_state(runtime_host *host)
{
	return RUNTIME_STATE(host, struct ruby_walk);
}

/*
 * Reads the start of an object into walk->object, and returns its address; 0 unless it has one of the
 * `types`. While the collector compacts the heap, a reference may still lead to the place that the object has
 * left.
 */
WALK_FUNCTION(ruby_read_object, host, value, types)
{
	__u64 *object = ruby_state(host)->object;

	if (!value || value % 8 || !host_read(host, object, RUBY_OBJECT_WORDS * sizeof(*object), value))
		return 0;
	if ((object[RB_OBJECT_FLAGS] & RB_TYPE_MASK) == RB_MOVED) {
		value = object[RB_MOVED_TO];
		host_read(host, object, RUBY_OBJECT_WORDS * sizeof(*object), value);
	}
	return types >> (object[RB_OBJECT_FLAGS] & RB_TYPE_MASK) & 1 ? value : 0;
}

RUNTIME_INLINE bool ruby_object_is(runtime_host *host, enum ruby_object_type type)
{
	return (ruby_state(host)->object[RB_OBJECT_FLAGS] & RB_TYPE_MASK) == type;
}

RUNTIME_INLINE bool ruby_internal_is(runtime_host *host, enum ruby_object_type sort)
{
	return (ruby_state(host)->object[RB_OBJECT_FLAGS] & RB_INTERNAL_MASK) == sort;
}

/* Reads the method entry into walk->object. A method that has used $~ or $_ has their record in its place. */
RUNTIME_INLINE bool ruby_read_method(runtime_host *host, __u64 method)
{
	if (!ruby_read_object(host, method, RUBY_TYPE_BIT(RB_INTERNAL)))
		return false;
	if (ruby_internal_is(host, RB_SVAR) &&
	    !ruby_read_object(host, ruby_state(host)->object[RB_SVAR_METHOD], RUBY_TYPE_BIT(RB_INTERNAL)))
		return false;
	return ruby_internal_is(host, RB_METHOD);
}

/* The caller knows that the array is long enough. 0 if `value` is no array. */
RUNTIME_INLINE __u64 ruby_element(runtime_host *host, __u64 value, __u64 index)
{
	const __u64 *array = ruby_state(host)->object;
	__u64 address = ruby_read_object(host, value, RUBY_TYPE_BIT(RB_ARRAY));

	if (!address)
		return 0;
	address = array[RB_OBJECT_FLAGS] & RB_ARRAY_IS_EMBEDDED ? address + RB_ARRAY_EMBEDDED * sizeof(*array)
								: array[RB_ARRAY_DATA];
	return runtime_word(host, address + index * sizeof(*array));
}

/* As runtime_read_text(). */
RUNTIME_INLINE __u64 ruby_read_string(runtime_host *host, __u64 value, __u64 options)
{
	enum {
		LENGTH_SHIFT = 14,
		LENGTH_MASK = 31
	};
	const __u64 *string = ruby_state(host)->object;
	__u64 address = ruby_read_object(host, value, RUBY_TYPE_BIT(RB_STRING));
	__u64 embedded = ruby_layout(host)->string_embedded;
	__u64 size = string[RB_OBJECT_LENGTH];

	if (!address)
		return 0;
	if (string[RB_OBJECT_FLAGS] & RB_STRING_IS_APART)
		return runtime_read_text(host, options, string[RB_STRING_DATA], size);
	/* Before 3.2, a short string's characters take the place of its length. */
	if (embedded == RB_OBJECT_LENGTH * sizeof(*string))
		size = string[RB_OBJECT_FLAGS] >> LENGTH_SHIFT & LENGTH_MASK;
	return runtime_read_text(host, options, address + embedded, size);
}

/* An operator's ID is its serial number. Any other has four bits more. */
RUNTIME_INLINE __u64 ruby_serial(__u64 id)
{
	return id >> (id < 256 ? 0 : 4);
}

/* A symbol's string, from the table at `symbols`. Each chunk of that has a string and a symbol for each. */
RUNTIME_INLINE __u64 ruby_symbol_string(runtime_host *host, __u64 symbols, __u64 serial)
{
	__u64 *table = ruby_state(host)->block; /* the last serial number, a hash table, and the chunks */

	if (!host_read(host, table, 3 * sizeof(*table), symbols) || serial > (__u32)table[0])
		return 0;
	return ruby_element(host, ruby_element(host, table[2], serial / RUBY_SYMBOLS_PER_CHUNK),
			    serial % RUBY_SYMBOLS_PER_CHUNK * 2);
}

/* An st_table keeps its entries in the order of their making, and a class soon gets those that we want. */
WALK_FUNCTION(ruby_variable_in_table, host, class, serial)
{
	const struct ruby_layout *layout = ruby_layout(host);
	__u64 *table = ruby_state(host)->block;
	__u64 *entry = table + 8; /* hash, key and value */
	__u64 extension = runtime_word(host, class + layout->class_extension);

	if (!host_read(host, table, (RB_TABLE_ENTRIES + 1) * sizeof(*table),
		       runtime_word(host, extension + layout->extension_table)))
		return 0;
	for (int i = 0; i < RUBY_MAX_CLASS_VARIABLES / 4; i++) {
		__u64 index = table[RB_TABLE_START]++;

		if (index >= table[RB_TABLE_BOUND] ||
		    !host_read(host, entry, 3 * sizeof(*entry),
			       table[RB_TABLE_ENTRIES] + index * 3 * sizeof(*entry)))
			break;
		if (entry[1] >> 4 == serial && entry[0] != ~0ULL /* deleted */)
			return entry[2];
	}
	return 0;
}

struct ruby_shape {
	__u64 edges;
	__u64 name;
	__u32 variable_count;
	__u32 capacity;
	__u32 type;
	__u32 parent;
};

/* Each shape adds one variable to those of its parent. A class's shape is in the top half of its flags. */
WALK_FUNCTION(ruby_variable_in_shape, host, class, serial)
{
	struct ruby_shape *shape = (struct ruby_shape *)ruby_state(host)->block;

	shape->parent = runtime_word(host, class) >> 32;
	shape->name = ~0ULL;
	for (int i = 0; i < RUBY_MAX_CLASS_VARIABLES && shape->name >> 4 != serial; i++)
		if (!host_read(host, shape, sizeof(*shape),
			       ruby_facts(host)->shapes + shape->parent * sizeof(*shape)) ||
		    !shape->variable_count)
			return 0;
	if (shape->name >> 4 != serial)
		return 0;
	return runtime_word(host, runtime_word(host, class + ruby_layout(host)->class_values) +
					  (shape->variable_count - 1) * sizeof(__u64));
}

RUNTIME_INLINE __u64 ruby_class_property(runtime_host *host, __u64 class, __u64 offset, __u64 serial)
{
	if (offset)
		return runtime_word(host, class + offset);
	return ruby_layout(host)->class_values ? ruby_variable_in_shape(host, class, serial)
					       : ruby_variable_in_table(host, class, serial);
}

/*
 * The string that names the class or module which defines a method; 0 if it has no name. For a singleton
 * class, that of the class which it belongs to, and walk->code_kind says so.
 */
RUNTIME_INLINE __u64 ruby_owner_path(runtime_host *host, __u64 class)
{
	const struct ruby_facts *facts = ruby_facts(host);
	struct ruby_walk *walk = ruby_state(host);

	class = ruby_read_object(host, class, RUBY_NAMESPACES | RUBY_TYPE_BIT(RB_INCLUDED_MODULE));
	if (class && ruby_object_is(host, RB_INCLUDED_MODULE))
		class = ruby_read_object(host, walk->object[RB_OBJECT_CLASS], RUBY_NAMESPACES);
	if (class && ruby_object_is(host, RB_CLASS) &&
	    walk->object[RB_OBJECT_FLAGS] >> facts->layout.singleton_bit % 64 & 1) {
		walk->code_kind |= RUBY_SINGLETON;
		class = ruby_class_property(host, class, facts->layout.class_attached,
					    facts->attached_serial);
		class = ruby_read_object(host, class, RUBY_NAMESPACES);
	}
	return class ? ruby_class_property(host, class, facts->layout.class_path, facts->path_serial) : 0;
}
