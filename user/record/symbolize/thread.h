/*
 * The thread that reads symbols: during a window, so that it is quick to turn it into a profile at its end.
 * Its jobs are done in the order in which they were given, which is what keeps a module alive while one needs
 * it.
 */
#pragma once

#include "record/plan.h"
#include "record/recorded_window.h"
#include "record/window.h"

struct symbol_thread;

struct error *symbol_thread_start(const struct plan *plan, struct capture *capture,
				  struct symbol_thread **symbol_thread);

/* Takes the list's memory. */
void symbol_thread_prepare(struct symbol_thread *symbol_thread, place_list *places);
void symbol_thread_add_kernel_symbol(struct symbol_thread *symbol_thread, uint64_t runtime_addr,
				     uint32_t size, const char *name);

/* These have the symbol thread call the function of module.h. */
void symbol_thread_release_files(struct symbol_thread *symbol_thread, struct module *module);
void symbol_thread_adopt_file(struct symbol_thread *symbol_thread, struct module *module,
			      struct object *reopened, int root_fd);
void symbol_thread_free_module(struct symbol_thread *symbol_thread, struct module *module);

/* Takes the window. */
void symbol_thread_finish(struct symbol_thread *symbol_thread, struct window *window);

/* Whether every job that was given has been done. */
bool symbol_thread_is_idle(const struct symbol_thread *symbol_thread);

/* As recorder_fd() and recorder_take(). */
int symbol_thread_fd(const struct symbol_thread *symbol_thread);
bool symbol_thread_take(struct symbol_thread *symbol_thread, bool waits, struct recorded_window *window);

/* Does the jobs that are left, and drops their profiles. Takes NULL. */
void symbol_thread_close(struct symbol_thread *symbol_thread);
