#include "cli/debug_options.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "symbols/debuginfod.h"

#define DEFAULT_DEBUGINFOD_TIMEOUT_NS (30 * NS_PER_SECOND)
#define FIELD(name) .offset = offsetof(struct debug_options, name)

struct error *option_directory(void *field, const char *text)
{
	directory_list *list = field;
	struct stat status;

	if (stat(text, &status) || !S_ISDIR(status.st_mode))
		return error_usage("'%s' is not a directory", text);
	VEC_PUSH(list, text);
	return NULL;
}

static void release(void *settings)
{
	struct debug_options *options = settings;

	VEC_FREE(&options->folders);
	debuginfod_close(TAKE(options->debuginfod));
}

static const struct option_spec specs[] = {
	{ "debug-dir", 0, "DIR", "also look for debug files here (can be repeated)", option_directory,
	  FIELD(folders) },
	{ "debuginfod", 0, NULL, "download debug files from the servers in $DEBUGINFOD_URLS", option_flag,
	  FIELD(uses_debuginfod) },
	{ "debuginfod-timeout", 0, "TIME", "time limit for each download (default: 30s)", option_time,
	  FIELD(timeout_ns) },
	{ 0 },
};

const struct option_group debug_file_options = { "Debug files", specs, release };

static bool show_download(void *context, const char *path, uint64_t done_bytes, uint64_t total_bytes)
{
	const struct debug_options *options = context;
	AUTO_FREE char *name = text_clean(basename(path));

	if (isatty(STDERR_FILENO))
		fprintf(stderr,
			"\r\033[Kebprof: downloading the debug file of %.30s: %" PRIu64 " of %" PRIu64
			" KB\r",
			name, done_bytes / 1024, total_bytes / 1024);
	return !options->skips_downloads;
}

struct error *debug_options_apply(struct debug_options *options, struct symbol_settings *settings)
{
	struct debuginfod_settings downloads = {
		.timeout_ns = options->timeout_ns ?: DEFAULT_DEBUGINFOD_TIMEOUT_NS,
		.progress = show_download,
		.context = options,
	};

	if (options->uses_debuginfod && !options->debuginfod)
		TRY(debuginfod_open(&downloads, &options->debuginfod));
	settings->debug_dirs = options->folders.items;
	settings->debug_dir_count = options->folders.len;
	settings->debuginfod = options->debuginfod;
	return NULL;
}
