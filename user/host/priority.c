#include "host/priority.h"

#include <sys/resource.h>

#define HIGHEST_NICE (-20)

/* On Linux a nice value belongs to one thread. */
bool priority_raise(void)
{
	return getpriority(PRIO_PROCESS, 0) == 0 && !setpriority(PRIO_PROCESS, 0, HIGHEST_NICE);
}

void priority_restore(void)
{
	setpriority(PRIO_PROCESS, 0, 0);
}
