/* One thread, and one request for each connection. */
#include "io/http_server.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/vec.h"

#define MAX_CLIENTS 32
#define MAX_REQUEST_BYTES 32768

struct client {
	int fd;
	struct buffer request;
	struct buffer head; /* of the reply; empty while the request is being read */
	size_t body_size;
	size_t sent;
};

typedef VEC(struct client) client_list;

struct error *server_open(struct server *server, uint16_t port)
{
	struct sockaddr_in address = { AF_INET, htons(port), .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	unsigned long long token[2];
	int on = 1;

	if (getrandom(token, sizeof(token), 0) != sizeof(token))
		return error_errno(errno, "cannot make a random token");
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    bind(fd, (struct sockaddr *)&address, size) || listen(fd, MAX_CLIENTS) ||
	    getsockname(fd, (struct sockaddr *)&address, &size))
		return error_errno(errno, "cannot listen on 127.0.0.1:%u", port);
	snprintf(server->path, sizeof(server->path), "/%016llx%016llx/profile.json.gz", token[0], token[1]);
	server->port = ntohs(address.sin_port);
	server->listener = take_fd(&fd);
	return NULL;
}

/* Compares in constant time, so that timing does not reveal the secret. */
static bool is_our_path(const struct server *server, const char *target, size_t len)
{
	size_t path_len = strlen(server->path);
	unsigned int differences = 0;

	if (len <= path_len)
		return false;
	for (size_t i = 0; i < path_len; i++)
		differences |= (unsigned char)(target[i] ^ server->path[i]);
	return !differences && (target[path_len] == ' ' || target[path_len] == '?');
}

enum server_answer server_judge_request(const struct server *server, const char *request, size_t len)
{
	static const char *const methods[] = {
		[ANSWER_PREFLIGHT] = "OPTIONS ", [ANSWER_HEAD] = "HEAD ", [ANSWER_CONTENT] = "GET "
	};

	if (!memmem(request, len, "\n\r\n", 3) && !memmem(request, len, "\n\n", 2))
		return len < MAX_REQUEST_BYTES ? ANSWER_INCOMPLETE : ANSWER_NOT_FOUND;
	for (enum server_answer answer = ANSWER_PREFLIGHT; answer <= ANSWER_CONTENT; answer++) {
		size_t skip = strlen(methods[answer]);

		if (len > skip && !memcmp(request, methods[answer], skip) &&
		    is_our_path(server, request + skip, len - skip))
			return answer;
	}
	return ANSWER_NOT_FOUND;
}

/* Only the secret path is open to other origins: the page that fetches it is on the public site. */
static void prepare_reply(struct client *client, enum server_answer answer, size_t size)
{
	if (answer == ANSWER_NOT_FOUND) {
		buffer_puts(&client->head,
			    "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
		return;
	}
	buffer_printf(&client->head,
		      "HTTP/1.1 200 OK\r\nContent-Type: application/gzip\r\nContent-Length: %zu\r\n"
		      "Access-Control-Allow-Origin: *\r\nAccess-Control-Allow-Private-Network: true\r\n"
		      "Cache-Control: no-store\r\nConnection: close\r\n\r\n",
		      answer == ANSWER_PREFLIGHT ? 0 : size);
	client->body_size = answer == ANSWER_CONTENT ? size : 0;
}

/* These two return whether the client is to be kept. */
static bool receive_some(const struct server *server, struct client *client, size_t size)
{
	char bytes[4096];
	ssize_t count = recv(client->fd, bytes, sizeof(bytes), 0);

	if (count <= 0)
		return count < 0 && (errno == EAGAIN || errno == EINTR);
	buffer_append(&client->request, bytes, count);

	enum server_answer answer = server_judge_request(server, client->request.data, client->request.len);

	if (answer != ANSWER_INCOMPLETE)
		prepare_reply(client, answer, size);
	return true;
}

static bool send_some(struct client *client, const char *content)
{
	size_t head = client->head.len, all = head + client->body_size;
	ssize_t count = client->sent < head ? send(client->fd, client->head.data + client->sent,
						   head - client->sent, MSG_NOSIGNAL)
					    : send(client->fd, content + (client->sent - head),
						   all - client->sent, MSG_NOSIGNAL);

	if (count < 0)
		return errno == EAGAIN || errno == EINTR;
	client->sent += count;
	return client->sent < all;
}

static void drop_client(client_list *clients, size_t at)
{
	close(clients->items[at].fd);
	buffer_free(&clients->items[at].request);
	buffer_free(&clients->items[at].head);
	memmove(clients->items + at, clients->items + at + 1, (--clients->len - at) * sizeof(struct client));
}

/* When full, the oldest client that is not downloading makes room. */
static void accept_client(const struct server *server, client_list *clients)
{
	int fd = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	size_t oldest = 0;

	if (fd < 0)
		return;
	while (oldest < clients->len && clients->items[oldest].body_size)
		oldest++;
	if (clients->len == MAX_CLIENTS)
		drop_client(clients, oldest % MAX_CLIENTS);
	VEC_PUSH(clients, (struct client){ .fd = fd });
}

struct error *server_run(const struct server *server, const void *content, size_t size, int stop_fd)
{
	struct pollfd fds[2 + MAX_CLIENTS] = { { stop_fd, POLLIN, 0 }, { server->listener, POLLIN, 0 } };
	client_list clients = { 0 };
	struct error *error = NULL;

	while (!error && !fds[0].revents) {
		for (size_t i = 0; i < clients.len; i++)
			fds[2 + i] = (struct pollfd){ clients.items[i].fd,
						      clients.items[i].head.len ? POLLOUT : POLLIN, 0 };
		if (poll(fds, 2 + clients.len, -1) < 0) {
			error = errno == EINTR ? NULL : error_errno(errno, "cannot wait for requests");
			continue;
		}
		for (size_t i = clients.len; i-- > 0;) {
			struct client *client = &clients.items[i];

			if (fds[2 + i].revents && !(client->head.len ? send_some(client, content)
								     : receive_some(server, client, size)))
				drop_client(&clients, i);
		}
		if (fds[1].revents)
			accept_client(server, &clients);
	}
	while (clients.len)
		drop_client(&clients, clients.len - 1);
	VEC_FREE(&clients);
	return error;
}
