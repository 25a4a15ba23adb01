/* Compares where two files say that functions begin and end. */
#pragma once

#include "object/object.h"

/*
 * Whether the function symbols of `debug` cut across the ranges that the .eh_frame of `object` describes, as
 * those of a build with the same functions in another order do. False if either file has too little to tell.
 */
bool function_bounds_conflict(struct object *object, struct object *debug);
