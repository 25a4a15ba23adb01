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

static bool fits_header(const char *text, size_t len)
{
	for (size_t i = 0; i < len; i++)
		if (iscntrl((unsigned char)text[i]))
			return false;
	return true;
}

static struct error *parse_header_value(void *field, const char *text)
{
	return fits_header(text, strlen(text)) ? option_text(field, text)
					       : error_usage("the value contains a control character");
}

static struct error *parse_label(void *labels, const char *text)
{
	return push_labels_add(labels, text);
}

static void release(void *settings)
{
	struct push_settings *push = settings;
	struct push_counts counts;

	if (push->pusher)
		error_free(push_finish(TAKE(push->pusher), &counts));
	push_labels_free(&push->labels);
}

#define FIELD(name) .offset = offsetof(struct push_settings, name)

static const struct option_spec specs[] = {
	{ "push", 0, "URL", "send each window to the Pyroscope server at this base URL", option_text,
	  FIELD(url) },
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
	if ((path && !secret->len) || !fits_header(secret->data, secret->len))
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

struct error *pushing_start(struct push_settings *push)
{
	CLEANUP(buffer_free) struct buffer token = { 0 };
	CLEANUP(buffer_free) struct buffer password = { 0 };

	if (!push->url) {
		bool has_others = push->labels.len || push->token_file || push->user || push->password_file ||
				  push->tenant || push->ca_file;

		return has_others ? error_usage("--label and the --push-... options need --push URL") : NULL;
	}
	TRY(take_secret(push->token_file, "--push-token-file", TOKEN_VARIABLE, &token));
	TRY(take_secret(push->password_file, "--push-password-file", PASSWORD_VARIABLE, &password));
	TRY(check_settings(push, token.len, password.len));

	struct push_config config = { .server = { .url = push->url,
						  .token = token.len ? token.data : NULL,
						  .user = push->user,
						  .password = password.data,
						  .tenant = push->tenant,
						  .ca_file = push->ca_file } };

	return push_start(&config, &push->pusher);
}

static struct error *queue_window(struct push_settings *push, const struct profile *profile)
{
	CLEANUP(buffer_free) struct buffer body = { 0 };
	CLEANUP(output_abandon) struct output out;

	output_open_memory(&out, &body, false);
	TRY(pprof_push_write(profile, &push->labels, &out));
	TRY(output_commit(&out));
	push_submit(push->pusher, &body);
	return NULL;
}

void pushing_submit(struct push_settings *push, const struct profile *profile, const struct view *view)
{
	if (!push->pusher)
		return;

	CLEANUP(profile_free_indirect)
	struct profile *filtered = view_has_filters(view, profile) ? view_filter(profile, view) : NULL;

	profile = filtered ? filtered : profile;
	/* Pyroscope refuses a request with no profile in it. */
	if (profile_weight_count(profile))
		message_nonfatal(queue_window(push, profile));
	message_nonfatal(push_take_problem(push->pusher));
}

struct push_counts pushing_finish(struct push_settings *push)
{
	struct push_counts counts = { 0 };

	if (!push->pusher)
		return counts;
	message_nonfatal(push_finish(TAKE(push->pusher), &counts));
	message_note("pushed %" PRIu64 " window%s, dropped %" PRIu64, counts.sent,
		     counts.sent == 1 ? "" : "s", counts.dropped);
	return counts;
}
