/* Flame graphs that need no network: a picture in SVG, and a page that draws the whole tree itself. */
#pragma once

#include "io/output.h"
#include "profile/diff_tree.h"
#include "profile/write_options.h"

struct flame {
	const struct shaped_stacks *shaped;
	const struct node_change *changes; /* by node, for a differential graph; else NULL */
	const struct view *view;
	const char *title; /* not yet cleaned */
};

/* A node's part in a wait. */
enum wait_role {
	ROLE_CODE,
	ROLE_STATE, /* the frame that ends the waiting thread's stack, such as [sleeping] */
	ROLE_WAKER, /* any frame past that one */
};

#define FLAME_WAIT_COLOUR 0xb4bfcc
#define FLAME_WAKER_COLOUR 0x8fd8d2

/* The tree that each needs as `shaped`. With --min 0, neither limits the number of nodes. */
struct tree_request flame_svg_request(const struct view *view);
struct tree_request flame_html_request(const struct view *view);

void flame_write_svg(const struct flame *flame, struct output *out);
void flame_write_html(const struct flame *flame, struct output *out);

struct error *svg_write(const struct profile *profile, const struct write_options *options,
			struct output *out);
struct error *html_write(const struct profile *profile, const struct write_options *options,
			 struct output *out);

/* 0xRRGGBB: the kind's hue, in a shade that is the same for a name in every graph. */
uint32_t flame_colour(enum code_kind kind, const char *name);

/* An enum wait_role for each stack, for the caller to free. */
NEVER_NULL uint8_t *flame_wait_roles(const struct profile *names);

/* "TARGET, 10.0 s". Not cleaned. */
void flame_append_title(struct buffer *title, const struct profile *profile);

/* Writes the first `len` bytes of clean text as XML or HTML content. */
void flame_write_markup(struct output *out, const char *text, size_t len);
