/* ebprof view: hands a profile to the Firefox Profiler, whose page fetches it from this machine. */
#include "cli/command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "cli/messages.h"
#include "cli/outputs.h"
#include "cli/report_inputs.h"
#include "cli/view_options.h"
#include "io/http_server.h"

struct view_settings {
	struct view view;
	uint16_t port;
	bool no_open;
};

/* Every input is converted to Firefox JSON, so that folded stacks and pprof open too. */
static struct error *convert(struct view *view, const struct arguments *arguments, struct buffer *content)
{
	CLEANUP(profile_free_indirect) struct profile *whole = NULL;
	CLEANUP(profile_free_indirect) struct profile *part = NULL;
	CLEANUP(output_abandon) struct output out = { 0 };

	if (arguments->operands.len > 1)
		return error_hint(error_usage("view takes one profile"),
				  "merge them first: ebprof report PROFILE... -o merged.json.gz");
	TRY(report_inputs_read(arguments->operands.len ? arguments->operands.items[0] : SAVED_PROFILE,
			       SIZE_MAX, &whole));
	TRY(view_check(view, whole));
	if (!profile_weight_count(whole) && !view->value)
		message_warning("the profile has no samples");
	view->keep_dispatch = true;
	if (view_has_filters(view, whole)) {
		part = view_filter(whole, view);
		outputs_warn_of_losses(whole, part, view);
		view_options_warn(view);
	}

	CLEANUP(profile_free_indirect) struct profile *reshaped = view_reshape(part ?: whole, view);

	output_open_memory(&out, content, true);
	TRY(format_named("firefox")->write(reshaped ?: part ?: whole, &(struct write_options){ .view = view }, &out));
	return output_commit(&out);
}

static char *profiler_url(const struct server *server)
{
	struct buffer url = { 0 };

	buffer_printf(&url, "https://profiler.firefox.com/from-url/http%%3A%%2F%%2F127.0.0.1%%3A%u",
		      server->port);
	for (const char *at = server->path; *at; at++) {
		if (*at == '/')
			buffer_puts(&url, "%2F");
		else
			buffer_putc(&url, *at);
	}
	return buffer_take(&url);
}

static bool is_set(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value;
}

/* In a session of its own, so that the Ctrl-C that ends the server does not end the browser. */
static struct error *open_browser(char *url)
{
	AUTO_FREE char *program = xstrdup(is_set("BROWSER") ? getenv("BROWSER") : "xdg-open");
	char *words[] = { program, url, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	pid_t pid;

	program[strcspn(program, ":")] = '\0';
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);

	int code = posix_spawnp(&pid, program, &actions, &attributes, words, environ);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return code ? error_hint(error_errno(code, "cannot run %s", program), "open the address yourself")
		    : NULL;
}

static void announce(const struct server *server, bool may_open)
{
	AUTO_FREE char *url = profiler_url(server);
	char host[256] = "HOST";

	gethostname(host, sizeof(host) - 1);
	message_note("serving http://127.0.0.1:%u%s until Ctrl-C", server->port, server->path);
	message_note("from another machine, first run: ssh -N -L %u:127.0.0.1:%u %s", server->port,
		     server->port, host);
	message_note("open this in a browser, which reads the profile without uploading it:");
	printf("%s\n", url);
	fflush(stdout);

	/* Under sudo the browser would run as root. */
	bool has_desktop =
		(is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")) && !(geteuid() == 0 && is_set("SUDO_UID"));

	if (may_open && (has_desktop || is_set("BROWSER")))
		message_nonfatal(open_browser(url));
}

static struct error *serve(struct view_settings *settings, const struct arguments *arguments)
{
	CLEANUP(buffer_free) struct buffer content = { 0 };
	struct server server;
	sigset_t signals;

	TRY(convert(&settings->view, arguments, &content));
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	AUTO_CLOSE int stop_fd = signalfd(-1, &signals, SFD_CLOEXEC);

	if (stop_fd < 0)
		return error_errno(errno, "cannot wait for Ctrl-C");
	TRY(error_hint(server_open(&server, settings->port), "choose another port with --port"));
	announce(&server, !settings->no_open);

	struct error *error = server_run(&server, content.data, content.len, stop_fd);

	close(server.listener);
	return error;
}

static int run(void *settings, const struct arguments *arguments)
{
	return message_error(serve(settings, arguments));
}

static struct error *parse_port(void *field, const char *text)
{
	uint64_t port;

	TRY(text_parse_unsigned(text, 0, UINT16_MAX, &port));
	*(uint16_t *)field = port;
	return NULL;
}

static const struct option_spec specs[] = {
	{ "port", 0, "PORT", "listen on this port of 127.0.0.1 (default: any free port)", .parse = parse_port,
	  .offset = offsetof(struct view_settings, port), .is_common = true },
	{ "no-open", 0, NULL, "print the address, but do not start a browser", .parse = option_flag,
	  .offset = offsetof(struct view_settings, no_open), .is_common = true },
	{ 0 },
};

static const struct option_group server_options = { "Server", specs, NULL };

static const struct option_use uses[] = {
	{ &server_options, 0 },
	{ &selection_options, offsetof(struct view_settings, view) },
	{ &view_options, offsetof(struct view_settings, view) },
	{ 0 },
};

const struct command view_command = {
	.name = "view",
	.usage = "[OPTIONS] [PROFILE]",
	.summary = "open a profile in the Firefox Profiler",
	.description = "Opens the Firefox Profiler in your browser ($BROWSER or xdg-open), and serves\n"
		       "the profile to it from 127.0.0.1, at a random path, until Ctrl-C. The profile is\n"
		       "not uploaded. The default PROFILE is ebprof.json.gz.\n"
		       "\n"
		       "  ebprof view\n"
		       "  ebprof view --port 9000 --no-open stacks.folded\n",
	.options = uses,
	.settings_size = sizeof(struct view_settings),
	.takes_operands = true,
	.run = run,
};
