/* TCP connections, and looking up names. */
#include "export/http/stream.h"

#ifdef EBPROF_STATIC

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <nss.h>
#include <poll.h>
#include <pthread.h>

#include "base/clock.h"

#define POLL_MS 200
/* An address that swallows packets, as IPv6 often does, must leave time for the next one. */
#define NEXT_ADDRESS_NS (2 * NS_PER_SECOND)

struct tcp_stream {
	struct stream stream;
	int fd;
	struct http_timeout timeout;
};

/*
 * A static glibc has the hosts file and DNS built in. For any other source that nsswitch.conf names, it would
 * load the host's modules and their C library, which crashes unless the versions are equal.
 */
static void choose_name_sources(void)
{
	__nss_configure_lookup("hosts", "files dns");
}

static struct error *look_up(const char *host, uint16_t port, struct addrinfo **addresses)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct addrinfo hints = { .ai_flags = AI_NUMERICSERV,

				  .ai_socktype = SOCK_STREAM };
	AUTO_FREE char *service = xasprintf("%u", port);

	pthread_once(&once, choose_name_sources);

	/* No name stands for loopback, also where there is no hosts file. */
	int code = getaddrinfo(strcasecmp(host, "localhost") ? host : NULL, service, &hints, addresses);

	return code ? error_new("cannot find the address of %s: %s", host, gai_strerror(code)) : NULL;
}

/* Returns 0 or ETIMEDOUT. */
static int await(const struct tcp_stream *tcp, short events, uint64_t until_ns)
{
	struct pollfd state = { .fd = tcp->fd, .events = events };

	/* The question comes first, so that a server cannot keep a request alive by sending without end. */
	while (!tcp->timeout.has_passed(tcp->timeout.context) && monotonic_ns() < until_ns)
		if (poll(&state, 1, POLL_MS) > 0)
			return 0;
	return ETIMEDOUT;
}

static struct error *transfer_error(int code)
{
	return code == ETIMEDOUT ? http_error(code, error_new("the server did not answer in time"))
				 : error_errno(code, "the connection broke");
}

static struct error *tcp_read(struct stream *stream, void *bytes, size_t size, size_t *got)
{
	struct tcp_stream *tcp = (struct tcp_stream *)stream;

	for (;;) {
		if (await(tcp, POLLIN, UINT64_MAX))
			return transfer_error(ETIMEDOUT);

		ssize_t count = recv(tcp->fd, bytes, size, 0);

		if (count >= 0) {
			*got = count;
			return NULL;
		}
		if (errno != EAGAIN && errno != EINTR)
			return transfer_error(errno);
	}
}

static struct error *tcp_write(struct stream *stream, const void *bytes, size_t size)
{
	struct tcp_stream *tcp = (struct tcp_stream *)stream;

	for (size_t done = 0; done < size;) {
		if (await(tcp, POLLOUT, UINT64_MAX))
			return transfer_error(ETIMEDOUT);

		ssize_t count = send(tcp->fd, (const char *)bytes + done, size - done, MSG_NOSIGNAL);

		if (count < 0 && errno != EAGAIN && errno != EINTR)
			return transfer_error(errno);
		done += MAX(count, 0);
	}
	return NULL;
}

static void tcp_close(struct stream *stream)
{
	close_indirect(&((struct tcp_stream *)stream)->fd);
	free(stream);
}

/* Returns 0 or an errno. */
static int connect_to(struct tcp_stream *tcp, const struct addrinfo *address)
{
	int code = 0, on = 1;
	socklen_t size = sizeof(code);

	close_indirect(&tcp->fd);
	tcp->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (tcp->fd < 0 || (connect(tcp->fd, address->ai_addr, address->ai_addrlen) && errno != EINPROGRESS))
		return errno;
	setsockopt(tcp->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	if (await(tcp, POLLOUT, address->ai_next ? monotonic_ns() + NEXT_ADDRESS_NS : UINT64_MAX))
		return ETIMEDOUT;
	return getsockopt(tcp->fd, SOL_SOCKET, SO_ERROR, &code, &size) ? errno : code;
}

struct error *stream_connect(const char *host, uint16_t port, struct http_timeout timeout,
			     struct stream **connected)
{
	struct tcp_stream tcp = { { tcp_read, tcp_write, tcp_close }, -1, timeout };
	struct addrinfo *addresses;
	int code = EADDRNOTAVAIL;

	TRY(look_up(host, port, &addresses));
	for (const struct addrinfo *address = addresses; address && code; address = address->ai_next)
		code = connect_to(&tcp, address);
	freeaddrinfo(addresses);
	if (code) {
		close_indirect(&tcp.fd);
		return error_errno(code, "cannot connect to %s, port %u", host, port);
	}
	*connected = xmemdup(&tcp, sizeof(tcp));
	return NULL;
}

void stream_close(struct stream **stream)
{
	if (*stream)
		(*stream)->close(*stream);
	*stream = NULL;
}

size_t parse_address(const char *host, uint8_t address[static MAX_ADDRESS_BYTES])
{
	return inet_pton(AF_INET, host, address) == 1 ? 4 : inet_pton(AF_INET6, host, address) == 1 ? 16 : 0;
}

#endif
