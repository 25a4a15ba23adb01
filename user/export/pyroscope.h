/* The body of a request to Pyroscope's push API: JSON, with a series of gzipped pprof for each service. */
#pragma once

#include "io/output.h"
#include "profile/write_options.h"

struct push_label {
	char *name;
	char *value;
};

typedef VEC(struct push_label) push_labels;

/* Takes "NAME=VALUE", if Pyroscope would. */
struct error *push_labels_add(push_labels *labels, const char *text);
void push_labels_free(push_labels *labels);

/* `labels` go on every series, in place of any of ebprof's own that has the same name. */
struct error *pprof_push_write(const struct profile *profile, const push_labels *labels, struct output *out);
