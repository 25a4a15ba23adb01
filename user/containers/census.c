/* Counts the running containers. */
#include "containers/census.h"

#include <stdio.h>

#include "containers/list.h"

struct container_census container_census_take(const struct cgroups *cgroups)
{
	CLEANUP(container_names_free) struct container_names names = container_names_of_host();
	CLEANUP(container_list_free) container_list list = container_list_running(cgroups, &names);
	struct container_census census = { 0 };

	VEC_EACH(container, &list) {
		const struct container_identity *identity = &container->identity;
		size_t len = strlen(census.runtimes);

		if (!container_is_real(identity)) {
			census.units++;
			continue;
		}
		census.containers++;
		census.unnamed += identity->kind == CONTAINER_UNNAMED;
		if (!strstr(census.runtimes, identity->runtime))
			snprintf(census.runtimes + len, sizeof(census.runtimes) - len, "%s%s",
				 len ? ", " : "", identity->runtime);
	}
	return census;
}
