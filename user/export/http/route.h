/* The static binary's way to a server: its URL, and the HTTP proxy that the environment names. */
#pragma once

#include "base/error.h"

struct url {
	bool is_secure;
	char *login;     /* USER:PASSWORD, still percent-encoded; or NULL */
	char *host;      /* an IPv6 address has no brackets */
	char *authority; /* the host and the port as they were written */
	char *path;      /* with the query */
	uint16_t port;
};

struct route {
	struct url server;
	struct url proxy; /* zeroed if there is none */
};

/* Free `route` whatever the result. No error quotes a URL, which may contain a password. */
struct error *route_find(const char *url, struct route *route);
void route_free(struct route *route);
