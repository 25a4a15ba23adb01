#include "tasks/file_problem.h"

#include <errno.h>

enum file_problem file_problem_of(int code)
{
	switch (code) {
	case 0:
		return FILE_OK;
	case ENOENT:
	case ESRCH:
	case ENOTDIR:
	case ENAMETOOLONG:
		return FILE_DELETED;
	case EINVAL:
	case ELOOP:
	case EXDEV:
		return FILE_REPLACED;
	case EACCES:
	case EPERM:
		return FILE_NO_PERMISSION;
	case ESTALE:
		return FILE_CHANGED;
	case EMFILE:
	case ENFILE:
		return FILE_NO_DESCRIPTORS;
	case ETIMEDOUT:
		return FILE_STALLED;
	default:
		return FILE_READ_ERROR;
	}
}
