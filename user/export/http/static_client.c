/* The HTTP client of the static binary. http-parser reads the responses. */
#include "export/http/client.h"

#ifdef EBPROF_STATIC

#include <http_parser.h>

#include "base/clock.h"
#include "base/version.h"
#include "export/http/encoding.h"
#include "export/http/route.h"
#include "export/http/tls.h"

/* A firewall may forget an idle connection without telling either side. */
#define MAX_IDLE_NS (90 * NS_PER_SECOND)
#define SKIP_BODY 1 /* for http-parser */

struct http_client {
	const struct http_endpoint *endpoint;
	struct http_timeout timeout;
	struct route route;
	struct tls *tls; /* NULL without https */
	bool owns_tls;
	struct stream *stream; /* NULL while there is no connection */
	uint64_t last_use_ns;
};

struct reader {
	struct http_response *response;
	bool is_to_connect;
	struct buffer header; /* "NAME:VALUE", which may arrive in pieces */
	bool is_in_value, is_whole, leaves_open;
};

static void end_header(struct reader *reader)
{
	static const char name[] = "Retry-After:";

	if (!strncasecmp(buffer_text(&reader->header), name, strlen(name)))
		reader->response->retry_after_seconds = strtoll(reader->header.data + strlen(name), NULL, 10);
	buffer_truncate(&reader->header, 0);
	reader->is_in_value = false;
}

static int on_name(http_parser *parser, const char *bytes, size_t size)
{
	struct reader *reader = parser->data;

	if (reader->is_in_value)
		end_header(reader);
	buffer_append(&reader->header, bytes, size);
	return 0;
}

static int on_value(http_parser *parser, const char *bytes, size_t size)
{
	struct reader *reader = parser->data;

	if (!reader->is_in_value)
		buffer_putc(&reader->header, ':');
	buffer_append(&reader->header, bytes, size);
	reader->is_in_value = true;
	return 0;
}

static int on_head(http_parser *parser)
{
	struct reader *reader = parser->data;

	end_header(reader);
	reader->response->status = parser->status_code;
	return reader->is_to_connect ? SKIP_BODY : 0;
}

static int on_body(http_parser *parser, const char *bytes, size_t size)
{
	http_keep_body(((struct reader *)parser->data)->response, bytes, size);
	return 0;
}

static int on_end(http_parser *parser)
{
	struct reader *reader = parser->data;

	reader->is_whole = parser->status_code >= 200;
	reader->leaves_open = http_should_keep_alive(parser);
	http_parser_pause(parser, reader->is_whole);
	return 0;
}

static struct error *parse_response(struct stream *stream, struct reader *reader)
{
	static const http_parser_settings settings = { .on_header_field = on_name,
						       .on_header_value = on_value,
						       .on_headers_complete = on_head,
						       .on_body = on_body,
						       .on_message_complete = on_end };
	http_parser parser;
	char bytes[4096];

	http_parser_init(&parser, HTTP_RESPONSE);
	parser.data = reader;
	for (size_t got; !reader->is_whole;) {
		TRY(stream->read(stream, bytes, sizeof(bytes), &got));
		if (!got)
			return error_new("the server closed the connection without an answer");
		if (http_parser_execute(&parser, &settings, bytes, got) != got && !reader->is_whole)
			return error_hint(error_new("the answer is not HTTP/1"),
					  "check the port, and whether the server wants https");
	}
	return NULL;
}

/* `body` is NULL for CONNECT. Closes the connection unless it can go on. */
static struct error *exchange(struct http_client *client, const struct buffer *head,
			      const struct buffer *body, struct http_response *response)
{
	struct reader reader = { response, .is_to_connect = !body };
	struct stream *stream = client->stream;
	struct error *unsent = stream->write(stream, head->data, head->len);

	if (!unsent && body)
		unsent = stream->write(stream, body->data, body->len);

	/* A server may refuse a request, and close the connection, before it has the whole body. */
	struct error *error = parse_response(stream, &reader);

	if (unsent || error || (body && !reader.leaves_open))
		stream_close(&client->stream);
	if (response->status >= 200)
		error_free(TAKE(error));
	error_free(unsent);
	buffer_free(&reader.header);
	return error;
}

static void add_proxy_login(struct buffer *head, const struct url *proxy)
{
	if (!proxy->login)
		return;

	AUTO_FREE char *login = percent_decode(proxy->login, strlen(proxy->login));
	AUTO_FREE char *pair = xasprintf("%s%s", login, strchr(proxy->login, ':') ? "" : ":");

	buffer_puts(head, "Proxy-Authorization: Basic ");
	base64_append(head, pair, strlen(pair));
	buffer_puts(head, "\r\n");
}

static struct error *open_tunnel(struct http_client *client)
{
	const struct url *server = &client->route.server;
	AUTO_FREE char *target =
		xasprintf(strchr(server->host, ':') ? "[%s]:%u" : "%s:%u", server->host, server->port);
	CLEANUP(buffer_free) struct buffer head = { 0 };
	struct http_response response = { 0 };

	buffer_printf(&head, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", target, target);
	add_proxy_login(&head, &client->route.proxy);
	buffer_puts(&head, "\r\n");
	TRY(error_wrap(exchange(client, &head, NULL, &response), "the proxy failed"));
	return response.status / 100 == 2 && client->stream
		       ? NULL
		       : error_new("the proxy answered %u", response.status);
}

static struct error *connect_to_server(struct http_client *client)
{
	const struct route *route = &client->route;
	const struct url *next = route->proxy.host ? &route->proxy : &route->server;

	TRY(stream_connect(next->host, next->port, client->timeout, &client->stream));
	if (!client->tls)
		return NULL;
	if (route->proxy.host)
		TRY(open_tunnel(client));
	return tls_start(client->tls, route->server.host, &client->stream);
}

static void write_head(const struct http_client *client, size_t body_size, struct buffer *head)
{
	const struct url *server = &client->route.server;
	bool is_forwarded = client->route.proxy.host && !server->is_secure;

	buffer_printf(head, "POST %s%s%s HTTP/1.1\r\n", is_forwarded ? "http://" : "",
		      is_forwarded ? server->authority : "", server->path);
	buffer_printf(head, "Host: %s\r\nUser-Agent: ebprof/" EBPROF_VERSION "\r\n", server->authority);
	VEC_EACH(header, &client->endpoint->headers)
		buffer_printf(head, "%s\r\n", *header);
	if (is_forwarded)
		add_proxy_login(head, &client->route.proxy);
	buffer_printf(head, "Content-Length: %zu\r\n\r\n", body_size);
}

struct error *http_post(struct http_client *client, const struct buffer *body, struct http_response *response)
{
	CLEANUP(buffer_free) struct buffer head = { 0 };
	struct error *error;

	write_head(client, body->len, &head);
	if (monotonic_ns() - client->last_use_ns > MAX_IDLE_NS)
		stream_close(&client->stream);
	client->last_use_ns = monotonic_ns();
	if (client->stream) {
		error = exchange(client, &head, body, response);
		if (!error || error->code == ETIMEDOUT)
			return error;
		error_free(error); /* The server has probably closed the connection while it was idle. */
	}
	error = connect_to_server(client);
	if (!error)
		return exchange(client, &head, body, response);
	stream_close(&client->stream);
	return http_error(error->code == EKEYREJECTED ? EKEYREJECTED : 0, error);
}

struct error *http_open(const struct http_endpoint *endpoint, struct http_timeout timeout,
			const struct http_client *first, struct http_client **opened)
{
	struct http_client *client = NEW(struct http_client);

	*client = (struct http_client){ endpoint, timeout, .tls = first ? first->tls : NULL,
					.owns_tls = !first };

	struct error *error = route_find(endpoint->url, &client->route);

	if (!error && !first && client->route.server.is_secure)
		error = tls_open(endpoint, &client->tls);
	if (error)
		http_close(TAKE(client));
	*opened = client;
	return error;
}

void http_close(struct http_client *client)
{
	stream_close(&client->stream);
	if (client->owns_tls)
		tls_close(client->tls);
	route_free(&client->route);
	free(client);
}

#endif
