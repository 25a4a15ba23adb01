/* The body of a request to Pyroscope's push API: JSON, with a series of gzipped pprof for each service. */
#pragma once

#include "io/output.h"
#include "profile/write_options.h"

struct push_label {
	char *name;
	char *value;
};

typedef VEC(struct push_label) push_labels;

/* Adds "NAME=VALUE". Refuses a label that Pyroscope would refuse. */
struct error *push_labels_add(push_labels *labels, const char *text);
void push_labels_free(push_labels *labels);

/* `labels` are added to every series, and replace ebprof's own labels of the same name. */
struct error *pprof_push_write(const struct profile *profile, const push_labels *labels, struct output *out);
