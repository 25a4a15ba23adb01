/* Any bytes as an ELF file to probe: its functions, its USDT notes and its allocator. */
#include "probes/sites.h"

static void check(const struct object *object, probe_sites *sites)
{
	VEC_EACH(site, sites)
		if (site->file_offset >= object_facts(object)->file_size || site->role >= ROLE_COUNT)
			abort();
	VEC_FREE(sites);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct object *object;
	struct error *error = object_open_image(data, size, &object);
	probe_sites sites = { 0 };

	if (error) {
		error_free(error);
		return 0;
	}
	error_free(sites_of_function(object, object, "malloc", &sites));
	check(object, &sites);
	error_free(sites_of_usdt(object, "shop", "order", &sites));
	check(object, &sites);
	sites_of_allocators(object, object, &sites);
	check(object, &sites);
	object_free(object);
	return 0;
}
