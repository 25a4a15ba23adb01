/*
 * Looks at loaded BPF objects, in place of bpftool, which on Ubuntu works only with a package for the running
 *kernel.
 *
 *	bpf_objects prog|map id ID         exits with 0 if that object exists, and with 1 if it does not
 *	bpf_objects functions NAME ID...   lists the functions of the first program in the program array of
 *that name, which is one of the maps with those ids
 */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FUNCTIONS 256 /* the kernel's limit */

static void print_functions(__u32 program_id)
{
	struct bpf_func_info functions[MAX_FUNCTIONS] = { 0 };
	struct bpf_prog_info info = { .nr_func_info = MAX_FUNCTIONS,
				      .func_info_rec_size = sizeof(*functions),
				      .func_info = (unsigned long)functions };
	__u32 size = sizeof(info);

	if (bpf_obj_get_info_by_fd(bpf_prog_get_fd_by_id(program_id), &info, &size))
		err(2, "program %u", program_id);

	struct btf *types = btf__load_from_kernel_by_id(info.btf_id);

	if (!types)
		err(2, "BTF %u", info.btf_id);
	for (__u32 i = 0; i < info.nr_func_info; i++)
		puts(btf__name_by_offset(types, btf__type_by_id(types, functions[i].type_id)->name_off));
	btf__free(types);
}

static int list_functions(const char *map_name, char **ids)
{
	for (; *ids; ids++) {
		struct bpf_map_info info = { 0 };
		__u32 size = sizeof(info), first = 0, program_id;
		int map = bpf_map_get_fd_by_id(strtoul(*ids, NULL, 10));

		if (bpf_obj_get_info_by_fd(map, &info, &size) || strcmp(info.name, map_name) != 0 ||
		    bpf_map_lookup_elem(map, &first, &program_id))
			continue;
		print_functions(program_id);
		return 0;
	}
	return 1;
}

int main(int argc, char **argv)
{
	if (argc >= 3 && !strcmp(argv[1], "functions"))
		return list_functions(argv[2], argv + 3);
	if (argc != 4)
		errx(2, "usage: bpf_objects prog|map id ID, or: bpf_objects functions NAME ID...");

	__u32 id = strtoul(argv[3], NULL, 10);
	int fd = strcmp(argv[1], "prog") != 0 ? bpf_map_get_fd_by_id(id) : bpf_prog_get_fd_by_id(id);

	if (fd < 0 && errno != ENOENT)
		err(2, "%s %u", argv[1], id);
	return fd < 0;
}
