/*
 * What each generated program and library starts with. The name of every function begins with that of its
 * unit. generate.py reads the call graph from the source, so functions are defined and called only by these
 * macros.
 */
#pragma once

#include <poll.h>

#include "files.h"

#define JOIN_NOW(unit, name) unit##_##name
#define JOIN(unit, name) JOIN_NOW(unit, name)

/* A call, direct or through a pointer. */
#define CALL(name) JOIN(UNIT, name)
/* A function that the C library calls: a root, a signal handler, or a constructor. */
#define ENTRY(name) JOIN(UNIT, name)
#define FUNCTION(type, name) extern "C" __attribute__((noipa, visibility("hidden"))) type JOIN(UNIT, name)
/* It calls nothing but generated functions. */
#define PURE(type, name) FUNCTION(type, name)

/* Most of the frame stays unwritten, so that a wrong rule finds old return addresses in it. */
#define WORK(frame_bytes, turns)          \
	volatile char frame[frame_bytes]; \
	for (int i = 0; i < (turns); i++) \
	frame[0] = (char)i

struct state {
	unsigned long seed;
	bool may_throw;
};

struct library {
	unsigned unit;
	void (*enter)(state *);
};

FUNCTION(void, by_usleep)(state *s)
{
	usleep(pick(&s->seed, 200) ? 20 : 15000);
}

FUNCTION(void, by_ppoll)(state *s)
{
	const timespec length = { 0, pick(&s->seed, 200) ? 20000 : 15000000 };

	ppoll(NULL, 0, &length, NULL);
}

FUNCTION(void, fail)(state *s)
{
	if (s->may_throw)
		throw 1;
}
