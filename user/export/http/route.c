#include "export/http/route.h"

#ifdef EBPROF_STATIC

#include <http_parser.h>

#include "base/text.h"
#include "export/http/stream.h"

#define DEFAULT_PROXY_PORT 1080 /* as in libcurl */

static char *copy_part(const char *text, const struct http_parser_url *parts, int part)
{
	return xstrndup(text + parts->field_data[part].off, parts->field_data[part].len);
}

static bool parse_url(const char *text, uint16_t plain_port, struct url *url)
{
	struct http_parser_url parts;

	url->is_secure = !strncasecmp(text, "https://", strlen("https://"));
	http_parser_url_init(&parts);
	if ((!url->is_secure && strncasecmp(text, "http://", strlen("http://")) != 0) ||
	    strlen(text) > UINT16_MAX || http_parser_parse_url(text, strlen(text), false, &parts))
		return false;

	const char *host = text + parts.field_data[UF_HOST].off;
	const char *start = host - (host[-1] == '['), *end = start + strcspn(start, "/?#");

	url->login = parts.field_set & 1 << UF_USERINFO ? copy_part(text, &parts, UF_USERINFO) : NULL;
	url->host = copy_part(text, &parts, UF_HOST);
	url->authority = xstrndup(start, end - start);
	url->path = xasprintf("%s%.*s", *end == '/' ? "" : "/", (int)strcspn(end, "#"), end);
	url->port = parts.port ?: url->is_secure ? 443 : plain_port;
	return true;
}

/* `entry` is an address, with or without a prefix length. */
static bool network_has(char *entry, const uint8_t *address, size_t size)
{
	const char *name = strsep(&entry, "/");
	size_t bits = entry ? strtoul(entry, NULL, 10) : size * 8;
	uint8_t network[MAX_ADDRESS_BYTES];

	if (parse_address(name, network) != size || bits > size * 8 ||
	    memcmp(network, address, bits / 8) != 0)
		return false;
	return bits % 8 == 0 || (network[bits / 8] ^ address[bits / 8]) >> (8 - bits % 8) == 0;
}

static bool domain_has(const char *domain, const char *host)
{
	domain += *domain == '.';

	size_t len = strlen(domain), host_len = strlen(host);

	return len && len <= host_len && !strcasecmp(host + host_len - len, domain) &&
	       (len == host_len || host[host_len - len - 1] == '.');
}

/* Returns the first of the variables that is not empty, or NULL. */
static const char *first_set(const char *const *names)
{
	while (*names && !*(getenv(*names) ?: ""))
		names++;
	return *names;
}

static bool is_exempt(const char *host)
{
	const char *variable = first_set((const char *[]){ "no_proxy", "NO_PROXY", NULL });
	AUTO_FREE char *list = xstrdup(variable ? getenv(variable) ?: "" : "");
	uint8_t address[MAX_ADDRESS_BYTES];
	size_t size = parse_address(host, address);

	for (char *rest = list, *entry; (entry = strsep(&rest, ", \t"));)
		if (!strcmp(entry, "*") ||
		    (size ? network_has(entry, address, size) : domain_has(entry, host)))
			return true;
	return false;
}

struct error *route_find(const char *url, struct route *route)
{
	/*
	 * As in libcurl, HTTP_PROXY is not read, because a web server sets it from a request's Proxy header.
	 */
	static const char *const plain[] = { "http_proxy", "all_proxy", "ALL_PROXY", NULL };
	static const char *const secure[] = { "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", NULL };

	*route = (struct route){ 0 };
	if (!parse_url(url, 80, &route->server))
		return error_usage("the server's URL is malformed");

	const char *variable = first_set(route->server.is_secure ? secure : plain);
	const char *value = variable ? getenv(variable) : NULL;

	if (!value || is_exempt(route->server.host))
		return NULL;

	AUTO_FREE char *proxy = xasprintf("%s%s", strstr(value, "://") ? "" : "http://", value);

	if (!parse_url(proxy, DEFAULT_PROXY_PORT, &route->proxy) || route->proxy.is_secure)
		return error_hint(
			error_new("%s is not of the form http://HOST:PORT", variable),
			"the static binary can use no other proxy; add the server to no_proxy, or use the "
			"dynamically linked ebprof");
	return NULL;
}

static void url_free(struct url *url)
{
	free(url->login);
	free(url->host);
	free(url->authority);
	free(url->path);
}

void route_free(struct route *route)
{
	url_free(&route->server);
	url_free(&route->proxy);
}

#endif
