/* Runs COMMAND. It is forked first, so that its pid is known, and runs its exec once sampling has started. */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/worker.h"

/* What ebprof changes in itself, and a command must get as ebprof got it. */
struct launch_inheritance {
	sigset_t blocked;
	sigset_t ignored;
	struct rlimit descriptors;
	struct rlimit locked_memory;
};

/* Call before touching any signal or limit. Also undoes an inherited SIG_IGN of SIGCHLD, under which the
 * command's status would be lost. */
struct launch_inheritance launch_inherit(void);

struct launch {
	pid_t pid;
	int pidfd;  /* readable once the command has ended */
	int status; /* as in a shell (126, 127, 128+N), once `has_ended` */
	bool has_ended;

	int channel; /* to the held child; -1 after its release */
	const char *program;
	struct worker watcher; /* before Linux 5.3, `pidfd` is an eventfd that this thread writes */
};

/* Forks a child that waits before its exec, and dies if ebprof does meanwhile. Under sudo it becomes the
 * invoking user, unless `as_root`. `argv` must outlive the launch, which must not be moved. Call it before
 * starting threads or opening much: the child holds copies of our descriptors until its exec. On failure
 * there is nothing to close. */
struct error *launch_hold(struct launch *launch, char *const argv[],
			  const struct launch_inheritance *inherited, bool as_root);

/* Returns once the exec has happened. If it failed, the launch has ended with status 126 or 127. */
struct error *launch_release(struct launch *launch);

/*
 * Reaps the command if it has ended, and returns `has_ended`. Waits for at most `timeout_ms`; -1 is for ever.
 */
bool launch_wait(struct launch *launch, int timeout_ms);

/* Ends a command that is still there (SIGTERM, two seconds' grace, SIGKILL; a held one never runs), reaps it
 * and closes the descriptors. `status` stays valid. Does nothing to a zeroed launch. */
void launch_close(struct launch *launch);
