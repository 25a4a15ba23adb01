/* spawner SEED ROUNDS PID: runs one generated program after another in the current folder, all with that pid.
 */
#include <linux/sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/personality.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "files.h"

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: spawner SEED ROUNDS PID");

	unsigned long seed = strtoul(argv[1], NULL, 10);
	pid_t wanted = atoi(argv[3]);

	for (bool is_first = true;; is_first = false) {
		struct clone_args arguments = {};
		int status;

		arguments.exit_signal = SIGCHLD;
		arguments.set_tid = (unsigned long)&wanted;
		arguments.set_tid_size = 1;
		/* Then even the stack and the libraries are where the last process had them. */
		personality(pick(&seed, 2) ? ADDR_NO_RANDOMIZE : 0);

		long child = syscall(SYS_clone3, &arguments, sizeof(arguments));

		if (!child) {
			seed = pick(&seed, 1 << 30);
			run_some_program(&seed, argv[2]);
		}
		if (child < 0 || waitpid(wanted, &status, 0) < 0)
			err(1, "pid %d", wanted);
		if (status)
			errx(1, "a program ended with the wait status %d", status);
		if (!is_first)
			note("pid reused");
	}
}
