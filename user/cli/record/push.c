/* The push options, their secrets, and the messages about pushing. */
#include "cli/record/push.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "cli/messages.h"

#define TOKEN_VARIABLE "EBPROF_PUSH_TOKEN"
#define PASSWORD_VARIABLE "EBPROF_PUSH_PASSWORD"
#define MAX_SECRET_BYTES 16384

static struct error *parse_header_value(void *field, const char *text)
{
	return fits_http_header(text, strlen(text)) ? option_text(field, text)
						    : error_usage("the value contains a control character");
}

static struct error *parse_label(void *labels, const char *text)
{
	return push_labels_add(labels, text);
}

static void release(void *settings)
{
	struct push_settings *push = settings;

	if (push->pusher) {
		push_finish(push->pusher);
		push_free(TAKE(push->pusher));
	}
	push_labels_free(&push->labels);
	push_labels_free(&push->otlp.attributes);
}

#define FIELD(name) .offset = offsetof(struct push_settings, name)

static const struct option_spec specs[] = {
	{ "push", 0, "URL", "send each window to the Pyroscope server at this base URL", option_text,
	  FIELD(url) },
	{ "otlp", 0, "URL",
	  "send each window to the OpenTelemetry collector at this base URL; " OTLP_URL_FROM_ENVIRONMENT
	  " stands for $OTEL_EXPORTER_OTLP_ENDPOINT",
	  option_text, FIELD(otlp_url) },
	{ "label", 0, "NAME=VALUE", "add this label to every series (can be repeated)", parse_label,
	  FIELD(labels) },
	{ "push-token-file", 0, "FILE", "read a bearer token from this file (default: $" TOKEN_VARIABLE ")",
	  option_text, FIELD(token_file) },
	{ "push-user", 0, "NAME", "the user name for basic authentication", parse_header_value, FIELD(user) },
	{ "push-password-file", 0, "FILE",
	  "read that user's password from this file (default: $" PASSWORD_VARIABLE ")", option_text,
	  FIELD(password_file) },
	{ "push-tenant", 0, "ID", "the tenant, sent as X-Scope-OrgID", parse_header_value, FIELD(tenant) },
	{ "push-ca", 0, "FILE", "trust the certificate authorities in this PEM file", option_text,
	  FIELD(ca_file) },
	{ 0 },
};

const struct option_group push_options = { "Push", specs, release };

/* Leaves `secret` empty if there is none. Errors omit the path: it may be a secret, typed by mistake. */
static struct error *take_secret(const char *path, const char *flag, const char *variable,
				 struct buffer *secret)
{
	const char *value = getenv(variable);
	int code = path ? buffer_read_path(secret, path, MAX_SECRET_BYTES) : 0;

	if (!path && value)
		buffer_puts(secret, value);
	unsetenv(variable);
	if (code)
		return error_errno(code, "cannot read the file given to %s", flag);
	while (secret->len && isspace((unsigned char)secret->data[secret->len - 1]))
		buffer_truncate(secret, secret->len - 1);
	if ((path && !secret->len) || !fits_http_header(secret->data, secret->len))
		return error_new("%s%s must contain exactly one line of text",
				 path ? "the file given to " : "", path ? flag : variable);
	return NULL;
}

static struct error *check_settings(const struct push_settings *push, bool has_token, bool has_password)
{
	if (has_token && push->user)
		return error_usage("give a token or --push-user, not both");
	if (push->user && !has_password)
		return error_usage("--push-user needs --push-password-file, or " PASSWORD_VARIABLE);
	if (has_password && !push->user)
		return error_usage("a password needs --push-user");
	if (push->ca_file && access(push->ca_file, R_OK))
		return error_errno(errno, "cannot read %s", push->ca_file);
	return NULL;
}

struct error *pushing_check_window(const struct push_settings *push, uint64_t window_ns, uint64_t duration_ns)
{
	uint64_t longest_ns =
		window_ns && duration_ns ? MIN(window_ns, duration_ns) : MAX(window_ns, duration_ns);

	if (push->url && !longest_ns)
		message_note(
			"--push sends this recording as one window when it ends, and Pyroscope refuses that after an hour; for a long recording, add --every 15s");
	if (!push->url || longest_ns <= PYROSCOPE_MAX_WINDOW_NS)
		return NULL;
	return error_hint(error_usage("--push: Pyroscope refuses a window that began more than an hour ago"),
			  "give --every with at most 55m, such as --every 15s");
}

static struct error *open_pyroscope(const struct push_settings *push, struct push_server *server)
{
	CLEANUP(buffer_free) struct buffer token = { 0 };
	CLEANUP(buffer_free) struct buffer password = { 0 };

	TRY(take_secret(push->token_file, "--push-token-file", TOKEN_VARIABLE, &token));
	TRY(take_secret(push->password_file, "--push-password-file", PASSWORD_VARIABLE, &password));
	TRY(check_settings(push, token.len, password.len));
	return pyroscope_open(&(struct pyroscope_settings){ .url = push->url,
							    .token = token.len ? token.data : NULL,
							    .user = push->user,
							    .password = password.len ? password.data : NULL,
							    .tenant = push->tenant,
							    .ca_file = push->ca_file },
			      server);
}

/* Credentials belong to one server, so that the other never sees them. */
static struct error *check_unused(const struct push_settings *push)
{
	bool has_credentials =
		push->token_file || push->user || push->password_file || push->tenant || push->ca_file;

	if (push->otlp_url && !push->url && has_credentials)
		return error_hint(
			error_usage("the --push-... options need --push URL"),
			"for --otlp, set OTEL_EXPORTER_OTLP_HEADERS or OTEL_EXPORTER_OTLP_CERTIFICATE");
	if (!pushing_is_wanted(push) && (has_credentials || push->labels.len))
		return error_usage("--label and the --push-... options need --push URL");
	return NULL;
}

/* Pyroscope is the first server, here and in queue_window(). */
struct error *pushing_start(struct push_settings *push)
{
	struct push_server servers[MAX_PUSH_SERVERS] = { 0 };
	struct error *error = check_unused(push);
	size_t count = 0;

	if (!error && push->url)
		error = open_pyroscope(push, &servers[count++]);
	if (!error && push->otlp_url)
		error = otlp_open(push->otlp_url, &push->labels, &push->otlp, &servers[count++]);
	if (!error && count)
		error = push_start(&(struct push_config){ 0 }, servers, count, &push->pusher);
	for (size_t i = 0; i < count; i++)
		push_server_free(&servers[i]);
	return error;
}

static void queue_window(struct push_settings *push, const struct profile *profile)
{
	push_requests requests[MAX_PUSH_SERVERS] = { 0 }, *next = requests;
	CLEANUP(export_window_free) struct export_window window;

	export_window_init(&window, profile);
	if (push->url && !pyroscope_encode(&window, &push->labels, next++) && !push->has_left_out_labels) {
		message_warning(
			"some of the program's labels are not pushed: Pyroscope allows 30 distinct names in all");
		push->has_left_out_labels = true;
	}
	if (push->otlp_url)
		otlp_encode(&window, &push->otlp, next);
	push_submit(push->pusher, requests);
}

static void print_problems(struct pusher *pusher)
{
	for (struct error *problem; (problem = push_take_problem(pusher));)
		message_nonfatal(problem);
}

void pushing_submit(struct push_settings *push, const struct profile *profile, const struct view *view)
{
	if (!push->pusher)
		return;

	CLEANUP(profile_free_indirect)
	struct profile *filtered = view_has_filters(view, profile) ? view_filter(profile, view) : NULL;

	queue_window(push, filtered ? filtered : profile);
	print_problems(push->pusher);
}

struct push_counts pushing_finish(struct push_settings *push)
{
	if (!push->pusher)
		return (struct push_counts){ 0 };

	struct push_counts counts = push_finish(push->pusher);

	print_problems(push->pusher);
	push_free(TAKE(push->pusher));
	message_note("pushed %" PRIu64 " window%s, dropped %" PRIu64, counts.sent,
		     counts.sent == 1 ? "" : "s", counts.dropped);
	return counts;
}
