/*
 * libbpf adapts the BPF code to the running kernel by searching all of the kernel's types, some 150,000, once
 * for each structure that the code reads. That takes longer than the rest of a load. So it is given a file
 * with only those structures, which one pass over the kernel's types can make.
 */
#pragma once

#include <bpf/btf.h>

/* Writes, as BTF, the kernel's structures that have the name of one in `ours`. Returns 0 or an errno. */
int kernel_types_write(const struct btf *ours, int fd);
