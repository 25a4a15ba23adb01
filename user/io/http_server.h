/* Serves one file over HTTP, on the loopback address only, to whoever knows its random path. */
#pragma once

#include "base/error.h"

struct server {
	int listener;
	uint16_t port;
	char path[64]; /* "/TOKEN/profile.json.gz" */
};

/* Port 0 is any free one. Close `listener` when done. */
struct error *server_open(struct server *server, uint16_t port);

/* Answers requests until `stop_fd` can be read. A client that stalls holds up no other. */
struct error *server_run(const struct server *server, const void *content, size_t size, int stop_fd);

enum server_answer {
	ANSWER_INCOMPLETE, /* more of the request is to come */
	ANSWER_NOT_FOUND,
	ANSWER_PREFLIGHT,
	ANSWER_HEAD,
	ANSWER_CONTENT,
};

enum server_answer server_judge_request(const struct server *server, const char *request, size_t len);
