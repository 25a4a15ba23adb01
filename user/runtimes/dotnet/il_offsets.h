/* The compiler's record of which instruction of IL each part of a method's machine code came from. */
#pragma once

#include "runtimes/dotnet/region.h"
#include "runtimes/dotnet/steps.h"

/* Besides offsets, a step may have these values. */
#define IL_UNKNOWN (UINT32_MAX)
#define IL_PROLOGUE (UINT32_MAX - 1)
#define IL_EPILOGUE (UINT32_MAX - 2)

/* The JIT puts more before the record that precompiled code has. Returns that record. */
struct region il_offsets_skip_jit_header(struct region debug_info);

/*
 * Appends the steps, by offset in machine code. With `is_packed`, as from .NET 10, the fields of an entry
 * have fixed widths in bits. Otherwise each field is a run of nibbles.
 */
void il_offsets_read(struct region debug_info, bool is_packed, step_list *steps);
