/* The -o and -f options, and writing a profile to every output. */
#pragma once

#include "cli/options.h"
#include "formats/format.h"

struct output_request {
	const char *path;
	const struct format *format; /* NULL until outputs_check() */
	bool ignores_view;           /* the saved profile, which view flags never alter */
};

/* A command pushes its default requests when the user gave none. */
struct outputs {
	VEC(struct output_request) requests;
	const struct format *format; /* of -f, or NULL */
};

/* For a struct outputs. */
extern const struct option_group output_options;

/* Chooses each format (by extension, else -f, else folded for a stream) and checks each path. */
struct error *outputs_check(struct outputs *outputs);

bool outputs_is_terminal(const char *path);
bool outputs_need_timeline(const struct outputs *outputs);

/* Where one request's output goes this time. */
struct output_place {
	char *path;          /* NULL to leave it out */
	char *previous_name; /* as in struct write_options */
	bool is_written;     /* the result */
};

struct output_job {
	const struct profile *profile; /* before any filter */
	const struct view *view;
	const char *next_command;    /* for the summary, or NULL. It is left out once an output has failed */
	const window_list *windows;  /* as in struct write_options */
	struct output_place *places; /* if not NULL, one for each request, used instead of its own path */
};

/* Writes every output, printing each failure and going on. Returns an exit status. */
int outputs_write(const struct outputs *outputs, const struct output_job *job);

/* Warns if filtering `whole` into `part` left nothing, or left out samples that have no times. */
void outputs_warn_of_losses(const struct profile *whole, const struct profile *part, const struct view *view);
