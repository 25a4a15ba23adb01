/*
 * The thread that reads symbols: during a window, so that it is quick to turn it into a profile at its end.
 * Its jobs are done in the order in which they were given, which is what keeps a source alive while one needs
 * it.
 */
#pragma once

#include "record/plan.h"
#include "record/window.h"

typedef VEC(struct place) place_list;

struct namer;

struct error *namer_start(const struct plan *plan, struct programs *programs, struct namer **namer);

/* Takes the list's memory. */
void namer_prepare(struct namer *namer, place_list *places);
void namer_add_kernel_symbol(struct namer *namer, uint64_t runtime_addr, uint32_t size, const char *name);

/* These have the namer call the function of source.h. */
void namer_release_files(struct namer *namer, struct code_source *source);
void namer_adopt_file(struct namer *namer, struct code_source *source, struct object *twin, int root_fd);
void namer_free_source(struct namer *namer, struct code_source *source);

/* Takes the window. */
void namer_finish(struct namer *namer, struct window *window);

/* As recorder_fd() and recorder_take(). */
int namer_fd(const struct namer *namer);
bool namer_take(struct namer *namer, bool waits, struct recorded_window *window);

/* Does the jobs that are left, and drops their profiles. Takes NULL. */
void namer_close(struct namer *namer);
