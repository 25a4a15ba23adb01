/*
 * The paths that a line table names. libdw joins each file to its folder in memory of its own, with no limit,
 * so a small table with many files in a long folder could exhaust the host's.
 */
#pragma once

#include "symbols/dwarf/view.h"

/* By file: the first 8 bytes of its MD5, in little-endian order. Empty if the table has none. */
typedef VEC(uint64_t) checksum_list;

/* Reads the strings that the loaded table at `offset` refers to. False if libdw must not be shown it: its
 * header is broken, or its paths could take more than 256 MB. */
bool dwarf_line_paths_load(struct dwarf_view *view, uint64_t offset, checksum_list *checksums);
