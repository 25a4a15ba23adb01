#include "symbols/kernel/bpf_sizes.h"

#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"

/* The kernel's limit on the functions of one program. */
#define MAX_FUNCTIONS 256

struct functions {
	uint64_t starts[MAX_FUNCTIONS];
	uint32_t sizes[MAX_FUNCTIONS];
};

static size_t read_functions(uint32_t id, struct functions *functions)
{
	struct bpf_prog_info info = { .nr_jited_ksyms = MAX_FUNCTIONS,
				      .nr_jited_func_lens = MAX_FUNCTIONS,
				      .jited_ksyms = (uintptr_t)functions->starts,
				      .jited_func_lens = (uintptr_t)functions->sizes };
	union bpf_attr request;

	memset(&request, 0, sizeof(request));
	request.prog_id = id;
	AUTO_CLOSE int fd = (int)syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &request, sizeof(request));

	request.info.bpf_fd = fd;
	request.info.info_len = sizeof(info);
	request.info.info = (uintptr_t)&info;
	if (fd < 0 || syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &request, sizeof(request)))
		return 0;
	return MIN(info.nr_jited_ksyms, MAX_FUNCTIONS);
}

void bpf_sizes_each(void (*visit)(void *context, uint64_t runtime_addr, uint32_t size), void *context)
{
	union bpf_attr request;

	memset(&request, 0, sizeof(request));
	while (!syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &request, sizeof(request))) {
		struct functions functions = { 0 };
		size_t count = read_functions(request.next_id, &functions);

		for (size_t i = 0; i < count; i++)
			if (functions.sizes[i])
				visit(context, functions.starts[i], functions.sizes[i]);
		request.start_id = request.next_id;
	}
}
