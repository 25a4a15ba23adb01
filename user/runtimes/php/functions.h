/* Reads a zend_function, and sends its text. Without opcache, functions are freed after each request. */
#pragma once

#include "runtimes/php/jit_frames.h"
#include "runtimes/text_walk.h"

RUNTIME_INLINE const struct php_layout *php_layout(const runtime_host *host)
{
	return &php_facts(host)->layout;
}

RUNTIME_INLINE __u64 php_function_field(runtime_host *host, __u64 offset)
{
	return runtime_field(php_state(host)->function_block, PHP_BLOCK_WORDS, offset);
}

RUNTIME_INLINE __u8 php_function_type(runtime_host *host)
{
	return php_function_field(host, php_layout(host)->function_type);
}

RUNTIME_INLINE bool php_is_internal(runtime_host *host)
{
	return php_function_type(host) == php_layout(host)->internal_type;
}

/* Fills function_block. False if the function is unreadable or freed: a free block starts with a pointer. */
WALK_FUNCTION(php_read_function, host, function)
{
	struct php_walk *walk = php_state(host);

	if (function == walk->function)
		return true;
	walk->function = walk->function_id = 0;
	/* An internal function is shorter, and may be the last thing in its mapping. */
	if (!host_read(host, walk->function_block, PHP_FUNCTION_SIZE, function) &&
	    (!host_read(host, walk->function_block, PHP_INTERNAL_FUNCTION_SIZE, function) ||
	     !php_is_internal(host)))
		return false;
	if (!php_function_type(host) || php_function_type(host) > php_layout(host)->last_type)
		return false;
	walk->function = function;
	return true;
}

/* Returns its hash, or 0. No string at all is an empty one. `options` are those of runtime_read_text(). */
RUNTIME_INLINE __u64 php_read_string(runtime_host *host, __u64 string, __u64 options)
{
	const struct php_layout *layout = php_layout(host);
	__u64 *header = php_state(host)->string_block;
	__u64 length = 0;

	if (string) {
		host_read(host, header, PHP_STRING_HEADER_SIZE, string);
		/* Neither what cannot be read nor what was freed has this type. */
		if (((__u32)runtime_field(header, PHP_STRING_WORDS, layout->string_type) &
		     ~(__u32)layout->string_flags) != layout->string_type_value)
			return 0;
		length = runtime_field(header, PHP_STRING_WORDS, layout->string_length);
	}
	return runtime_read_text(host, options, string + layout->string_data, length);
}

/* Sets function_id, to a hash of the very text that names the function in function_block. */
RUNTIME_INLINE bool php_identify_function(runtime_host *host)
{
	const struct php_layout *layout = php_layout(host);
	struct php_code *code = (struct php_code *)host->attachment_bytes;
	__u64 hash = php_read_string(host, php_function_field(host, layout->function_name), PHP_TEXT_NAME);
	__u64 *id = &php_state(host)->function_id;
	__u64 scope = php_function_field(host, layout->function_class);

	if (!hash)
		return false;
	php_state(host)->name_start = code->texts[PHP_TEXT_NAME].words[0];
	*id = runtime_mix(host->runtime.process_key, hash);
	if (scope && !host_read(host, &scope, sizeof(scope), scope + layout->class_name))
		return false;
	hash = php_read_string(host, scope, PHP_TEXT_CLASS);
	if (!hash)
		return false;
	*id = runtime_mix(*id, hash);
	hash = php_read_string(host,
			       php_is_internal(host) ? 0 : php_function_field(host, layout->function_file),
			       PHP_TEXT_FILE | TEXT_KEEP_END);
	if (!hash)
		return false;
	code->first_line =
		php_is_internal(host) ? 0 : (__u32)php_function_field(host, layout->function_first_line);
	*id = runtime_mix(runtime_mix(*id, hash), code->first_line);
	if (runtime_must_send_code(host, *id))
		runtime_send_code(host, *id, sizeof(*code));
	return true;
}
