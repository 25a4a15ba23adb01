/*
 * The held child and its parent talk over a socket pair. The child reports how its set-up went, waits for one
 * byte, and execs. The exec closes its end, so silence then means success; a failure sends its errno.
 */
#include "host/launch.h"

#include <errno.h>
#include <grp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/account.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNAL_BASE 128
#define GRACE_MS 2000

struct launch_inheritance launch_inherit(void)
{
	struct launch_inheritance inherited = { 0 };

	pthread_sigmask(SIG_SETMASK, NULL, &inherited.blocked);
	sigemptyset(&inherited.ignored);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;

		if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			sigaddset(&inherited.ignored, number);
	}
	getrlimit(RLIMIT_NOFILE, &inherited.descriptors);
	getrlimit(RLIMIT_MEMLOCK, &inherited.locked_memory);
	if (sigismember(&inherited.ignored, SIGCHLD))
		signal(SIGCHLD, SIG_DFL);
	return inherited;
}

static void restore(const struct launch_inheritance *inherited)
{
	for (int number = 1; number < NSIG; number++)
		signal(number, sigismember(&inherited->ignored, number) == 1 ? SIG_IGN : SIG_DFL);
	sigprocmask(SIG_SETMASK, &inherited->blocked, NULL);
	setrlimit(RLIMIT_NOFILE, &inherited->descriptors);
	setrlimit(RLIMIT_MEMLOCK, &inherited->locked_memory);
}

static int become(const struct account *account)
{
	if (setgroups(account->groups.len, account->groups.items) != 0 || setgid(account->gid) != 0 ||
	    setuid(account->uid) != 0)
		return errno;
	return 0;
}

static void send_code(int channel, int code)
{
	send(channel, &code, sizeof(code), MSG_NOSIGNAL);
}

/* False if the other end has closed. */
static bool receive_code(int channel, int *code)
{
	return TEMP_FAILURE_RETRY(recv(channel, code, sizeof(*code), 0)) == sizeof(*code);
}

/* With a NULL `account`, the child keeps our user. */
static _Noreturn void run_child(int channel, char *const argv[], const struct launch_inheritance *inherited,
				const struct account *account)
{
	restore(inherited);

	int code = account ? become(account) : 0;

	send_code(channel, code);
	if (code || !receive_code(channel, &code))
		_exit(STATUS_CANNOT_RUN);
	execvpe(argv[0], argv, account ? account->environment.items : environ);
	code = errno;
	send_code(channel, code);
	_exit(code == ENOENT || code == ENOTDIR ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

/* Leaves the child to be reaped, so that its pid stays ours to signal. */
static void *await_end(void *context)
{
	const struct launch *launch = context;
	siginfo_t end;

	TEMP_FAILURE_RETRY(waitid(P_PID, launch->pid, &end, WEXITED | WNOWAIT));
	eventfd_write(launch->pidfd, 1);
	return NULL;
}

static struct error *watch(struct launch *launch)
{
	launch->pidfd = (int)syscall(SYS_pidfd_open, launch->pid, 0);
	if (launch->pidfd >= 0)
		return NULL;
	launch->pidfd = eventfd(0, EFD_CLOEXEC);
	if (launch->pidfd < 0)
		return error_errno(errno, "cannot watch %s", launch->program);
	return worker_start(&launch->watcher, "ebprof-watcher", await_end, launch);
}

static struct error *await_set_up(struct launch *launch)
{
	int code = 0;

	TRY(watch(launch));
	if (receive_code(launch->channel, &code) && code)
		return error_hint(
			error_errno(code, "cannot run %s as the user who invoked sudo", launch->program),
			"to run it as root, add --as-root");
	return NULL;
}

struct error *launch_hold(struct launch *launch, char *const argv[],
			  const struct launch_inheritance *inherited, bool as_root)
{
	CLEANUP(account_free) struct account account = { 0 };
	struct invoking_user user;
	bool changes_user = !as_root && sudo_invoking_user(&user);
	int ends[2];

	*launch = (struct launch){ .pidfd = -1, .channel = -1, .program = argv[0] };
	if (changes_user)
		account = account_of(&user);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return error_errno(errno, "cannot start %s", argv[0]);

	AUTO_CLOSE int ours = ends[0];
	AUTO_CLOSE int theirs = ends[1];
	pid_t pid = fork();

	if (pid < 0)
		return error_errno(errno, "cannot start %s", argv[0]);
	if (pid == 0) {
		close(ours);
		run_child(theirs, argv, inherited, changes_user ? &account : NULL);
	}
	close_indirect(&theirs);
	launch->pid = pid;
	launch->channel = take_fd(&ours);

	struct error *error = await_set_up(launch);

	if (error)
		launch_close(launch);
	return error;
}

struct error *launch_release(struct launch *launch)
{
	AUTO_CLOSE int channel = take_fd(&launch->channel);
	int code = 0;

	send_code(channel, 0);
	if (!receive_code(channel, &code))
		return NULL;
	launch_wait(launch, -1);

	struct error *error = error_errno(code, "cannot run %s", launch->program);

	if (code == ENOENT && !strchr(launch->program, '/'))
		return error_hint(error, getenv("SUDO_UID") ? "give its path: sudo searches a PATH of its own"
							    : "it is not in PATH; give its path");
	return error;
}

static void reap(struct launch *launch, int flags)
{
	int status = 0;

	if (TEMP_FAILURE_RETRY(waitpid(launch->pid, &status, flags)) == 0)
		return;
	launch->has_ended = true;
	launch->status = WIFSIGNALED(status) ? STATUS_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

bool launch_wait(struct launch *launch, int timeout_ms)
{
	if (launch->has_ended)
		return true;
	if (timeout_ms > 0) {
		struct pollfd ended = { .fd = launch->pidfd, .events = POLLIN };

		TEMP_FAILURE_RETRY(poll(&ended, 1, timeout_ms));
	}
	reap(launch, timeout_ms < 0 ? 0 : WNOHANG);
	return launch->has_ended;
}

/* Sends SIGTERM, without waiting. */
static void launch_terminate(struct launch *launch)
{
	if (launch->pid <= 0 || launch->has_ended)
		return;
	kill(launch->pid, SIGTERM);
	kill(launch->pid, SIGCONT); /* a stopped command would not see it */
}

void launch_close(struct launch *launch)
{
	if (launch->pid <= 0)
		return;

	bool is_held = launch->channel >= 0;

	close_indirect(&launch->channel);
	if (!is_held)
		launch_terminate(launch);
	if (!launch_wait(launch, is_held ? 0 : GRACE_MS)) {
		kill(launch->pid, SIGKILL);
		launch_wait(launch, -1);
	}
	worker_join(&launch->watcher);
	close_indirect(&launch->pidfd);
}
