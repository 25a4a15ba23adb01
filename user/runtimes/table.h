/*
 * The table of runtimes. A row X(NAME, PARTS) stands for the folder NAME, which defines `NAME_runtime` and
 * has a walk.h. PARTS says which functions that file defines.
 */
#pragma once

#define FINDS_RULES 1      /* NAME_find_rule, for frames in code that the runtime generates */
#define ADDS_HEAP_FRAMES 2 /* NAME_add_frames, for frames in a list of the runtime's own */
#define KEEPS_FRAMES 4     /* NAME_find_rule calls runtime_keep_frame() */

#define RUNTIMES(X)                               \
	X(python, FINDS_RULES | ADDS_HEAP_FRAMES) \
	X(hotspot, FINDS_RULES | KEEPS_FRAMES)    \
	X(dotnet, FINDS_RULES)                    \
	X(v8, FINDS_RULES | KEEPS_FRAMES)         \
	X(ruby, FINDS_RULES | ADDS_HEAP_FRAMES)   \
	X(php, FINDS_RULES | ADDS_HEAP_FRAMES)    \
	X(beam, FINDS_RULES | ADDS_HEAP_FRAMES)   \
	X(perl, ADDS_HEAP_FRAMES)                 \
	X(lua, ADDS_HEAP_FRAMES)                  \
	X(luajit, FINDS_RULES | ADDS_HEAP_FRAMES) \
	X(go, ADDS_HEAP_FRAMES)

#define RUNTIME_ENUMERATOR(name, parts) RUNTIME_##name,

enum runtime_kind {
	RUNTIMES(RUNTIME_ENUMERATOR) RUNTIME_COUNT
};

#define ALL_RUNTIMES ((1U << RUNTIME_COUNT) - 1)
