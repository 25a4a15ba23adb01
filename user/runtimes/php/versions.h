/* The layout of each supported version of PHP, as data. tools/php-layout prints a row from its headers. */
#pragma once

#include <stdint.h>

#include "runtimes/php/layout.h"

struct php_version {
	uint32_t api; /* ZEND_MODULE_API_NO, which changes whenever a layout does */
	struct php_layout layout;
	uint64_t calling_operations[4];
};

/* NULL if that version is not supported. */
const struct php_version *php_version(uint32_t api);
