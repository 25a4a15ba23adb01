/* Counts the running containers. */
#include "containers/census.h"

#include <stdio.h>

#include "containers/list.h"

struct container_survey survey_containers(const struct cgroups *cgroups)
{
	CLEANUP(container_names_free) struct container_names names = container_names_of_host();
	CLEANUP(container_list_free) container_list list = container_list_running(cgroups, &names);
	struct container_survey survey = { 0 };

	VEC_EACH(container, &list) {
		const struct container_identity *identity = &container->identity;
		size_t len = strlen(survey.runtimes);

		if (!container_is_real(identity)) {
			survey.units++;
			continue;
		}
		survey.containers++;
		survey.unnamed += identity->kind == CONTAINER_UNNAMED;
		if (!strstr(survey.runtimes, identity->runtime))
			snprintf(survey.runtimes + len, sizeof(survey.runtimes) - len, "%s%s",
				 len ? ", " : "", identity->runtime);
	}
	return survey;
}
