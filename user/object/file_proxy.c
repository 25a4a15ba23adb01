#include "object/file_proxy.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/root_path.h"
#include "base/worker.h"

#define MAX_PIECE (64u << 10)
/* A proxy that has waited this long for its file has long been given up. */
#define MAX_WAIT_SECONDS 30
#define MAX_ERRNO 4095

/* Where a proxy finds its descriptors. */
#define SOCKET_FD STDIN_FILENO
#define ROOT_FD STDOUT_FILENO

enum argument {
	ARGUMENT_OWNER = 1,
	ARGUMENT_GROUP,
	ARGUMENT_PATH,
	ARGUMENT_HAS_ROOT,
	ARGUMENT_COUNT,
};

/* A size of 0 asks for the status. */
struct request {
	uint64_t offset;
	uint64_t size;
};

/* Each reply is an errno, and then the bytes or a struct file_status. The first one needs no request. */
static bool send_reply(int failure, void *bytes, size_t size)
{
	struct iovec parts[] = { { &failure, sizeof(failure) }, { bytes, failure ? 0 : size } };

	return sendmsg(SOCKET_FD, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 }, MSG_NOSIGNAL) > 0;
}

/*
 * The capabilities stay permitted but not effective. So they open nothing, and the user cannot trace this
 * process, whatever fs.suid_dumpable says.
 */
static bool become(uid_t owner, gid_t group)
{
	return !prctl(PR_SET_KEEPCAPS, 1) && !setgroups(0, NULL) && !setresgid(group, group, group) &&
	       !setresuid(owner, owner, owner) && !prctl(PR_SET_DUMPABLE, 0);
}

/* Only root can follow /proc/PID/map_files, and only the user can walk a path on the mount. */
static int open_as_user(char **argv)
{
	int root_fd = *argv[ARGUMENT_HAS_ROOT] ? ROOT_FD : -1;
	AUTO_CLOSE int place = root_path_locate(root_fd, argv[ARGUMENT_PATH]);

	if (!become(strtoul(argv[ARGUMENT_OWNER], NULL, 10), strtoul(argv[ARGUMENT_GROUP], NULL, 10)))
		return -EPERM;
	if (place < 0)
		place = root_path_locate(root_fd, argv[ARGUMENT_PATH]);
	close(ROOT_FD);
	return place < 0 ? place : root_path_open_located(place);
}

static bool answer(int fd, struct request request, void *piece)
{
	struct file_status status = { 0 };

	if (!request.size)
		return send_reply(file_status_read_cached(fd, &status), &status, sizeof(status));

	ssize_t got = pread(fd, piece, MIN(request.size, MAX_PIECE), (off_t)request.offset);

	return send_reply(got < 0 ? errno : 0, piece, got);
}

int file_proxy_main(int argc, char **argv)
{
	if (argc != ARGUMENT_COUNT)
		return 2;
	closefrom(STDERR_FILENO + 1);
	prctl(PR_SET_NAME, "ebprof-proxy");
	alarm(MAX_WAIT_SECONDS);

	AUTO_FREE void *piece = xmalloc(MAX_PIECE);
	struct file_status status = { 0 };
	struct request request;
	int fd = chdir("/") ? -errno : open_as_user(argv);
	bool is_open = send_reply(fd < 0 ? -fd : file_status_read_now(fd, &status), &status, sizeof(status));

	while (is_open && fd >= 0) {
		alarm(0);
		is_open = recv(SOCKET_FD, &request, sizeof(request), 0) == sizeof(request);
		alarm(MAX_WAIT_SECONDS);
		is_open = is_open && answer(fd, request, piece);
	}
	_exit(0);
}

/* Returns the number of bytes, or a negative errno. */
static ssize_t receive_reply(int socket_fd, void *bytes, size_t size)
{
	struct pollfd ready = { .fd = socket_fd, .events = POLLIN };
	int failure = 0;
	struct iovec parts[] = { { &failure, sizeof(failure) }, { bytes, size } };

	if (TEMP_FAILURE_RETRY(poll(&ready, 1, (int)(deadline_file_timeout_ns() / NS_PER_MS))) <= 0) {
		/* The late reply must not pass for that of another request. */
		shutdown(socket_fd, SHUT_RDWR);
		deadline_note_stall();
		return -ETIMEDOUT;
	}

	ssize_t got = recvmsg(socket_fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 }, MSG_DONTWAIT);

	if (got < (ssize_t)sizeof(failure) || failure < 0 || failure > MAX_ERRNO)
		return -EIO;
	return failure ? -failure : got - (ssize_t)sizeof(failure);
}

static int receive_status(int socket_fd, struct file_status *status)
{
	ssize_t got = receive_reply(socket_fd, status, sizeof(*status));

	status->is_proxied = true;
	if (got < 0)
		return (int)-got;
	return got == sizeof(*status) ? 0 : EIO;
}

static bool send_request(int socket_fd, struct request request)
{
	return send(socket_fd, &request, sizeof(request), MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof(request);
}

static void *reap(void *pid)
{
	waitpid((pid_t)(intptr_t)pid, NULL, 0);
	return NULL;
}

/* A proxy may never end, so it gets a thread that nobody waits for. */
static void reap_later(pid_t pid)
{
	struct worker worker;
	struct error *error = worker_start(&worker, "ebprof-reaper", reap, (void *)(intptr_t)pid);

	if (!error)
		pthread_detach(worker.thread);
	error_free(error);
}

/* Returns 0 or an errno. The proxy gets a session of its own, so that it has no terminal. */
static int spawn(int socket_fd, int root_fd, char **argv)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t no_signals;
	pid_t pid;

	sigemptyset(&no_signals);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &no_signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, socket_fd, SOCKET_FD);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, root_fd < 0 ? STDERR_FILENO : root_fd, ROOT_FD);

	int failure = posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, argv, environ);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	if (!failure)
		reap_later(pid);
	return failure;
}

int file_proxy_open(int root_fd, const char *path, uid_t owner, gid_t group, struct file_status *status)
{
	AUTO_FREE char *owner_text = xasprintf("%u", owner);
	AUTO_FREE char *group_text = xasprintf("%u", group);
	const char *argv[] = {
		FILE_PROXY_NAME, owner_text, group_text, path, root_fd < 0 ? "" : "root", NULL
	};
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;

	AUTO_CLOSE int socket_fd = ends[0];
	int failure = spawn(ends[1], root_fd, (char **)argv);

	close(ends[1]);
	if (!failure)
		failure = receive_status(socket_fd, status);
	return failure ? -failure : take_fd(&socket_fd);
}

ssize_t file_proxy_pread(int socket_fd, void *bytes, size_t size, uint64_t offset, uint64_t until_ns)
{
	size_t done = 0;

	while (done < size) {
		struct request request = { offset + done, MIN(size - done, MAX_PIECE) };
		ssize_t got = monotonic_ns() < until_ns && send_request(socket_fd, request)
				      ? receive_reply(socket_fd, (uint8_t *)bytes + done, request.size)
				      : -ETIMEDOUT;

		if (got <= 0)
			return got ?: (ssize_t)done;
		done += got;
	}
	return (ssize_t)done;
}

int file_proxy_status(int socket_fd, struct file_status *status)
{
	return send_request(socket_fd, (struct request){ 0 }) ? receive_status(socket_fd, status) : ETIMEDOUT;
}
