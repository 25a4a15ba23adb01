/* Names with values that describe all that is pushed: --label, and OpenTelemetry's resource attributes. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* Pyroscope's default limits. */
#define MAX_LABEL_NAME_BYTES 1024
#define MAX_LABEL_VALUE_BYTES 2048

struct push_label {
	char *name;
	char *value;
};

typedef VEC(struct push_label) push_labels;

/* Adds "NAME=VALUE". Refuses a label that Pyroscope would refuse. */
struct error *push_labels_add(push_labels *labels, const char *text);

/* Adds or replaces a label. An empty value changes nothing. */
void push_labels_set(push_labels *labels, const char *name, const char *value);

/* The value, or NULL. */
const char *push_labels_find(const push_labels *labels, const char *name);
void push_labels_free(push_labels *labels);

/* A copy in which each character that a label's name cannot have is _. */
NEVER_NULL char *label_name_from(const char *text);

/* A copy that text_clean() has cleaned, cut between two characters if it is longer than `max` bytes. */
NEVER_NULL char *label_text_from(const char *text, size_t max);
