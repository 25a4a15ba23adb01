/*
 * least_walk PID HZ: samples a task with the least BPF program that takes a stack, one bpf_get_stack by frame
 * pointers. While it lives, the kernel times every BPF program.
 */
#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	FRAME_BYTES = 512
};

static const struct bpf_insn program[] = {
	{ .code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_2, .src_reg = BPF_REG_10 },
	{ .code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_2, .imm = -FRAME_BYTES },
	{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_3, .imm = FRAME_BYTES },
	{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_4, .imm = BPF_F_USER_STACK },
	{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_stack },
	{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_0, .imm = 0 },
	{ .code = BPF_JMP | BPF_EXIT },
};

static int checked(long result, const char *what)
{
	if (result < 0) {
		perror(what);
		exit(1);
	}
	return (int)result;
}

int main(int argc, char **argv)
{
	if (argc != 3) {
		fputs("usage: least_walk PID HZ\n", stderr);
		return 2;
	}
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.freq = 1,
		.sample_freq = strtoul(argv[2], NULL, 10),
	};

	checked(bpf_enable_stats(BPF_STATS_RUN_TIME), "cannot time BPF programs");

	int program_fd = checked(bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "least_walk", "GPL", program,
					       sizeof(program) / sizeof(*program), NULL),
				 "cannot load the program");
	int event_fd = checked(syscall(SYS_perf_event_open, &attr, strtol(argv[1], NULL, 10), -1, -1, 0),
			       "cannot open the event");

	checked(ioctl(event_fd, PERF_EVENT_IOC_SET_BPF, program_fd), "cannot attach the program");
	pause();
	return 0;
}
