/*
 * A compiled method's debug information. A PcDesc ties a pc to a scope: a method, a bytecode index in it, and
 * the scope into which that method was inlined. There is one for each Java call and each safepoint, and for
 * other instructions only with -XX:+DebugNonSafepoints.
 */
#pragma once

#include "runtimes/hotspot/reader.h"

#define MAX_SCOPES 256

struct java_scope {
	uint64_t method;
	uint32_t bytecode_index; /* HOTSPOT_MAX_BYTECODES if unknown */
};

/* Fills in the scopes at an entry's position, from the innermost to the nmethod's own, and returns how many
 * there are. 0 if they cannot be read. */
size_t java_scopes_read(const struct jvm_reader *reader, uint64_t nmethod, uint32_t position,
			struct java_scope scopes[MAX_SCOPES]);
