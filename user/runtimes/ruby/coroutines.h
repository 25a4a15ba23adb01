/*
 * On arm64, from Ruby 3.3, a fiber's first function is entered by a return. So it has its own address as its
 * return address, and a walk would go on into whichever function lies before it.
 */
#pragma once

#include "object/object.h"
#include "unwind/embedded.h"

#define MAX_COROUTINE_STARTS 4

/* Finds such functions, and fills in their addresses, in ascending order. Returns how many there are. */
size_t ruby_find_coroutine_starts(struct object *object, struct embedded_function *starts);
