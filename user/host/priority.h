/*
 * The scheduler shares a CPU among threads, so beside 100 busy ones ebprof would get a hundredth of it: it
 * would take seconds to start and to finish, and lose samples meanwhile. Its work is set by the number of
 * samples, so a higher priority makes it no more costly.
 */
#pragma once

#include <stdbool.h>

/* Gives the calling thread, and the threads that it starts from now on, the highest ordinary priority. Does
 * nothing and returns false without CAP_SYS_NICE, or if the user has chosen a priority with nice. */
bool priority_raise(void);

/* The same for every thread of the process, after priority_raise() has succeeded. */
void priority_raise_all(void);

/* Undoes that for the calling thread, so that what it starts next does not inherit the priority. */
void priority_restore(void);
