/* A library to preload: uname() gives the release in the variable KERNEL_RELEASE, as a vendor's kernel might.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *name)
{
	int result = (int)syscall(SYS_uname, name);

	snprintf(name->release, sizeof(name->release), "%s", getenv("KERNEL_RELEASE") ?: "");
	return result;
}
