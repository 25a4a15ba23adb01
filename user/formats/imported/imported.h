/* The formats that ebprof only reads. Each reader fills an empty profile. */
#pragma once

#include "io/json_read.h"
#include "profile/profile.h"

bool perf_script_recognise(const char *head, size_t len);
struct error *perf_script_read(struct input *in, struct profile *profile);

bool bpftrace_recognise(const char *head, size_t len);
struct error *bpftrace_read(struct input *in, struct profile *profile);

bool bcc_recognise(const char *head, size_t len);
struct error *bcc_read(struct input *in, struct profile *profile);

/* These are JSON, and get the document that was read from `in`. */
bool cpuprofile_recognise(const struct json *root);
struct error *cpuprofile_read(struct input *in, const struct json *root, struct profile *profile);

bool speedscope_recognise(const struct json *root);
struct error *speedscope_read(struct input *in, const struct json *root, struct profile *profile);
