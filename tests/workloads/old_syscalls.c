/*
 * Runs a command, and all that it starts, with only the system calls of Linux 4.18.
 * Usage: old_syscalls [--no-bpf] COMMAND...
 */
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From Linux 5.1 on, a new call has the same number on every architecture. */
#define FIRST_NEW_CALL 424

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FAIL_IF(test, value, code) \
	BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (code))

int main(int argc, char **argv)
{
	bool lacks_bpf = argc > 1 && !strcmp(argv[1], "--no-bpf");
	char **command = argv + 1 + lacks_bpf;
	struct sock_filter rules[] = {
		LOAD(nr),
		FAIL_IF(BPF_JGE, FIRST_NEW_CALL, ENOSYS),
		FAIL_IF(BPF_JEQ, lacks_bpf ? SYS_bpf : FIRST_NEW_CALL, ENOSYS),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getrandom, 0, 3),
		LOAD(args[2]),
		FAIL_IF(BPF_JSET, GRND_INSECURE, EINVAL),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(*rules), rules };

	if (!*command)
		errx(2, "usage: old-syscalls [--no-bpf] COMMAND...");
	/* Root needs no such promise, which would keep sudo from working. */
	if (geteuid())
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		err(1, "seccomp");
	execvp(*command, command);
	err(127, "%s", *command);
}
