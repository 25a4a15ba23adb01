#include "cli/record/process_names.h"

#include <ctype.h>
#include <unistd.h>

#include "host/procfs.h"

/*
 * The kernel's name is cut after 15 bytes, and a program can change it, so the command's own name counts too.
 */
static bool is_called(uint32_t pid, const char *name)
{
	CLEANUP(buffer_free) struct buffer command = { 0 };
	struct task_status status;

	if (!procfs_status(pid, &status) || (status.is_zombie && status.threads <= 1))
		return false;
	return !strcmp(status.name, name) ||
	       (procfs_read(pid, "cmdline", &command) && !strcmp(basename(buffer_text(&command)), name));
}

struct error *option_processes(void *field, const char *text)
{
	number_list *pids = field, all = { 0 };
	bool is_found = false;

	if (text[0] == '-' && !isdigit((unsigned char)text[1]))
		return error_hint(error_usage("it needs a pid or a name, and got '%s'", text),
				  "if that came from pgrep, it found nothing");
	if (!option_is_process_name(text))
		return text_parse_numbers(text, pids);
	procfs_add_processes(&all);
	VEC_EACH(pid, &all) {
		if (*pid == (uint32_t)getpid() || !is_called(*pid, text))
			continue;
		is_found = true;
		if (!number_list_has(pids, *pid))
			VEC_PUSH(pids, *pid);
	}
	VEC_FREE(&all);
	if (!is_found)
		return error_hint(
			error_usage("no process is called '%s'", text),
			"give its pid or its exact name; to search whole command lines, use -p $(pgrep -f TEXT)");
	return NULL;
}
