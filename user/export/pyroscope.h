/* Pyroscope's push API: JSON, with gzipped pprof inside. */
#pragma once

#include "base/clock.h"
#include "export/labels.h"
#include "export/request.h"
#include "export/server.h"
#include "export/window.h"

/* Pyroscope refuses a profile that began over an hour ago. The rest of the hour is for retries. */
#define PYROSCOPE_MAX_WINDOW_NS (NS_PER_SECOND * 60 * 55)

/* All strings except `url` may be NULL. Only `ca_file` is needed after pyroscope_open(). */
struct pyroscope_settings {
	const char *url;   /* the server's base URL */
	const char *token; /* a bearer token */
	const char *user;  /* for basic authentication */
	const char *password;
	const char *tenant;
	const char *ca_file;
};

/* Contacts no server. Free `server` whatever the result. */
struct error *pyroscope_open(const struct pyroscope_settings *settings, struct push_server *server);

/*
 * `labels` are added to every series, and replace ebprof's own labels of the same name. Returns false if some
 * labels of samples were left out, because a series would have had too many.
 */
bool pyroscope_encode(const struct export_window *window, const push_labels *labels, push_requests *requests);
