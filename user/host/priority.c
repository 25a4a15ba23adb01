#include "host/priority.h"

#include <sys/resource.h>
#include <unistd.h>

#include "host/procfs.h"

#define HIGHEST_NICE (-20)

/* On Linux a nice value belongs to one thread. */
bool priority_raise(void)
{
	return getpriority(PRIO_PROCESS, 0) == 0 && !setpriority(PRIO_PROCESS, 0, HIGHEST_NICE);
}

void priority_raise_all(void)
{
	number_list tids = { 0 };

	procfs_add_threads(getpid(), &tids);
	VEC_EACH(tid, &tids)
		setpriority(PRIO_PROCESS, (id_t)*tid, HIGHEST_NICE);
	VEC_FREE(&tids);
}

void priority_restore(void)
{
	setpriority(PRIO_PROCESS, 0, 0);
}
