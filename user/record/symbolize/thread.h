/*
 * The symbol thread. It looks up names while a window is still open, so that the profile is ready soon after
 * the window ends. Jobs run in the order in which they were given, so a module is freed only after every job
 * that needs it.
 */
#pragma once

#include "record/plan.h"
#include "record/recorded_window.h"
#include "record/window.h"

struct symbol_thread;

struct error *symbol_thread_start(const struct plan *plan, struct capture *capture,
				  struct symbol_thread **symbol_thread);

/* Looks these places up ahead of time. Takes the list's memory. */
void symbol_thread_prepare(struct symbol_thread *symbol_thread, place_list *places);
void symbol_thread_add_kernel_symbol(struct symbol_thread *symbol_thread, uint64_t runtime_addr,
				     uint32_t size, const char *name);

/* These have the symbol thread call the function of module.h. */
void symbol_thread_release_files(struct symbol_thread *symbol_thread, struct module *module);
void symbol_thread_adopt_file(struct symbol_thread *symbol_thread, struct module *module,
			      struct object *reopened, int root_fd);
void symbol_thread_free_module(struct symbol_thread *symbol_thread, struct module *module);

/*
 * Names the module's places in the open window, and frees all of it but its name. The window gets the rest.
 */
void symbol_thread_retire_module(struct symbol_thread *symbol_thread, struct module *module,
				 struct window *window);

/* From time to time, gives free memory back to the kernel: each thread's malloc arena would keep it.
 * `has_freed` says whether modules were freed since the last call. For the tracker thread. */
void symbol_thread_trim_heap(struct symbol_thread *symbol_thread, bool has_freed, uint64_t now_ns);

/* Turns the window into a profile. Takes the window. */
void symbol_thread_finish(struct symbol_thread *symbol_thread, struct window *window);

/* Whether every job that was given has been done. */
bool symbol_thread_is_idle(const struct symbol_thread *symbol_thread);

/* As recorder_fd() and recorder_take(). */
int symbol_thread_fd(const struct symbol_thread *symbol_thread);
bool symbol_thread_take(struct symbol_thread *symbol_thread, bool waits, struct recorded_window *window);

/* Does the jobs that are left, and drops their profiles. Takes NULL. */
void symbol_thread_close(struct symbol_thread *symbol_thread);
