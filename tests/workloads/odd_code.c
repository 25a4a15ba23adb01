/* odd_code KIND [ARGUMENT...]: runs code whose names are not where one would first look for them. */
#include <fcntl.h>
#include <linux/bpf.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

#define WORK_US 300000
#define CODE_OFFSET 65536L
#define CODE_NAME "made at run time"
#define CODE_ADDRESS 0x10000000L

static int from_memfd(char **command)
{
	int file = open(command[0], O_RDONLY), copy = memfd_create("in memory", 0);

	while (sendfile(copy, file, NULL, 1 << 20) > 0)
		continue;
	return fexecve(copy, command, environ);
}

FRAME void *outlive(void *unused)
{
	pthread_setname_np(pthread_self(), "survivor");
	burn(60000000);
	return unused;
}

static int without_main_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, outlive, NULL);
	pthread_exit(NULL);
}

/* Counts its argument down, inside a frame. */
#ifdef __aarch64__
static const uint32_t countdown[] = {
	0xa9bf7bfd, 0x910003fd, 0xf1000400, 0x54ffffe1, 0xa8c17bfd, 0xd65f03c0
};
#else
static const uint8_t countdown[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3 };
#endif

/* A file for code that was compiled earlier. It has this start, and no segments. */
static int code_file(const void *start, size_t size)
{
	int fd = open("code", O_RDWR | O_CREAT | O_TRUNC, 0644);

	return write(fd, start, size) < 0 || ftruncate(fd, 2 * CODE_OFFSET) ? -1 : fd;
}

/* `fd` is -1 for anonymous memory. */
FRAME int run_generated(int fd, const char *name, long work_us)
{
	char *code = mmap((void *)CODE_ADDRESS, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, CODE_OFFSET);
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");

	if (!map)
		return 1;
	memcpy(code, countdown, sizeof(countdown));
	__builtin___clear_cache(code, code + sizeof(countdown));
	fprintf(map, "%p 0x40 %s\n%p 40 half writ", code, name, code);
	fclose(map);
	for (long end_us = thread_cpu_us() + work_us; thread_cpu_us() < end_us;)
		((void (*)(long))code)(5000000);
	return 0;
}

/* Runs code that it calls `name`, and goes on to `command`. Without one it runs for a minute. */
static int relay(const char *name, char **command)
{
	char own_name[16];

	if (run_generated(-1, name, *command ? WORK_US : 60000000) || prctl(PR_GET_NAME, own_name))
		return 1;
	/* A ring that is too full for a sample may have room for the exec. These events take that room. */
	for (int i = 0; i < 4000; i++)
		prctl(PR_SET_NAME, own_name);
	return *command && execv(*command, command);
}

static int run_bpf_program(void)
{
	static struct bpf_insn program[2000];
	const size_t count = sizeof(program) / sizeof(program[0]);
	char packet[64] = { 0 };

	for (size_t i = 0; i < count; i++)
		program[i] =
			(struct bpf_insn){ .code = BPF_ALU64 | (i ? BPF_MUL : BPF_MOV) | BPF_K, .imm = 3 };
	program[count - 1] = (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT };
	static union bpf_attr load, run;

	load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	load.insn_cnt = count;
	load.insns = (uintptr_t)program;
	load.license = (uintptr_t) "MIT";
	strcpy(load.prog_name, "multiply");
	run.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	run.test.data_in = (uintptr_t)packet;
	run.test.data_size_in = sizeof(packet);
	run.test.repeat = 10000;
	while (thread_cpu_us() < WORK_US) {
		union bpf_attr request = run;

		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &request, sizeof(request)))
			return 1;
	}
	return 0;
}

int main(int argc, char **argv)
{
	const char *kind = argc > 1 ? argv[1] : "";

	if (!strcmp(kind, "memfd") && argc > 2)
		return from_memfd(argv + 2);
	if (!strcmp(kind, "no-main-thread"))
		return without_main_thread();
	if (!strcmp(kind, "generated"))
		return run_generated(-1, CODE_NAME, WORK_US);
	if (!strcmp(kind, "raw-file"))
		return run_generated(code_file("code", 4), CODE_NAME, WORK_US);
	if (!strcmp(kind, "elf-file"))
		return run_generated(code_file("\177ELF\2\1\1", 7), CODE_NAME, WORK_US);
	if (!strcmp(kind, "relay") && argc > 2)
		return relay(argv[2], argv + 3);
	if (!strcmp(kind, "bpf"))
		return run_bpf_program();
	return 2;
}
