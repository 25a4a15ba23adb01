/*
 * Threads that wait on files and sockets whose names are known, each in a function of its own. Those named
 * stuck_* sleep for ever, and the others wait again and again. It creates the file "ready", which holds the
 * port of its server, once the stuck ones are asleep. Its sockets are on the loopback interface.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define WAITER(name, call)                                          \
	static __attribute__((noinline)) void *name(void *argument) \
	{                                                           \
		int fd = (int)(long)argument;                       \
		for (;;)                                            \
			(void)!(call);                              \
		return NULL;                                        \
	}

#define PAUSE_MS 20

static char bytes[1];

WAITER(stuck_on_pipe, read(fd, bytes, 1))
WAITER(stuck_on_lock, flock(fd, LOCK_EX))
WAITER(stuck_on_server, recv(fd, bytes, 1, 0))
WAITER(stuck_on_client, recv(fd, bytes, 1, 0))
WAITER(stuck_in_accept, accept(fd, NULL, NULL))
WAITER(stuck_in_poll, poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, -1))
WAITER(stuck_on_closed, read(fd, bytes, 1))
WAITER(stuck_polling_closed, poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, -1))
WAITER(stuck_on_decoy, read(fd, bytes, 1))
WAITER(polls_server, poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, PAUSE_MS))
WAITER(polls_two, poll((struct pollfd[]){ { fd, POLLIN, 0 }, { fd, POLLPRI, 0 } }, 2, PAUSE_MS))
WAITER(reads_unix, recv(fd, bytes, 1, 0))
WAITER(reads_fifo, read(fd, bytes, 1))

static int checked(int result)
{
	if (result < 0) {
		perror("wait_files");
		exit(1);
	}
	return result;
}

static void start(void *(*waiter)(void *), int fd)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, waiter, (void *)(long)fd))
		exit(1);
}

static int open_fifo(const char *name)
{
	checked(mkfifo(name, 0600));
	return checked(open(name, O_RDWR));
}

static int listen_at(void *address, socklen_t size)
{
	int fd = checked(socket(((struct sockaddr *)address)->sa_family, SOCK_STREAM, 0));

	checked(bind(fd, (struct sockaddr *)address, size));
	checked(listen(fd, 8));
	checked(getsockname(fd, (struct sockaddr *)address, &size));
	return fd;
}

static int connect_to(void *address, socklen_t size)
{
	int fd = checked(socket(((struct sockaddr *)address)->sa_family, SOCK_STREAM, 0));

	checked(connect(fd, (struct sockaddr *)address, size));
	return fd;
}

/* This thread sleeps too, while the shell runs. */
static void await_sleepers(void)
{
	while (system("! grep -hs ^State: /proc/$PPID/task/*/status | grep -qv sleeping"))
		usleep(10000);
}

int main(void)
{
	struct sockaddr_in tcp = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_un local = { AF_UNIX, "db.sock" };
	int server = listen_at(&tcp, sizeof(tcp)), client = connect_to(&tcp, sizeof(tcp));
	int local_server = listen_at(&local, sizeof(local)), local_client = connect_to(&local, sizeof(local));
	int local_accepted = checked(accept(local_server, NULL, NULL));
	int first = open_fifo("first.fifo"), decoy = open_fifo("decoy.fifo"), jobs = open_fifo("jobs.fifo");
	int ends[2];

	checked(pipe(ends));
	checked(flock(checked(open("held.lock", O_RDWR | O_CREAT, 0600)), LOCK_EX));
	start(stuck_on_pipe, ends[0]);
	start(stuck_on_lock, checked(open("held.lock", O_RDWR)));
	start(stuck_on_server, client);
	start(stuck_on_client, checked(accept(server, NULL, NULL)));
	start(stuck_in_accept, server);
	start(stuck_in_poll, client);
	start(stuck_on_closed, first);
	start(stuck_polling_closed, first);
	start(stuck_on_decoy, decoy);
	await_sleepers();
	checked(dup2(decoy, first));
	start(polls_server, client);
	start(polls_two, client);
	start(reads_unix, local_client);
	start(reads_fifo, jobs);

	FILE *ready = fopen("port", "w");

	if (!ready || fprintf(ready, "%d\n", ntohs(tcp.sin_port)) < 0 || fclose(ready))
		return 1;
	checked(rename("port", "ready"));
	for (;;) {
		checked((int)write(local_accepted, "x", 1));
		checked((int)write(jobs, "x", 1));
		usleep(PAUSE_MS * 1000);
	}
}
