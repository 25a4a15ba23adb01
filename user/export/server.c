#include "export/server.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/text.h"

#define MAX_QUOTED_BYTES 300
#define MAX_RETRY_AFTER_SECONDS 3600

static enum push_verdict judge(const struct push_protocol *protocol, unsigned int status)
{
	if (status == 429)
		return PUSH_THROTTLED;
	if (status == 502 || status == 503)
		return PUSH_UNAVAILABLE;
	return status == 504 || (status >= 500 && protocol->retries_any_5xx) ? PUSH_FAILED : PUSH_REFUSED;
}

static bool may_hold_secret(const struct push_server *server, const char *text)
{
	VEC_EACH(secret, &server->secrets)
		if (strstr(text, *secret))
			return true;
	return strstr(text, "Basic ");
}

/*
 * A server's answer says why it refused, so it is quoted. The answer to bad credentials is not, because it
 * may repeat them in any encoding.
 */
static struct error *refusal(const struct push_server *server, unsigned int status, const char *reason)
{
	bool is_about_secrets = status == 401 || status == 403 || status == 407;
	int len = is_about_secrets || *reason == '<' || may_hold_secret(server, reason)
			  ? 0
			  : (int)MIN(strcspn(reason, "\r\n"), MAX_QUOTED_BYTES);

	if (status < 300)
		return error_new("the server rejected profiles%s%.*s", len ? ": " : "", len, reason);

	struct error *error = error_new("the server answered %u%s%.*s", status, len ? ": " : "", len, reason);

	if (status == 407)
		return error_hint(error, "check the user and password in the proxy's URL");
	if (is_about_secrets)
		return error_hint(error, "%s", server->protocol->credentials_hint);
	if (status == 404 || status / 100 == 3)
		return error_hint(error, "give the server's %s", server->protocol->url_hint);
	return error;
}

struct push_answer push_server_send(const struct push_server *server, struct http_client *client,
				    const struct buffer *body)
{
	const struct push_protocol *protocol = server->protocol;
	struct http_response response = { 0 };
	struct push_answer answer = { .error = http_post(client, body, &response) };
	CLEANUP(buffer_free) struct buffer reason = { 0 };

	if (answer.error) {
		answer.verdict = answer.error->code == ETIMEDOUT ? PUSH_FAILED : PUSH_UNAVAILABLE;
		if (answer.error->code == EKEYREJECTED)
			error_hint(answer.error, "if a private authority signed its certificate, %s",
				   protocol->authority_hint);
	} else if (protocol->read_answer(&response, &reason) || response.status >= 300) {
		answer = (struct push_answer){
			judge(protocol, response.status),
			MIN(MAX(response.retry_after_seconds, 0), MAX_RETRY_AFTER_SECONDS) * NS_PER_SECOND,
			refusal(server, response.status, buffer_text(&reason))
		};
	}
	buffer_free(&response.body);
	return answer;
}

void push_server_free(struct push_server *server)
{
	free(server->endpoint.url);
	VEC_EACH(header, &server->endpoint.headers)
		free(*header);
	VEC_FREE(&server->endpoint.headers);
	VEC_EACH(secret, &server->secrets)
		free(*secret);
	VEC_FREE(&server->secrets);
	*server = (struct push_server){ 0 };
}

struct error *push_make_url(const struct push_protocol *protocol, const char *origin, const char *base,
			    const char *path, char **url)
{
	const char *separator = strstr(base, "://");

	if (separator && strchr(separator, '@'))
		return error_usage("%s takes no user or password in its URL, where others can read them",
				   origin);
	if (!separator || (strncasecmp(base, "http://", 7) != 0 && strncasecmp(base, "https://", 8) != 0) ||
	    strchr("/:", separator[3]) || strpbrk(base, *path ? " ?#" : " ") ||
	    !fits_http_header(base, strlen(base)))
		return error_usage("%s takes a server's %s", origin, protocol->url_hint);

	AUTO_FREE char *trimmed = xstrdup(base);

	for (size_t len = strlen(trimmed); *path && trimmed[len - 1] == '/'; len--)
		trimmed[len - 1] = '\0';
	*url = xasprintf("%s%s", trimmed, text_ends_with(trimmed, path) ? "" : path);
	return NULL;
}

bool fits_http_header(const char *text, size_t len)
{
	for (size_t i = 0; i < len; i++)
		if (iscntrl((unsigned char)text[i]))
			return false;
	return true;
}
