/* The table of formats. */
#include "formats/format.h"

#include <strings.h>

#include "formats/firefox/firefox.h"
#include "formats/folded/folded.h"
#include "formats/pprof/pprof.h"
#include "reports/dot.h"
#include "reports/flame/flame.h"
#include "reports/summary/summary.h"
#include "reports/timeline.h"
#include "reports/tree.h"

static const struct format formats[] = {
	{
		.name = "firefox",
		.extensions = { ".json" },
		.description = "for the Firefox Profiler; keeps everything, so it is also the saved profile",
		.write = firefox_write,
		.is_readable = true,
		.sample_times = TIMES_KEPT,
	},
	{
		.name = "pprof",
		.extensions = { ".pb", ".pprof" },
		.description = "for go tool pprof and compatible tools; always gzipped",
		.write = pprof_write,
		.is_readable = true,
		.is_binary = true,
	},
	{
		.name = "folded",
		.extensions = { ".folded", ".collapsed" },
		.description = "folded stacks: root;...;leaf COUNT",
		.write = folded_write,
		.is_readable = true,
	},
	{
		.name = "svg",
		.extensions = { ".svg" },
		.description = "a flame graph, with zoom and search",
		.write = svg_write,
	},
	{
		.name = "html",
		.extensions = { ".html" },
		.description =
			"a page with verdicts, a timeline, a flame graph and tables; best for large profiles",
		.write = html_write,
		.sample_times = TIMES_SHOWN,
	},
	{
		.name = "dot",
		.extensions = { ".dot" },
		.description = "a call graph, for Graphviz",
		.write = dot_write,
	},
	{
		.name = "summary",
		.extensions = { ".txt" },
		.description = "one screen of text: verdicts, hottest paths and hottest functions",
		.write = summary_write,
		.sample_times = TIMES_SHOWN,
	},
	{
		.name = "markdown",
		.extensions = { ".md" },
		.description = "the summary, for a pull request",
		.write = summary_write_markdown,
		.sample_times = TIMES_SHOWN,
	},
	{
		.name = "summary-json",
		.description = "the summary's verdicts and figures, for scripts",
		.write = summary_write_json,
		.sample_times = TIMES_SHOWN,
	},
	{
		.name = "tree",
		.description = "an indented call tree",
		.write = tree_write,
	},
	{
		.name = "timeline",
		.description = "the load and the hottest function of each window; unusual ones are marked",
		.write = timeline_write,
		.sample_times = TIMES_SHOWN,
	},
};

const struct format *format_at(size_t index)
{
	return index < ARRAY_LEN(formats) ? &formats[index] : NULL;
}

const struct format *format_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(formats); i++)
		if (!strcasecmp(formats[i].name, name))
			return &formats[i];
	return NULL;
}

static bool has_extension(const char *path, size_t len, const char *extension)
{
	size_t size = strlen(extension);

	return len >= size && !strncasecmp(path + len - size, extension, size);
}

static size_t gzip_extension_len(const char *path)
{
	return has_extension(path, strlen(path), ".gz") ? strlen(".gz") : 0;
}

const struct format *format_of_path(const char *path)
{
	size_t len = strlen(path) - gzip_extension_len(path);

	for (const struct format *format = formats; format < formats + ARRAY_LEN(formats); format++)
		for (size_t i = 0; i < ARRAY_LEN(format->extensions) && format->extensions[i]; i++)
			if (has_extension(path, len, format->extensions[i]))
				return format;
	return NULL;
}

struct error *format_save(const struct format *format, const struct profile *profile,
			  const struct write_options *options, const char *path)
{
	CLEANUP(output_abandon) struct output out = { 0 };

	TRY(output_open(&out, path, format->is_binary || gzip_extension_len(path)));
	output_keep_previous(&out, options->previous_name);
	TRY(format->write(profile, options, &out));
	return output_commit(&out);
}
